"""What is sought in a table, and which of its rows is the header."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from ebbtrace.errors import InputError
from ebbtrace.logs.formats.roles import ANY_HEADING, best_matches, plain

MAX_TITLE_ROWS = 100
EMPTY = "is empty. It needs a row of column names, then the data."
NO_VOTE = "In a private run, no row may decide how others are read."
_LEAST_HEADINGS = 3


class Sheet(NamedTuple):
    headings: list[str]
    cells: pd.DataFrame
    """Only the wanted columns, labelled by their positions, and indexed by the rows' numbers."""


@dataclass(frozen=True)
class Sought:
    roles: Collection[str] = ()
    """The table must have a column for each of these roles."""
    chosen: Mapping[str, str] = field(default_factory=dict)
    """This maps a role to the heading that `--column` gave for it."""
    extra: Collection[str] = ()
    """Plain headings to keep, though they play no role by themselves."""
    private: bool = False
    """Whether to stop wherever one learner's rows could change how another's are read."""

    def named(self) -> set[str]:
        """The headings that `--column` names."""
        return {part for name in self.chosen.values() for part in (name, *name.split("+")) if part}

    def wanted(self, headings: Iterable[str]) -> list[int]:
        """The positions of the columns worth parsing."""
        unusual = {*self.extra, *map(plain, self.named())}
        return [
            position
            for position, heading in enumerate(headings)
            if heading.strip()
            and (plain(heading) in unusual or ANY_HEADING.fullmatch(plain(heading)))
        ]

    def fits(self, headings: Sequence[str]) -> bool:
        names = set(map(plain, headings))
        return all(
            plain(self.chosen[role].split("+")[-1]) in names
            if role in self.chosen
            else best_matches(role, headings)
            for role in self.roles
        )

    def header_row(self, name: str, rows: Iterable[Iterable[str]]) -> int:
        """Find the header: the first row with the most wanted headings, or else the most cells."""
        cells = [set(map(str.strip, row)) - {""} for row in rows]
        known = [len(self.wanted(row)) for row in cells]
        counts = known if any(known) else [len(row) for row in cells]
        header = counts.index(max(counts))
        earlier = [row for row, count in enumerate(known[:header]) if count >= _LEAST_HEADINGS]
        if self.private and earlier:
            raise InputError(
                f"{name}, row {header + 1}: this and row {earlier[0] + 1} both look like the "
                f"header. {NO_VOTE} Delete the one that is not."
            )
        return header
