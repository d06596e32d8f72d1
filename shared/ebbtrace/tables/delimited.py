"""CSV and TSV files."""

import csv
import io
import re
from collections.abc import Collection, Iterable
from itertools import islice

import charset_normalizer
import pandas as pd

from ebbtrace.errors import InputError
from ebbtrace.tables.roles import is_known, plain

_DELIMITERS = "\t;,|"  # The rarest inside a heading comes first.
_MAX_TITLE_LINES = 100
_SPARE_COLUMNS = 1  # Catches the cell that an unquoted delimiter pushes out of its row.


def read_delimited(name: str, data: bytes, expected: Collection[str]) -> pd.DataFrame:
    """The cells below the header as text, indexed by their rows as a spreadsheet numbers them.

    `expected` holds headings to look for besides the known ones.
    """
    text = io.TextIOWrapper(io.BytesIO(data), encoding=_encoding(name, data))
    head = [line.removeprefix("\ufeff") for line in islice(text, _MAX_TITLE_LINES)]
    if not "".join(head).strip():
        raise InputError(f"{name} is empty. It needs a row of column names, then the data.")
    header_line = _header_line(head, {plain(heading) for heading in expected})
    delimiter = _delimiter(head[header_line])
    header = next(csv.reader([head[header_line]], delimiter=delimiter, skipinitialspace=True))
    first_row = len(list(csv.reader(head[:header_line], delimiter=delimiter))) + 2

    def body() -> io.TextIOWrapper:
        text.seek(0)
        for _ in range(header_line + 1):
            text.readline()
        return text

    try:
        cells = _parse(body(), delimiter, len(header) + _SPARE_COLUMNS)
        is_regular = _is_regular(cells)
    except pd.errors.ParserError:
        is_regular = False
    if not is_regular:
        width = _checked_width(name, body(), delimiter, len(header), first_row)
        cells = _parse(body(), delimiter, width)
    cells = cells.iloc[:, : len(header)].set_axis(header, axis="columns")
    return cells.set_axis(pd.RangeIndex(first_row, first_row + len(cells)))


def _encoding(name: str, data: bytes) -> str:
    # A sample of one character leaves nothing to judge by taste, so the first encoding that can
    # decode the whole file wins. Judging takes short Latin-1 files for other alphabets.
    match = charset_normalizer.from_bytes(
        data,
        cp_isolation=["utf_8", "utf_16", "utf_32", "cp1252"],
        steps=1,
        chunk_size=1,
        threshold=100,
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise InputError(f"{name} is not text in a known encoding. Save it as CSV UTF-8.")
    if "\0" in str(match):  # pandas would end the cell there.
        raise InputError(f"{name} holds NUL characters. Remove them, or save it as CSV UTF-8.")
    return match.encoding


def _header_line(lines: list[str], expected: set[str]) -> int:
    """The first line with the most known headings, or else with the most cells."""
    rows = [set(map(plain, re.split(f"[{_DELIMITERS}]", line))) - {""} for line in lines]
    known = [sum(cell in expected or is_known(cell) for cell in row) for row in rows]
    counts = known if any(known) else [len(row) for row in rows]
    return counts.index(max(counts))


def _delimiter(header: str) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_DELIMITERS)
    try:
        return sniffer.sniff(header, _DELIMITERS).delimiter
    except csv.Error:
        return "\t"  # One column, whose cells may hold commas.


def _parse(body: io.TextIOWrapper, delimiter: str, width: int) -> pd.DataFrame:
    return pd.read_csv(
        body,
        sep=delimiter,
        header=None,
        names=list(range(width)),
        dtype="str",
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    )


def _is_regular(cells: pd.DataFrame) -> bool:
    """Whether no row is too long and no cell spans lines, as one does after a stray quote."""
    return (
        isinstance(cells.index, pd.RangeIndex)  # pandas makes an index of a long first row.
        and not cells.iloc[:, -1].ne("").any()
        and not any(column.str.contains("\n", regex=False).any() for _, column in cells.items())
    )


def _checked_width(
    name: str, lines: Iterable[str], delimiter: str, columns: int, first_row: int
) -> int:
    """The length of the longest row, from a slow, strict pass that names the first broken one."""
    width, row = columns, first_row
    try:
        for cells in csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True):
            if "".join(cells[columns:]).strip():
                raise InputError(
                    f"{name}, row {row}: {len(cells)} cells under {columns} column names. "
                    f"Put quotes around any cell that holds {delimiter!r}, or name every column."
                )
            width, row = max(width, len(cells)), row + 1
    except csv.Error:
        raise InputError(
            f'{name}, row {row}: a quote (") is not closed at the end of its cell. '
            "Close it or remove it."
        ) from None
    return width
