"""One column of a table, kept as its distinct texts so that each is parsed once."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn, Self, TypeAlias

import numpy as np
import pandas as pd

from ebbtrace import limits
from ebbtrace.arrays import Flags, Floats, Integers
from ebbtrace.errors import InputError
from ebbtrace.logs.formats.texts import Texts
from ebbtrace.logs.formats.typed import typed_texts
from ebbtrace.names import FLOAT_ID

NO_VALUE = ("", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "-", ".")
JOINER = r"\||~~"
_MAYBE_THOUSANDS = r"[1-9][0-9]{0,2}[.,][0-9]{3}"
_ROUNDED_BY_SPREADSHEET = r"[0-9]([.,][0-9]{1,5})?E\+[12][0-9]"
_INEXACT_FLOAT = r"[0-9](\.[0-9]+)?e\+[12][0-9]"
_LISTS = (list, tuple, set, np.ndarray)
_MEMBER = r"""-?[0-9]+(?:\.[0-9]+)?|'[^']*'|"[^"]*\""""
_WRITTEN_LIST = re.compile(rf"\[\s*(?:(?:{_MEMBER})(?:[, ]+(?:{_MEMBER}))*)?\s*\]")
_FLOAT_ID = re.compile(FLOAT_ID)
_UNSEEN = {0x200B: None, 0xFEFF: None} | dict.fromkeys((0xA0, 0x2009, 0x202F), " ")
_THOUSANDS = "may have a thousands separator. Save the column as plain numbers."
_SPANS_LINES = "runs over several lines. Remove the line break, or close the quote."

Cells: TypeAlias = "Texts | Column | pd.Series"
"""A column as a text file gives it, as it was read already, or with values of any type."""


