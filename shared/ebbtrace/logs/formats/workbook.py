"""Excel and OpenDocument workbooks."""

import io
from typing import Any

import numpy as np
import pandas as pd
import python_calamine as calamine

from ebbtrace.logs.formats.column import Cells
from ebbtrace.logs.formats.header import MAX_TITLE_ROWS, SAMPLE_ROWS, Sheet, Sought
from ebbtrace.logs.formats.packed import ZIP, choose
from ebbtrace.logs.formats.workbook_size import check_size


def read_workbook(name: str, data: bytes, sought: Sought, part: str) -> Sheet:
    """Read the sheet named `part`, or else the visible one that has the required columns."""
    if data.startswith(ZIP):
        check_size(name, data)
    book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
    worksheets = [s for s in book.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
    titles = [
        sheet.name
        for sheet in worksheets
        if sheet.name == part or sheet.visible == calamine.SheetVisibleEnum.Visible
    ]
    sheets = {
        title: _below_header(name, rows, sought)
        for title in ([choose(name, "sheets", titles, part)] if part else titles)
        if (rows := _rows(book, title))
    }
    fitting = [
        title for title, sheet in sheets.items() if len(sheet.rows) and sought.fits(sheet.headings)
    ]
    # If no sheet fits, the one with the most wanted columns gives the most useful message.
    nearest = [title for title, sheet in sheets.items() if sought.is_refused(sheet.headings)][:1]
    nearest = nearest or sorted(sheets, key=lambda title: -len(sheets[title].cells))[:1]
    chosen = choose(name, "sheets", fitting or nearest, "")
    hidden = [sheet.name for sheet in worksheets if sheet.name not in titles]
    others = [] if part else [title for title in (*sheets, *hidden) if title != chosen]
    sheet = sheets[chosen]._replace(others=others)
    if len(titles) > 1 and sought.is_export(sheet.headings):
        return sheet._replace(cover=_rows(book, titles[0])[:SAMPLE_ROWS])
    return sheet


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


def _below_header(name: str, rows: list[list[Any]], sought: Sought) -> Sheet:
    header = sought.header_row(name, (map(str, row) for row in rows[:MAX_TITLE_ROWS]))
    headings, body = [str(cell) for cell in rows[header]], rows[header + 1 :]
    cells: dict[int, Cells] = {
        position: pd.Series([row[position] for row in body], dtype=object)
        for position in sought.wanted(headings)
    }
    return Sheet(headings, cells, np.arange(header + 2, len(rows) + 1), body[:SAMPLE_ROWS])
