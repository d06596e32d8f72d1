"""A table from any source that is supported."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ebbtrace.arrays import Integers
from ebbtrace.errors import InputError
from ebbtrace.tables.column import Column
from ebbtrace.tables.delimited import read_delimited

TableSource = str | os.PathLike[str] | pd.DataFrame

# Known by their first bytes, since a file's name may say anything.
_OTHER_FORMATS = {
    "an Excel workbook or a zip archive": (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"),
    "a Parquet file": (b"PAR1",),
    "JSON": (b'{"', b"{\n", b"{\r", b'{ "', b"[{", b"[\n", b"[\r"),
    "compressed": (b"\x1f\x8b", b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"),
}


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    """What messages call it."""
    headings: list[str]
    cells: pd.DataFrame
    rows: Integers
    """As a spreadsheet numbers them; in a DataFrame, positions from 0."""

    def column(self, heading: str) -> Column:
        cells = self.cells.iloc[:, self.headings.index(heading)]
        return Column.of(self.name, heading, cells, self.rows)


def read_table(source: TableSource, expected: Collection[str] = ()) -> Table:
    """`expected` holds unusual headings, which help to tell the header from a title above it."""
    if isinstance(source, pd.DataFrame):
        name, cells = "the DataFrame", source.reset_index(drop=True)
    else:
        name, cells = os.fspath(source), _read_file(Path(source), expected)
    headings = [str(heading).strip() for heading in cells.columns]
    return Table(name, headings, cells, cells.index.to_numpy())


def _read_file(path: Path, expected: Collection[str]) -> pd.DataFrame:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the path of a CSV or TSV file.")
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    for kind, signatures in _OTHER_FORMATS.items():
        if data.startswith(signatures):
            raise InputError(f"{path} is {kind}, which cannot be read. Save it as CSV or TSV.")
    return read_delimited(str(path), data, expected)
