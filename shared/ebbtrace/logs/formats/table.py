"""A table from any source that is supported."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from glob import escape
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from ebbtrace.arrays import Flags, Integers
from ebbtrace.logs.formats.column import Cells, Column
from ebbtrace.logs.formats.files import read_file
from ebbtrace.logs.formats.header import SAMPLE_ROWS, Sheet, Sought
from ebbtrace.logs.formats.roles import find_roles, named_heading, plain

TableSource = str | os.PathLike[str] | pd.DataFrame
ENDING = r"\.(csv|tsv|txt|xlsx|xls|ods|json|jsonl|ndjson|parquet|gz|bz2|xz|zst|zip)"
_COPY = re.compile(r"(?<=.)( - Copy| copy( \d+)?)?( ?\(\d+\))?$")
_ENDINGS = re.compile(f"(?i)({ENDING})+(?=#|$)")


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    """Messages call the table by this name."""
    headings: list[str]
    cells: dict[int, Cells]
    """Columns are keyed by position in `headings`. A file gives only those that were sought."""
    rows: Integers
    """Rows are numbered as in a spreadsheet, or from 0 in a DataFrame."""
    dated: Callable[[], Sequence[str]] = tuple
    """This lists the columns that begin with dates, whether or not they were sought."""
    cover: Sequence[Sequence[object]] = ()
    title: str = "Quiz"
    """The file's name without its folder and ending, and with the sheet's if one was chosen."""
    other_sheets: Sequence[str] = ()
    headers: Sequence[int] = ()
    """The rows at which the header came again, if those have been taken out."""

    def part(self) -> Integers:
        """Number the exports that were pasted one below another, for each row."""
        return np.searchsorted(self.headers, self.rows)

    def column(self, heading: str) -> Column:
        return self.column_at(self.headings.index(heading))

    def column_at(self, place: int) -> Column:
        # The column takes the place of its cells, which are larger and need not be read twice.
        column = Column.of(self.name, self.headings[place], self.cells[place], self.rows)
        self.cells[place] = column
        return column

    def select(self, keep: Flags) -> Self:
        cells: dict[int, Cells] = {at: self.column_at(at).select(keep) for at in self.cells}
        return replace(self, cells=cells, rows=self.rows[keep])

    def find(self, name: str) -> str | None:
        """The first heading that is `name`, but for case, spacing and punctuation."""
        return next((heading for heading in self.headings if plain(heading) == plain(name)), None)

    def with_column(self, heading: str, cells: Cells) -> Self:
        """Return the table with `cells` as a column, in place of any that have that heading."""
        others = ["" if name == heading else name for name in self.headings]
        return replace(self, headings=[*others, heading], cells=self.cells | {len(others): cells})

    def with_joined(self, heading: str, parts: Sequence[str], by: str = "/") -> Self:
        """Add a column that joins `parts`, as in `north/7`. It is empty where the last part is."""
        *firsts, last = (self.column(part).as_ids().by_row() for part in parts)
        joined = last
        for first in reversed(firsts):
            joined = first + by + joined
        return self.with_column(heading, joined.masked(last.equal(""), ""))

    def with_joins(self, names: Iterable[str]) -> Self:
        """Add a column for each of `names` that joins others, as `school+student` does."""
        table = self
        for name in names:
            if "+" in name and name not in table.headings:
                parts = [named_heading(self.name, table.headings, part) for part in name.split("+")]
                table = table.with_joined(name, parts)
        return table


def read_table(source: TableSource, sought: Sought) -> Table:
    if isinstance(source, pd.DataFrame):
        name, title, headings = "the DataFrame", Table.title, list(map(str, source.columns))
        cells: dict[int, Cells] = dict(enumerate(column for _, column in source.items()))
        sample = source.iloc[:SAMPLE_ROWS].to_numpy(dtype=object).tolist()
        sheet = Sheet(headings, cells, np.arange(len(source)), sample)
    else:
        name = os.fspath(source)
        sheet, title = read_file(name, sought), _title(Path(name))
    headings, title = [heading.strip() for heading in sheet.headings], title or Table.title
    return Table(
        name,
        headings,
        sheet.cells,
        sheet.rows,
        sheet._replace(cells={}).dated,
        sheet.cover,
        title,
        sheet.others,
    )


def _title(path: Path) -> str:
    """Give a file's name, or its original's if it is a copy or a second download of one."""
    title = _ENDINGS.sub("", path.name)
    first = _COPY.sub("", title)
    if first != title and any(
        _ENDINGS.sub("", other.name) == first for other in path.parent.glob(f"{escape(first)}.*")
    ):
        return first
    return title


def read_columns(
    source: TableSource, required: Sequence[str], optional: Sequence[str] = ()
) -> dict[str, Column]:
    """Read the column for each role, in order, from a table that `--column` does not apply to."""
    table = read_table(source, Sought(required))
    headings = find_roles(table.name, table.headings, required=required, optional=optional)
    return {role: table.column(heading) for role, heading in headings.items()}
