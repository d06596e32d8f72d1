"""One column of a table, kept as its distinct texts so that each is parsed once."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NoReturn, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ebbtrace import limits
from ebbtrace.arrays import Flags, Floats, Integers
from ebbtrace.errors import InputError
from ebbtrace.names import FLOAT_ID

_NO_VALUE = ("", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "-", ".")
_NUMBER = r"[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+)?"
_MAYBE_THOUSANDS = r"[1-9][0-9]{0,2}[.,][0-9]{3}"
_ROUNDED_BY_SPREADSHEET = r"[0-9]([.,][0-9]{1,5})?E\+[12][0-9]"
_INEXACT_FLOAT = r"[0-9](\.[0-9]+)?e\+[12][0-9]"
_LISTS = (list, tuple, set, np.ndarray)
_MEMBER = r"""-?[0-9]+(?:\.[0-9]+)?|'[^']*'|"[^"]*\""""
_WRITTEN_LIST = rf"\[\s*(?:(?:{_MEMBER})(?:[, ]+(?:{_MEMBER}))*)?\s*\]"
JOINER = r"\||~~"
_FLOAT_ID = re.compile(FLOAT_ID)
_THOUSANDS = "may have a thousands separator. Save the column as plain numbers."
_SPANS_LINES = "runs over several lines. Remove the line break, or close the quote."


@dataclass(frozen=True, eq=False)
class Column:
    source: str
    heading: str
    texts: "pd.Series[str]"
    """These are the cells' distinct texts, trimmed. An empty cell is ''."""
    codes: Integers
    """Each row's index into `texts`."""
    rows: Integers

    @classmethod
    def of(cls, source: str, heading: str, cells: pd.Series, rows: Integers) -> Self:
        if cells.dtype == object:  # pandas would otherwise take True and 1 for the same value.
            cells = as_text(source, heading, cells)
        try:
            codes, values = pd.factorize(cells, use_na_sentinel=False)
        except (TypeError, NotImplementedError):  # Lists cannot be hashed.
            return cls.of(source, heading, as_text(source, heading, cells.astype(object)), rows)
        raw = as_text(source, heading, pd.Series(values))
        column = cls(source, heading, raw, codes.astype(np.int32), rows)
        column.refuse(
            raw.str.len().to_numpy() > limits.FIELD_LENGTH,
            f"is longer than the limit of {limits.FIELD_LENGTH:,} characters. Shorten it.",
        )
        texts = _tidied(raw)
        if texts.equals(raw) and isinstance(cells.dtype, pd.StringDtype) and not cells.hasnans:
            return column
        return column.rewritten(texts)

    def rewritten(self, texts: "pd.Series[str]") -> Self:
        """Replace each text with its counterpart in `texts`, and merge those that become equal."""
        codes, distinct = pd.factorize(texts)
        return replace(self, texts=pd.Series(distinct), codes=codes.astype(np.int32)[self.codes])

    def mapped(self, change: Callable[[str], str]) -> Self:
        return self.rewritten(pd.Series(list(map(change, self.texts.tolist())), dtype="str"))

    def filled(self, text: str) -> Self:
        """Give a column of the same rows, all of which say `text`."""
        return replace(self, texts=pd.Series([text], dtype="str"), codes=np.zeros_like(self.codes))

    def by_row(self) -> "pd.Series[str]":
        return self.texts.take(self.codes).reset_index(drop=True)

    def select(self, keep: Flags | Integers) -> Self:
        """Return the rows in `keep`, with only the texts that they use."""
        codes = self.codes[keep]
        used = np.bincount(codes, minlength=len(self.texts)) > 0
        texts = self.texts if used.all() else self.texts[used].reset_index(drop=True)
        renumbered = np.cumsum(used, dtype=np.int32) - 1
        return replace(self, texts=texts, codes=renumbered[codes], rows=self.rows[keep])

    def matches(self, pattern: str) -> Flags:
        """Mark the texts that match `pattern` from start to end."""
        return self.texts.str.fullmatch(pattern).to_numpy(dtype=bool)

    def is_empty(self) -> Flags:
        """For each row, whether its cell is empty."""
        return self.texts.eq("").to_numpy(dtype=bool)[self.codes]

    def has_no_value(self) -> Flags:
        """Mark the rows that are empty or say `NA` or the like. Names use `is_empty` instead."""
        return self.texts.str.lower().isin(_NO_VALUE).to_numpy(dtype=bool)[self.codes]

    def repeats_heading(self) -> Flags:
        """For each row, whether its cell is the heading again."""
        return self.texts.eq(self.heading).to_numpy(dtype=bool)[self.codes]

    def as_ids(self) -> Self:
        """Give the column without the `.0` that an id gets when it passes through a float."""
        texts = self.texts.str.replace(FLOAT_ID, r"\1", regex=True)
        return self if texts.equals(self.texts) else self.rewritten(texts)

    def on_one_line(self) -> Self:
        texts = self.texts.str.replace(r"\s*\n\s*", " ", regex=True)
        return self if texts.equals(self.texts) else self.rewritten(texts)

    def unbracketed(self) -> Self:
        """Join the names of a list that was written out as text, such as `[3, 14]`, with bars."""
        is_list = self.matches(_WRITTEN_LIST)
        if not is_list.any():
            return self
        joined = self.texts[is_list].map(
            lambda text: "|".join(part.strip("'\"") for part in re.findall(_MEMBER, text))
        )
        return self.rewritten(self.texts.mask(is_list, joined).astype("str"))

    def names(self) -> tuple[tuple[str, ...], Integers]:
        """The names in sorted order, and each row's index into them, or -1 where it has none."""
        self.refuse(self.texts.str.contains("\n").to_numpy(), _SPANS_LINES)
        self.refuse_rounded(f"{_ROUNDED_BY_SPREADSHEET}|{_INEXACT_FLOAT}")
        ranks, names = pd.factorize(self.texts.mask(self.texts == ""), sort=True)
        return tuple(names.tolist()), ranks.astype(np.int32)[self.codes]

    def name_lists(self) -> list[frozenset[str]]:
        """For each text, the names that it joins with `|` or `~~`."""
        self.refuse(self.texts.str.contains("\n").to_numpy(), _SPANS_LINES)
        return [
            frozenset(_FLOAT_ID.sub(r"\1", name.strip()) for name in re.split(JOINER, text)) - {""}
            for text in self.texts.tolist()
        ]

    def count_names(self) -> int:
        """Count the distinct names in `name_lists`, at a small part of the cost of building it."""
        names = pc.list_flatten(pc.split_pattern_regex(pa.array(self.texts), JOINER))
        distinct = pc.unique(pc.utf8_trim_whitespace(names))
        return len(distinct.filter(pc.not_equal(distinct, "")))

    def numbers(self) -> Floats:
        """Return each text's number, or NaN. Stop at one that is rounded or may be in thousands."""
        self.refuse_rounded()
        numbers = to_numbers(self.texts)
        has_comma = self.texts.str.contains(",", regex=False).to_numpy(dtype=bool)
        doubtful = self.matches(_MAYBE_THOUSANDS)
        # 1,250 is a decimal only if the column also has a number like 0,5; then 1.250 is doubtful.
        commas_are_decimal = (has_comma & ~doubtful & ~np.isnan(numbers)).any()
        self.refuse(doubtful & (has_comma != commas_are_decimal), _THOUSANDS)
        return numbers

    def refuse_thousands(self) -> None:
        """Stop at a number like 1.000, which among counts is more likely a thousand than one."""
        self.refuse(self.matches(_MAYBE_THOUSANDS), _THOUSANDS)

    def refuse_rounded(self, pattern: str = _ROUNDED_BY_SPREADSHEET) -> None:
        self.refuse(
            self.matches(pattern),
            "has lost digits in a spreadsheet. Export again, with the column formatted as text.",
        )

    def refuse(self, is_bad: Flags, problem: str) -> None:
        """Stop at the first row whose text is marked, if there is one."""
        if is_bad.any():
            self.refuse_rows(is_bad[self.codes], problem)

    def refuse_rows(self, is_bad: Flags, problem: str) -> None:
        """Stop at the first row that is marked, if there is one."""
        if is_bad.any():
            self.fail(int(is_bad.argmax()), problem)

    def fail(self, position: int, problem: str) -> NoReturn:
        text = self.texts.iloc[int(self.codes[position])]
        shown = repr(text if len(text) <= 60 else text[:57] + "...") if text else "an empty cell"
        raise InputError(
            f"{self.source}, row {self.rows[position]}, column {self.heading!r}: {shown} {problem}"
        )


