"""Excel and OpenDocument workbooks."""

import io
import re
from typing import Any
from zipfile import ZipFile

import pandas as pd
import python_calamine as calamine

from ebbtrace import limits
from ebbtrace.errors import InputError
from ebbtrace.tables.header import MAX_TITLE_ROWS, Sheet, Sought
from ebbtrace.tables.packed import ZIP, choose, is_workbook

_AS_CSV = "Delete stray cells far from the table, or save the sheet as CSV."


def read_workbook(name: str, data: bytes, sought: Sought, part: str | None) -> Sheet:
    """The sheet named `part`, or else the visible one that has the required columns."""
    if data.startswith(ZIP):
        _check_size(name, data)
    book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
    titles = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.typ == calamine.SheetTypeEnum.WorkSheet
        and (sheet.name == part or sheet.visible == calamine.SheetVisibleEnum.Visible)
    ]
    sheets = {
        title: _below_header(rows, sought)
        for title in ([choose(name, "sheets", titles, part)] if part else titles)
        if (rows := _rows(book, title))
    }
    fitting = [
        title for title, sheet in sheets.items() if len(sheet.cells) and sought.fits(sheet.headings)
    ]
    # If none fits, the nearest gives the most useful message.
    nearest = sorted(sheets, key=lambda title: -sheets[title].cells.shape[1])[:1]
    return sheets[choose(name, "sheets", fitting or nearest, None)]


def _rows(book: calamine.CalamineWorkbook, title: str) -> list[list[Any]]:
    try:
        sheet = book.get_sheet_by_name(title, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except calamine.MergedCellsNotSupported:  # OpenDocument
        sheet, merged = book.get_sheet_by_name(title, load_merged_cells=False), []
    rows = sheet.to_python(skip_empty_area=False)
    # A name merged down several rows is stored in the first alone.
    for (top, left), (bottom, _) in merged:
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _below_header(rows: list[list[Any]], sought: Sought) -> Sheet:
    header = sought.header_row(map(str, row) for row in rows[:MAX_TITLE_ROWS])
    headings, body = [str(cell) for cell in rows[header]], rows[header + 1 :]
    cells = {position: [row[position] for row in body] for position in sought.wanted(headings)}
    return Sheet(headings, pd.DataFrame(cells, range(header + 2, len(rows) + 1), dtype=object))


def _check_size(name: str, data: bytes) -> None:
    """Calamine builds each sheet as a full rectangle, with a copy of every shared text."""
    archive = ZipFile(io.BytesIO(data))
    if not is_workbook(archive):
        raise InputError(f"{name} is packed twice. Unpack it first.")
    size = sum(member.file_size for member in archive.infolist())
    limits.check_unpacked(name, len(data), size)
    limits.refuse_over(limits.WORKBOOK_BYTES, size, name, "bytes once unpacked", _AS_CSV)
    files = archive.namelist()
    shared = b"".join(archive.read(file) for file in files if file.endswith("sharedStrings.xml"))
    lengths = {b"%d" % index: len(text) for index, text in enumerate(shared.split(b"</si>"))}
    for xml in (archive.read(file) for file in files if "worksheets/" in file):
        letters = set(re.findall(rb' r="([A-Z]{1,3})[0-9]', xml))
        width = max(map(_column_number, letters), default=0)
        height = max(map(int, re.findall(rb'row r="([0-9]+)"', xml)), default=0)
        limits.refuse_over(limits.SHEET_CELLS, width * height, name, "cells in a sheet", _AS_CSV)
        size += sum(lengths.get(use, 0) for use in re.findall(rb't="s"[^>]*><v>([0-9]+)', xml))
        limits.check_unpacked(name, len(data), size)


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**place for place, letter in enumerate(reversed(letters)))
