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
from ebbtrace.logs.formats.roles import find_roles, plain

TableSource = str | os.PathLike[str] | pd.DataFrame


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    """Messages call the table by this name."""
    headings: list[str]
    cells: dict[int, pd.Series]
    """Columns are keyed by position in `headings`. A file gives only those that were sought."""
    rows: Integers
    """Rows are numbered as in a spreadsheet, or from 0 in a DataFrame."""

    def column(self, heading: str) -> Column:
        return Column.of(self.name, heading, self.cells[self.headings.index(heading)], self.rows)

    def find(self, name: str) -> str | None:
        """The first heading that is `name`, but for case, spacing and punctuation."""
        return next((heading for heading in self.headings if plain(heading) == plain(name)), None)

    def with_column(self, heading: str, cells: pd.Series) -> Self:
        """Return the table with `cells` as a column, in place of any that have that heading."""
        others = ["" if name == heading else name for name in self.headings]
        return replace(self, headings=[*others, heading], cells=self.cells | {len(others): cells})

    def with_joined(self, heading: str, parts: Sequence[str]) -> Self:
        """Add a column that joins `parts`, as in `north/7`. It is empty where the last part is."""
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


def read_columns(
    source: TableSource, required: Sequence[str], optional: Sequence[str] = ()
) -> dict[str, Column]:
    """Read the column for each role, in order, from a table that `--column` does not apply to."""
    table = read_table(source, Sought(required))
    headings = find_roles(table.name, table.headings, required=required, optional=optional)
    return {role: table.column(heading) for role, heading in headings.items()}
