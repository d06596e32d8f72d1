"""CSV and TSV files. Arrow reads a regular one, and the slower `csv` module reads any other."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ebbtrace import limits
from ebbtrace.errors import InputError
from ebbtrace.logs.formats.column import Cells
from ebbtrace.logs.formats.header import MAX_TITLE_ROWS, NO_VOTE, SAMPLE_ROWS, Sheet, Sought
from ebbtrace.logs.formats.texts import Texts

_DELIMITERS = "\t;,|"  # The one least likely to occur inside a heading comes first.
_GLIMPSE = 4096  # This many characters of the header are enough to tell its delimiter.
_BATCH = 100_000
_BLOCK = 16 * limits.MIB
_CELL = re.compile(f'"[^"]*"|[^{_DELIMITERS}"]+')
# This finds a cell that opens a quote and meets a tab or a line feed before the quote is closed.
_STRAY_QUOTE = re.compile(rb'"(?<=[\t\n]")(?:[^"\t\n]++|"")*+[\t\n](?!\Z)')


def read_delimited(name: str, text: bytes, sought: Sought) -> Sheet:
    """Read the header and the wanted columns from UTF-8 `text`, whose lines end in line feeds."""
    # Only cells that are used have a limit, and Column names the one that is over it.
    csv.field_size_limit(2**31 - 1)
    head = [line.decode() for line in islice(io.BytesIO(text), MAX_TITLE_ROWS)]
    cells = (islice(_CELL.finditer(line), limits.COLUMNS) for line in head)
    start = sought.header_row(name, ((cell[0].strip('"') for cell in row) for row in cells))
    delimiter = _delimiter(head[start][:_GLIMPSE], sought)
    limits.check_shape(name, columns=head[start].count(delimiter) + 1)
    # A heading may be a question of several lines, so the header is read by its quotes.
    lines = io.BytesIO(text)
    lines.seek(len("".join(head[:start]).encode()))
    reader = csv.reader(map(bytes.decode, lines), delimiter=delimiter, skipinitialspace=True)
    headings, offset = next(reader), lines.tell()
    if offset == len(text) and headings[-1].endswith("\n"):
        raise InputError(f'{name}: a quote (") in the header is not closed. Close it or remove it.')
    sample = list(csv.reader(head[start + reader.line_num :][:SAMPLE_ROWS], reader.dialect))
    wanted = sought.wanted(headings)
    if not wanted:
        return Sheet(headings, {}, np.arange(0))
    first_row = len(list(csv.reader(head[:start], delimiter=delimiter))) + 2
    schema = pa.schema((str(position), pa.large_string()) for position in wanted)
    # DataShop and database dumps quote nothing, so a cell may begin with a lone quote.
    unquoted = delimiter == "\t" and not sought.private and _STRAY_QUOTE.search(text, offset - 1)
    table = _read_regular(text, offset, delimiter, len(headings), schema, quoted=not unquoted)
    if table is None:
        rows = _rows(name, map(bytes.decode, lines), first_row, delimiter, len(headings), sought)
        batches = []
        while flat := [row[position] for row in islice(rows, _BATCH) for position in wanted]:
            columns = [flat[place :: len(wanted)] for place in range(len(wanted))]
            batches.append(pa.record_batch(columns, schema=schema))
        table = pa.Table.from_batches(batches, schema)
    body: dict[int, Cells] = {
        position: Texts(column.chunk(0) if column.num_chunks == 1 else column)
        for position, column in zip(wanted, table.columns, strict=True)
    }
    return Sheet(headings, body, np.arange(first_row, first_row + len(table)), sample)


def _delimiter(header: str, sought: Sought) -> str:
    """Take the delimiter that brings out the most known headings, or else the likeliest."""
    rows = {each: next(csv.reader([header], delimiter=each), []) for each in _DELIMITERS}
    found = {each: len(sought.wanted(row)) if row[1:] else 0 for each, row in rows.items()}
    best = [each for each in found if found[each] == max(found.values())]
    if len(best) == 1:
        return best[0]
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_DELIMITERS)
    try:
        return sniffer.sniff(header, _DELIMITERS).delimiter
    except csv.Error:
        return "\t"  # The file has one column, whose cells may hold commas.


def _read_regular(
    text: bytes, offset: int, delimiter: str, width: int, schema: pa.Schema, quoted: bool
) -> pa.Table | None:
    """Read the rows from `offset` on, or return None unless each is one line of `width` cells."""
    if b' "' in text and re.search(f'[{delimiter}\n] +"'.encode(), text):
        return None  # Arrow would take the quotes after a space for text.
    names = [str(position) for position in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(text).slice(offset),
            pyarrow.csv.ReadOptions(
                use_threads=len(text) > _BLOCK, block_size=_BLOCK, column_names=names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                quote_char=quoted and '"',
                newlines_in_values=True,
                ignore_empty_lines=False,
            ),
            pyarrow.csv.ConvertOptions(include_columns=schema.names, column_types=schema),
        )
    except pa.ArrowInvalid:
        return None
    return table if len(table) == text.count(b"\n", offset) else None


def _rows(
    name: str, lines: Iterator[str], first_row: int, delimiter: str, width: int, sought: Sought
) -> Iterator[list[str]]:
    """Yield each row, padded to `width` cells. Stop at an open quote, or at too many cells."""
    dialect = csv.reader([], delimiter=delimiter, skipinitialspace=True).dialect
    for row, line in enumerate(lines, first_row):
        cells = next(csv.reader([line], dialect))
        if cells and cells[-1].endswith("\n"):  # A quote is still open at the end of the line.
            # Whether a file with tabs quotes its cells is a guess, which this cell would decide.
            if sought.private and delimiter == "\t":
                raise InputError(
                    f'{name}, row {row}: a quote (") is not closed on its line. {NO_VOTE} '
                    "Remove the quote or the line break, or save the log with commas."
                )
            try:  # Only a strict reading tells a long cell from a stray quote that swallows rows.
                cells = next(csv.reader(chain([line], lines), dialect, strict=True))
            except csv.Error:
                cells = []
            if not cells or _swallows_rows(delimiter.join(cells), delimiter, width):
                raise InputError(
                    f'{name}, row {row}: a quote (") is not closed at the end of its cell. '
                    "Close it or remove it."
                )
        if len(cells) > width and "".join(cells[width:]).strip():
            raise InputError(
                f"{name}, row {row}: {len(cells)} cells under {width} column names. "
                f"Put quotes around any cell that holds {delimiter!r}, or name every column."
            )
        yield cells + [""] * (width - len(cells))


def _swallows_rows(record: str, delimiter: str, width: int) -> bool:
    """Say whether a record's lines are whole rows, which two stray quotes have tied together."""
    return all(line.count(delimiter) == width - 1 for line in record.split("\n"))
