"""What is sought in a table, and which of its rows is the header."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from ebbtrace.arrays import Integers
from ebbtrace.errors import InputError
from ebbtrace.logs.formats.column import Cells
from ebbtrace.logs.formats.roles import best_matches, has_role, plain

MAX_TITLE_ROWS = 100
SAMPLE_ROWS = 20
EMPTY = "is empty. It needs a row of column names, then the data."
NO_VOTE = "In a private run, no row may decide how others are read."
DATE = (
    r"\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d"
    r"|\d\d?\.? (de )?[^ ]{3,10} (de )?20\d\d|[A-Z][a-z]{2,8}\.? \d\d?,? 20\d\d"
)
_MOMENT = re.compile(rf"(\S+,? )?({DATE})([ T,].{{0,40}})?|1\d{{9}}(\d{{3}})?")
_LEAST_HEADINGS = 3


class Sheet(NamedTuple):
    headings: list[str]
    cells: dict[int, Cells]
    """Only the wanted columns, by their positions."""
    rows: Integers
    """Rows are numbered as in a spreadsheet, or from 0 in a DataFrame."""
    sample: Sequence[Sequence[object]] = ()
    """The first few rows, with every column."""
    cover: Sequence[Sequence[object]] = ()
    """The first few rows of a workbook's first sheet, where some exports say what they are of."""
    others: Sequence[str] = ()
    """The sheets of a workbook that have cells and were not read."""

    def dated(self) -> list[str]:
        """List the headings of the columns that begin with dates."""
        columns = (
            [text for row in self.sample for text in map(str, row[at : at + 1]) if text[6:]]
            for at in range(len(self.headings))
        )
        return [
            heading.strip()
            for heading, texts in zip(self.headings, columns, strict=True)
            if texts and all(_MOMENT.fullmatch(text.strip()) for text in texts)
        ]


@dataclass(frozen=True)
class Sought:
    roles: Collection[str] = ()
    """The table must have a column for each of these roles. Of `a|b`, either will do."""
    chosen: Mapping[str, str] = field(default_factory=dict)
    """This maps a role to the heading that `--column` gave for it."""
    extra: str = "(?!)"
    """A pattern of the plain headings to keep, though they play no role by themselves."""
    private: bool = False
    """Whether to stop wherever one learner's rows could change how another's are read."""
    by_name: bool = False
    """Whether names link the learners of different files."""
    statements: Sequence[tuple[Any, ...]] = ()
    """What the xAPI statements of all the files say."""
    maybe_names: str = "(?!)"
    """A pattern of the plain headings that are kept in case they name learners."""
    is_export: Callable[[Sequence[str]], bool] = lambda _: False
    """Says whether these are the headings of a school's export, which is read whole."""
    is_refused: Callable[[Sequence[str]], object] = lambda _: None
    """Says whether they are those of an export that is known to lack the answers."""

    def named(self) -> set[str]:
        """The headings that `--column` names."""
        return {part for name in self.chosen.values() for part in (name, *name.split("+")) if part}

    def wanted(self, headings: Sequence[str]) -> list[int]:
        """The positions of the columns worth parsing."""
        return list(range(len(headings))) if self._is_export(headings) else self.known(headings)

    def known(self, headings: Iterable[str]) -> list[int]:
        """The positions of the headings that mean something by themselves."""
        named, is_extra = (
            set(map(plain, self.named())),
            re.compile(f"{self.extra}|{self.maybe_names}").fullmatch,
        )
        return [
            position
            for position, heading in enumerate(headings)
            if heading.strip()
            and (has_role(heading) or plain(heading) in named or is_extra(plain(heading)))
        ]

    def is_spare(self, heading: str) -> bool:
        """Say whether a column could only give names to show, and so may hold anything."""
        is_needed = self.by_name or has_role(heading) or heading in self.named()
        return not is_needed and bool(re.fullmatch(self.maybe_names, plain(heading)))

    def fits(self, headings: Sequence[str]) -> bool:
        return self._is_export(headings) or self.has_roles(headings)

    def has_roles(self, headings: Sequence[str]) -> bool:
        names = set(map(plain, headings))

        def has(role: str) -> bool:
            if role in self.chosen:
                return plain(self.chosen[role].split("+")[-1]) in names
            return bool(best_matches(role, headings))

        return all(any(map(has, either.split("|"))) for either in self.roles)

    def header_row(self, name: str, rows: Iterable[Iterable[str]]) -> int:
        """Find the header: the first row with the most known headings, or else the most cells."""
        lines = ([cell.strip() for cell in row] for row in rows)
        cells = list(islice(lines, 1))
        if self.is_export(cells[0]):
            return 0
        cells += lines
        known = [len(self.known(set(row))) for row in cells]
        counts = (
            known
            if max(known) >= min(len(self.roles), 2)
            else [sum(map(bool, row)) for row in cells]
        )
        header = counts.index(max(counts))
        # An export's header may have few known headings, as in another language.
        above = cells[: header + 1] if known[header] >= _LEAST_HEADINGS else cells
        header = next((row for row, each in enumerate(above) if self.is_export(each)), header)
        earlier = [row for row, count in enumerate(known[:header]) if count >= _LEAST_HEADINGS]
        if earlier and (self.private or header > earlier[0] + 1):
            raise InputError(
                f"{name}, row {header + 1}: this and row {earlier[0] + 1} both look like the "
                f"header. {f'{NO_VOTE} ' * self.private}Delete the one that is not, "
                "or keep each table in a file of its own."
            )
        return header

    def _is_export(self, headings: Sequence[str]) -> bool:
        return self.is_export([heading.strip() for heading in headings])