def to_numbers(texts: "pd.Series[str]") -> Floats:
    """Each text's number, written with a decimal point or comma, or NaN."""
    numerals = texts.where(texts.str.fullmatch(_NUMBER)).str.replace(",", ".", regex=False)
    return numerals.astype("float64[pyarrow]").to_numpy(np.float64, na_value=np.nan, copy=True)


def _tidied(texts: "pd.Series[str]") -> "pd.Series[str]":
    """Remove the differences that nobody can see, which would make two names of one."""
    if not texts.str.isascii().all():
        texts = texts.str.normalize("NFC").str.replace("[\u200b\ufeff]", "", regex=True)
        texts = texts.str.replace("[\xa0\u2009\u202f]", " ", regex=True)
    return texts.str.strip()


def as_text(source: str, heading: str, values: pd.Series, joiner: str = "|") -> "pd.Series[str]":
    """Write typed values as a file would. Whole numbers that became floats lose their `.0`."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = values.astype(object)
    kinds = set(map(type, values)) if values.dtype == object else set()
    if dict in kinds:
        raise InputError(f"{source}: column {heading!r} holds objects. Give one plain value a row.")
    if not kinds.isdisjoint(_LISTS):
        values = values.map(
            lambda cell: joiner.join(map(str, cell)) if isinstance(cell, _LISTS) else cell
        )
    texts = values.astype("str").mask(values.isna(), "")
    if pd.api.types.is_float_dtype(values):
        return texts.str.removesuffix(".0")
    if any(issubclass(kind, float | np.floating) for kind in kinds):
        is_float = values.map(pd.api.types.is_float).astype(bool)
        return texts.mask(is_float, texts.str.removesuffix(".0"))
    return texts
