"""What a zipped workbook will take in memory, told before it is opened.

Calamine builds each sheet as a full rectangle, with a copy of every shared or repeated text.
"""

import io
import re
from collections.abc import Iterator
from zipfile import ZipFile

from ebbtrace import limits
from ebbtrace.errors import InputError
from ebbtrace.logs.formats.packed import is_workbook

_AS_CSV = "Delete stray cells far from the table, or save the sheet as CSV."
_BYTES_PER_CELL = 8


def check_size(name: str, data: bytes) -> None:
    archive = ZipFile(io.BytesIO(data))
    if not is_workbook(archive):
        raise InputError(f"{name} is packed twice. Unpack it first.")
    size = sum(member.file_size for member in archive.infolist())
    limits.check_unpacked(name, len(data), size)
    limits.refuse_over(limits.WORKBOOK_BYTES, size, name, "bytes once unpacked", _AS_CSV)
    sheets = _open_sheets if "content.xml" in archive.namelist() else _excel_sheets
    for cells, copied in sheets(archive):
        limits.refuse_over(limits.SHEET_CELLS, cells, name, "cells in a sheet", _AS_CSV)
        size += _BYTES_PER_CELL * cells + copied
        limits.check_unpacked(name, len(data), size)


def _excel_sheets(archive: ZipFile) -> Iterator[tuple[int, int]]:
    """Yield each Excel sheet's number of cells, and the bytes of text that are copied into them."""
    files = archive.namelist()
    shared = b"".join(archive.read(file) for file in files if file.endswith("sharedStrings.xml"))
    lengths = {b"%d" % index: len(text) for index, text in enumerate(shared.split(b"</si>"))}
    for xml in (archive.read(file) for file in files if "worksheets/" in file):
        letters = set(re.findall(rb' r="([A-Z]{1,3})[0-9]', xml))
        width = max(map(_column_number, letters), default=0)
        height = max(map(int, re.findall(rb'row r="([0-9]{1,12})"', xml)), default=0)
        uses = re.findall(rb't="s"[^>]*><v>([0-9]+)', xml)
        yield width * height, sum(lengths.get(use, 0) for use in uses)


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**place for place, letter in enumerate(reversed(letters)))


def _open_sheets(archive: ZipFile) -> Iterator[tuple[int, int]]:
    """Yield the same for each OpenDocument sheet. The empty cells that pad it take no memory."""
    for sheet in archive.read("content.xml").split(b"<table:table "):
        height = width = bottom = copied = 0
        for row in re.split(rb"<table:table-row[ >]", sheet)[1:]:
            opening, *cells = re.split(rb"<table:(?:covered-)?table-cell", row)
            rows, right = _repeats(opening), 0
            bottom += rows
            for cell in cells:
                right += (columns := _repeats(cell))
                if b"value-type" in cell:
                    height, width = bottom, max(width, right)
                    copied += (rows * columns - 1) * len(cell)
        yield width * height, copied


def _repeats(element: bytes) -> int:
    count = re.match(rb'[^>]*-repeated="([0-9]{1,12})"', element)
    return int(count[1]) if count else 1
