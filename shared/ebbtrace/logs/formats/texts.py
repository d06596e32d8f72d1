"""Many texts at once, in Arrow.

pandas offers the same, at ten times the cost for each call, and a teacher's folder is many small
files. Patterns are RE2's, in which `\\d` and `\\w` are ASCII alone.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ebbtrace.arrays import Flags, Floats, Integers

_TEXT = pa.large_string()
_NUMBER = r"[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+)?"
_NOTHING = pa.scalar("", _TEXT)


@dataclass(frozen=True, eq=False)
class Texts:
    arrow: pa.Array | pa.ChunkedArray
    """None of them is null."""

    @staticmethod
    def of(texts: "Sequence[str] | pd.Series[str]") -> "Texts":
        return Texts(pa.array(texts, _TEXT, from_pandas=False))

    @staticmethod
    def joined(parts: "Sequence[Texts]") -> "Texts":
        chunks = (getattr(part.arrow, "chunks", [part.arrow]) for part in parts)
        return Texts(pa.chunked_array([chunk for each in chunks for chunk in each], _TEXT))

    @staticmethod
    def in_lines(parts: "Sequence[Texts]") -> "Texts":
        """Join the texts that have the same place in each part, with a line for each."""
        return Texts(pc.binary_join_element_wise(*map(_operand, parts), _operand("\n")))

    def __len__(self) -> int:
        return len(self.arrow)

    def __getitem__(self, position: int) -> str:
        return str(self.arrow[position].as_py())

    def __add__(self, other: "Texts | str") -> "Texts":
        return Texts(pc.binary_join_element_wise(self.arrow, _operand(other), _NOTHING))

    def tolist(self) -> list[str]:
        texts: list[str] = self.arrow.to_pylist()
        return texts

    def series(self) -> "pd.Series[str]":
        return pd.Series(self.arrow, dtype="str")

    def take(self, chosen: Flags | Integers) -> "Texts":
        return Texts(self.arrow.take(np.flatnonzero(chosen) if chosen.dtype == bool else chosen))

    def numbered(self) -> tuple[Integers, "Texts"]:
        """Give each text's index into the distinct ones, and those in the order of their first."""
        encoded = self.arrow.dictionary_encode()
        encoded = encoded.combine_chunks() if isinstance(encoded, pa.ChunkedArray) else encoded
        return encoded.indices.to_numpy(), Texts(encoded.dictionary)

    def in_one_piece(self) -> "Texts":
        is_chunked = isinstance(self.arrow, pa.ChunkedArray)
        return Texts(self.arrow.combine_chunks()) if is_chunked else self

    def order(self) -> Integers:
        """Give the positions that sort the texts."""
        return np.asarray(pc.sort_indices(self.arrow), dtype=np.int64)

    def lengths(self) -> Integers:
        return np.asarray(pc.utf8_length(self.arrow))

    def is_ascii(self) -> bool:
        return bool(_flags(pc.string_is_ascii(self.arrow)).all())

    def is_same_as(self, other: "Texts") -> bool:
        return type(self.arrow) is type(other.arrow) and bool(self.arrow.equals(other.arrow))

    def equal(self, other: "Texts | str") -> Flags:
        return _flags(pc.equal(self.arrow, _operand(other)))

    def among(self, texts: Collection[str]) -> Flags:
        return _flags(pc.is_in(self.arrow, pa.array(texts, _TEXT, from_pandas=False)))

    def contain(self, part: str) -> Flags:
        return _flags(pc.match_substring(self.arrow, part))

    def match(self, pattern: str) -> Flags:
        """Mark the texts that match `pattern` from start to end."""
        return _flags(pc.match_substring_regex(self.arrow, f"^(?:{pattern})$"))

    def groups(self, pattern: str) -> dict[str, "Texts"]:
        """Give each named group of `pattern`, which is empty where a text does not fit."""
        found = pc.extract_regex(self.arrow, pattern)
        parts = (part.fill_null(_NOTHING) if part.null_count else part for part in found.flatten())
        return {field.name: Texts(part) for field, part in zip(found.type, parts, strict=True)}

    def halves(self, separator: str) -> tuple["Texts", "Texts"]:
        """Cut each text at its first `separator`, which it must have."""
        pairs = pc.split_pattern(self.arrow, separator, max_splits=1)
        return Texts(pc.list_element(pairs, 0)), Texts(pc.list_element(pairs, 1))

    def pieces(self, pattern: str) -> "Texts":
        """Split the texts at `pattern`, and give all the pieces in turn."""
        return Texts(pc.list_flatten(pc.split_pattern_regex(self.arrow, pattern))).stripped()

    def last(self, count: int) -> "Texts":
        """Give the last `count` characters of each."""
        return Texts(pc.utf8_slice_codeunits(self.arrow, -count))

    def lower(self) -> "Texts":
        return Texts(pc.utf8_lower(self.arrow))

    def stripped(self) -> "Texts":
        return Texts(pc.utf8_trim_whitespace(self.arrow))

    def replaced(self, pattern: str, by: str) -> "Texts":
        return Texts(pc.replace_substring_regex(self.arrow, pattern, by))

    def mapped(self, change: Callable[[str], str]) -> "Texts":
        return Texts.of(list(map(change, self.tolist())))

    def masked(self, where: Flags, other: "Texts | str") -> "Texts":
        """Put `other` in the places that are marked."""
        return Texts(pc.if_else(where, _operand(other), self.arrow)) if where.any() else self

    def numbers(self) -> Floats:
        """Give each text's number, written with a decimal point or comma, or NaN."""
        is_number, numbers = self.match(_NUMBER), np.full(len(self), np.nan)
        if is_number.any():
            numerals = self if is_number.all() else self.take(is_number)
            if numerals.contain(",").any():
                numerals = Texts(pc.replace_substring(numerals.arrow, ",", "."))
            numbers[is_number] = numerals.arrow.cast(pa.float64())
        return numbers


def _operand(texts: Texts | str) -> object:
    return texts.arrow if isinstance(texts, Texts) else pa.scalar(texts, _TEXT)


def _flags(marks: pa.Array | pa.ChunkedArray) -> Flags:
    flags: Flags = marks.to_numpy(zero_copy_only=False)
    return flags