@dataclass(frozen=True, eq=False)
class Column:
    source: str
    heading: str
    texts: Texts
    """These are the cells' distinct texts, trimmed. An empty cell is ''."""
    codes: Integers
    """Each row's index into `texts`."""
    rows: Integers

    @staticmethod
    def of(source: str, heading: str, cells: Cells, rows: Integers) -> "Column":
        if isinstance(cells, Column):
            is_same = cells.heading == heading and cells.rows is rows
            return cells if is_same else Column(source, heading, cells.texts, cells.codes, rows)
        codes, raw = (
            cells.numbered() if isinstance(cells, Texts) else _numbered(source, heading, cells)
        )
        column = Column(source, heading, raw, codes, rows)
        column.refuse(
            column._lengths > limits.FIELD_LENGTH,
            f"is longer than the limit of {limits.FIELD_LENGTH:,} characters. Shorten it.",
        )
        # Differences that nobody can see would make two names of one.
        return column.rewritten((raw if raw.is_ascii() else raw.mapped(_seen)).stripped())

    @classmethod
    def combined(cls, columns: Sequence[Self], join: Callable[..., str]) -> Self:
        """Make a column whose text on each row comes from what `columns` say there."""
        codes, distinct = pd.factorize(cls.keys(columns))
        some = np.zeros(len(distinct), np.int64)
        some[codes] = np.arange(len(codes))
        parts = (column.texts.take(column.codes[some]).tolist() for column in columns)
        merged, texts = Texts.of(list(map(join, *parts))).numbered()
        return columns[0].holding(texts, merged[codes])

    @classmethod
    def stacked(cls, columns: Sequence[Self], which: Integers, row: Integers) -> Self:
        """Make a column of cells that are picked from several, by their column and row."""
        starts = np.cumsum([0, *(len(column.texts) for column in columns)])
        merged, texts = Texts.joined([column.texts for column in columns]).numbered()
        codes = np.array([column.codes for column in columns])[which, row] + starts[which]
        return columns[0].holding(texts, merged[codes], columns[0].rows[row])

    @staticmethod
    def keys(columns: "Sequence[Column]") -> Integers:
        """Give each row a number that it shares with those that agree in all of `columns`."""
        keys = columns[0].codes.astype(np.int64)
        for column in columns[1:]:
            keys = pd.factorize(keys)[0] if keys.max(initial=0) >= 2**31 else keys
            keys = keys * len(column.texts) + column.codes
        return keys

    def rewritten(self, texts: Texts) -> Self:
        """Replace each text with its counterpart in `texts`, and merge those that become equal."""
        if texts.is_same_as(self.texts):
            return self
        codes, distinct = texts.numbered()
        return self.holding(distinct, codes[self.codes])

    def holding(self, texts: Texts, codes: Integers, rows: Integers | None = None) -> Self:
        """Give a column of the same file and heading, with other cells."""
        rows = self.rows if rows is None else rows
        return type(self)(self.source, self.heading, texts, codes, rows)

    def mapped(self, change: Callable[[str], str]) -> Self:
        return self.rewritten(self.texts.mapped(change))

    def filled(self, text: str) -> Self:
        """Give a column of the same rows, all of which say `text`."""
        return self.holding(Texts.of([text]), np.zeros(len(self.codes), np.int32))

    def by_row(self) -> Texts:
        return self.texts.take(self.codes)

    def select(self, keep: Flags | Integers) -> Self:
        """Return the rows in `keep`, with only the texts that they use."""
        if keep.dtype == bool and keep.all():
            return self
        codes = self.codes[keep]
        used = np.bincount(codes, minlength=len(self.texts)) > 0
        if used.all():
            return self.holding(self.texts, codes, self.rows[keep])
        renumbered = used.cumsum(dtype=np.int32) - 1
        return self.holding(self.texts.take(used), renumbered[codes], self.rows[keep])

    def matches(self, pattern: str) -> Flags:
        """Mark the texts that match `pattern` from start to end."""
        return self.texts.match(pattern)

    def says(self, pattern: str) -> Flags:
        """Mark the rows that match `pattern` from start to end."""
        return self.matches(pattern)[self.codes]

    @cached_property
    def _lengths(self) -> Integers:
        return self.texts.lengths()

    def is_empty(self) -> Flags:
        """For each row, whether its cell is empty."""
        return np.asarray((self._lengths == 0)[self.codes])

    def has_no_value(self) -> Flags:
        """Mark the rows that are empty or say `NA` or the like. Names use `is_empty` instead."""
        if (self._lengths > max(map(len, NO_VALUE))).all():
            return np.zeros(len(self.codes), dtype=bool)
        return self.texts.lower().among(NO_VALUE)[self.codes]

    def repeats_heading(self) -> Flags:
        """For each row, whether its cell is the heading again."""
        if not (self._lengths == len(self.heading)).any():
            return np.zeros(len(self.codes), dtype=bool)
        return self.texts.equal(self.heading)[self.codes]

    def as_ids(self) -> Self:
        """Give the column without the `.0` that an id gets when it passes through a float."""
        return self._replacing(".0", FLOAT_ID, r"\1")

    def on_one_line(self) -> Self:
        return self._replacing("\n", r"\s*\n\s*", " ")

    def _replacing(self, sign: str, pattern: str, by: str) -> Self:
        is_needed = self.texts.contain(sign).any()
        return self.rewritten(self.texts.replaced(pattern, by)) if is_needed else self

    def unbracketed(self) -> Self:
        """Join the names of a list that was written out as text, such as `[3, 14]`, with bars."""

        def joined(text: str) -> str:
            if not _WRITTEN_LIST.fullmatch(text):
                return text
            return _joined_names([part.strip("'\"") for part in re.findall(_MEMBER, text)])

        return self.mapped(joined) if self.texts.contain("[").any() else self

    def names(self) -> tuple[tuple[str, ...], Integers]:
        """The names in sorted order, and each row's index into them, or -1 where it has none."""
        self.refuse(self.texts.contain("\n"), _SPANS_LINES)
        self.refuse_rounded(f"{_ROUNDED_BY_SPREADSHEET}|{_INEXACT_FLOAT}")
        order, has_empty = self.texts.order(), int((self._lengths == 0).any())
        ranks = np.empty(len(order), np.int32)
        ranks[order] = np.arange(len(order)) - has_empty
        return tuple(self.texts.take(order[has_empty:]).tolist()), ranks[self.codes]

    def name_lists(self) -> list[frozenset[str]]:
        """For each text, the names that it joins with `|` or `~~`."""
        return list(map(frozenset, self.names_in_order()))

    def names_in_order(self) -> list[list[str]]:
        self.refuse(self.texts.contain("\n"), _SPANS_LINES)
        return [
            [_FLOAT_ID.sub(r"\1", name) for name in map(str.strip, re.split(JOINER, text)) if name]
            for text in self.texts.tolist()
        ]

    def count_names(self) -> int:
        """Count the distinct names in `name_lists`, at a small part of the cost of building it."""
        return int((self.texts.pieces(JOINER).numbered()[1].lengths() > 0).sum())

    def numbers(self) -> Floats:
        """Return each text's number, or NaN. Stop at one that is rounded or may be in thousands."""
        self.refuse_rounded()
        numbers, has_comma = self.texts.numbers(), self.texts.contain(",")
        if not has_comma.any():
            return numbers
        doubtful = self.matches(_MAYBE_THOUSANDS)
        # 1,250 is a decimal only if the column also has a number like 0,5; then 1.250 is doubtful.
        commas_are_decimal = (has_comma & ~doubtful & ~np.isnan(numbers)).any()
        self.refuse(doubtful & (has_comma != commas_are_decimal), _THOUSANDS)
        return numbers

    def refuse_thousands(self) -> None:
        """Stop at a number like 1.000, which among counts is more likely a thousand than one."""
        self.refuse(self.matches(_MAYBE_THOUSANDS), _THOUSANDS)

    def refuse_rounded(self, pattern: str = _ROUNDED_BY_SPREADSHEET) -> None:
        if self.texts.contain("+").any():
            self.refuse(
                self.matches(pattern),
                "has lost digits in a spreadsheet. "
                "Export again, with the column formatted as text.",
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
        text = self.texts[int(self.codes[position])]
        shown = repr(text if len(text) <= 60 else text[:57] + "...") if text else "an empty cell"
        raise InputError(
            f"{self.source}, row {self.rows[position]}, column {self.heading!r}: {shown} {problem}"
        )


def _seen(text: str) -> str:
    return text if text.isascii() else unicodedata.normalize("NFC", text).translate(_UNSEEN)


def _numbered(source: str, heading: str, cells: pd.Series) -> tuple[Integers, Texts]:
    # pandas would take True and 1 for the same value, and cannot hash a list.
    if cells.dtype.kind == "O" and not isinstance(cells.dtype, pd.CategoricalDtype):
        return as_text(source, heading, cells).numbered()
    codes, values = pd.factorize(cells, use_na_sentinel=False)
    texts = as_text(source, heading, pd.Series(values))
    # Distinct numbers and moments have distinct texts, unless a type has both NaN and NA.
    if cells.dtype.kind in "iufM" and texts.equal("").sum() < 2:
        return codes.astype(np.int32), texts.in_one_piece()
    merged, texts = texts.numbered()
    return merged[codes], texts


def _joined_names(names: list[str]) -> str:
    """Join a list's entries, each of which is one whole name even if it has a bar."""
    return "|".join(map(one_name, names))


def one_name(text: str) -> str:
    """Write a name so that it cannot be taken for a list of them."""
    return text.replace("|", "/").replace("~~", "~")


def as_text(
    source: str, heading: str, values: Cells, join: Callable[[list[str]], str] = _joined_names
) -> Texts:
    """Write typed values as a file would. Whole numbers that became floats lose their `.0`."""
    if not isinstance(values, pd.Series):
        return values if isinstance(values, Texts) else values.by_row()
    if isinstance(values.dtype, pd.StringDtype):
        return Texts.of(values.astype("str").fillna(""))
    if values.dtype.kind != "O":
        return typed_texts(values)

    def written(cell: Any) -> str:
        if isinstance(cell, dict):
            raise InputError(
                f"{source}: column {heading!r} holds objects. Give one plain value a row."
            )
        if isinstance(cell, _LISTS):
            return join(list(map(str, cell)))
        if isinstance(cell, bytes):
            return cell.decode()
        if pd.isna(cell):
            return ""
        return str(cell).removesuffix(".0") if isinstance(cell, float | np.floating) else str(cell)

    return Texts.of([cell if type(cell) is str else written(cell) for cell in values.tolist()])
