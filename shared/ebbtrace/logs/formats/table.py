"""A table from any source that is supported."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from ebbtrace.arrays import Integers
from ebbtrace.logs.formats.column import Column
from ebbtrace.logs.formats.files import read_file
from ebbtrace.logs.formats.header import Sought
from ebbtrace.logs.formats.roles import plain

TableSource = str | os.PathLike[str] | pd.DataFrame


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    """What messages call it."""
    headings: list[str]
    cells: dict[int, pd.Series]
    """By position in `headings`. Of a file, only the columns that were sought."""
    rows: Integers
    """As a spreadsheet numbers them; in a DataFrame, positions from 0."""

    def column(self, heading: str) -> Column:
        return Column.of(self.name, heading, self.cells[self.headings.index(heading)], self.rows)

    def find(self, name: str) -> str | None:
        """The first heading that is `name`, but for case, spacing and punctuation."""
        return next((heading for heading in self.headings if plain(heading) == plain(name)), None)

    def with_column(self, heading: str, cells: pd.Series) -> Self:
        """In place of any columns with that heading."""
        others = ["" if name == heading else name for name in self.headings]
        return replace(self, headings=[*others, heading], cells=self.cells | {len(others): cells})

    def with_joined(self, heading: str, parts: Sequence[str]) -> Self:
        """Add names that are unique only together, such as `north/7`. The last must be there."""
        *firsts, last = (self.column(part).by_row() for part in parts)
        joined = last
        for first in reversed(firsts):
            joined = first + "/" + joined
        return self.with_column(heading, joined.mask(last == "", ""))


def read_table(source: TableSource, sought: Sought) -> Table:
    if isinstance(source, pd.DataFrame):
        name, headings = "the DataFrame", list(map(str, source.columns))
        cells = source.reset_index(drop=True).set_axis(range(len(headings)), axis="columns")
    else:
        name = os.fspath(source)
        headings, cells = read_file(name, sought)
    columns = {position: cells[position] for position in map(int, cells.columns)}
    return Table(name, [heading.strip() for heading in headings], columns, cells.index.to_numpy())
