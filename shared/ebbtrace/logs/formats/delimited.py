"""CSV and TSV files."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from ebbtrace import limits
from ebbtrace.errors import InputError
from ebbtrace.logs.formats.header import MAX_TITLE_ROWS, NO_VOTE, Sheet, Sought

_DELIMITERS = "\t;,|"  # The rarest inside a heading comes first.
_GLIMPSE = 4096  # Of a line: enough to tell its delimiter.
_BATCH = 100_000


def read_delimited(name: str, text: bytes, sought: Sought) -> Sheet:
    """`text` is UTF-8, with plain line feeds."""
    # Only cells that are used have a limit, and Column names the one that is over it.
    csv.field_size_limit(2**31 - 1)
    head = [line.decode() for line in islice(io.BytesIO(text), MAX_TITLE_ROWS)]
    cells = (re.split(f"[{_DELIMITERS}]", line, maxsplit=limits.COLUMNS) for line in head)
    start = sought.header_row(name, (row[: limits.COLUMNS] for row in cells))
    delimiter = _delimiter(head[start][:_GLIMPSE])
    limits.check_shape(name, columns=head[start].count(delimiter) + 1)
    reader = csv.reader(head[start:], delimiter=delimiter, skipinitialspace=True)
    headings = next(reader)
    body = _Body(
        name,
        text,
        offset=len("".join(head[: start + reader.line_num]).encode()),
        first_row=len(list(csv.reader(head[:start], delimiter=delimiter))) + 2,
        delimiter=delimiter,
        width=len(headings),
        wanted=sought.wanted(headings),
        private=sought.private,
    )
    return Sheet(headings, body.cells())


def _delimiter(header: str) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_DELIMITERS)
    try:
        return sniffer.sniff(header, _DELIMITERS).delimiter
    except csv.Error:
        return "\t"  # One column, whose cells may hold commas.


@dataclass(frozen=True)
class _Body:
    """The rows below the header."""

    name: str
    text: bytes
    offset: int
    first_row: int
    delimiter: str
    width: int
    wanted: list[int]
    private: bool

    def cells(self) -> pd.DataFrame:
        if not self.wanted:
            return pd.DataFrame()
        lines = self.text.count(b"\n", self.offset)
        table = self._even(quoted=True)
        if self.delimiter == "\t" and (table is None or len(table) != lines):
            self._refuse_doubtful_quotes()
            # DataShop and database dumps quote nothing, so a cell may begin with a lone quote.
            table = table if self.private else self._even(quoted=False) or table
        if table is None:
            table = self._ragged()
        if len(table) != lines:
            self._refuse_open_quotes()
        cells: pd.DataFrame = table.to_pandas().set_axis(self.wanted, axis="columns")
        return cells.set_axis(pd.RangeIndex(self.first_row, self.first_row + len(cells)))

    def _even(self, quoted: bool) -> pa.Table | None:
        """The fast way, for rows that all have the header's width."""
        if b' "' in self.text and re.search(f'[{self.delimiter}\n] +"'.encode(), self.text):
            return None  # Arrow would take the quotes after a space for text.
        names = [str(position) for position in range(self.width)]
        try:
            return pyarrow.csv.read_csv(
                pa.py_buffer(self.text).slice(self.offset),
                pyarrow.csv.ReadOptions(column_names=names, block_size=16 * limits.MIB),
                pyarrow.csv.ParseOptions(
                    delimiter=self.delimiter,
                    quote_char=quoted and '"',
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                ),
                pyarrow.csv.ConvertOptions(
                    include_columns=[names[position] for position in self.wanted],
                    column_types=dict.fromkeys(names, pa.large_string()),
                ),
            )
        except pa.ArrowInvalid:
            return None

    def _ragged(self) -> pa.Table:
        """A short row ends in empty cells, and a long one must."""
        schema = pa.schema((str(position), pa.large_string()) for position in self.wanted)
        rows, batches = map(self._kept, enumerate(self._rows(), self.first_row)), []
        while batch := list(islice(rows, _BATCH)):
            batches.append(pa.record_batch(list(zip(*batch, strict=True)), schema=schema))
        return pa.Table.from_batches(batches, schema)[:-1]

    def _kept(self, numbered: tuple[int, list[str]]) -> list[str]:
        row, cells = numbered
        if len(cells) > self.width and "".join(cells[self.width :]).strip():
            raise InputError(
                f"{self.name}, row {row}: {len(cells)} cells under {self.width} column names. "
                f"Put quotes around any cell that holds {self.delimiter!r}, or name every column."
            )
        return [cells[position] if position < len(cells) else "" for position in self.wanted]

    def _refuse_doubtful_quotes(self) -> None:
        """Whether a file with tabs quotes its cells is a guess, which one cell would decide."""
        for row, cells in enumerate(self._rows() if self.private else (), self.first_row):
            if any("\n" in cell for cell in cells):
                raise InputError(
                    f'{self.name}, row {row}: a quote (") is not closed on its line. {NO_VOTE} '
                    "Remove the quote or the line break, or save the log with commas."
                )

    def _refuse_open_quotes(self) -> None:
        """Where cells span lines, a stray quote may have swallowed rows."""
        row = self.first_row
        try:
            for _ in self._rows(strict=True):
                row += 1
        except csv.Error:
            raise InputError(
                f'{self.name}, row {row}: a quote (") is not closed at the end of its cell. '
                "Close it or remove it."
            ) from None

    def _rows(self, strict: bool = False) -> Iterator[list[str]]:
        stream = io.BytesIO(self.text)
        stream.seek(self.offset)
        # One more line, which goes missing if the last row leaves a quote open.
        lines = chain(map(bytes.decode, stream), ["\n"])
        return csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=strict)
