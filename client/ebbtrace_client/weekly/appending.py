"""Adding rows to a CSV file that a spreadsheet may have saved, in that file's own dialect."""

import codecs
import csv
import errno
import io
import os
import re
import stat
from collections.abc import Mapping, Sequence
from pathlib import Path

from ebbtrace.logs.formats.header import MAX_TITLE_ROWS, Sought
from ebbtrace.logs.formats.roles import find_roles
from ebbtrace.logs.formats.table import read_table
from ebbtrace.storage.outputs import inert, write_bytes

_UTF16 = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


def begin(path: Path, rows: Sequence[Sequence[str]]) -> None:
    # Without a byte-order mark, Excel reads UTF-8 as the computer's own code page.
    write_bytes(path, _lines(rows, ",", "\r\n").encode("utf-8-sig"))


def append(path: Path, rows: Sequence[Mapping[str, str]]) -> None:
    """Add rows, whose keys are roles, after the bytes that are there.

    Raises InputError if a column is missing, UnicodeError if the file's encoding lacks a letter,
    and OSError if the file is locked or read-only.
    """
    before = path.read_bytes()
    if not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    roles = list(dict.fromkeys(role for row in rows for role in row))
    headings = read_table(path, Sought(["concept"])).headings
    role_of = {h: role for role, h in find_roles(path.name, headings, required=roles).items()}
    encoding = _encoding(before)
    text = before.decode(encoding, errors="replace").removeprefix("\ufeff")
    newline = next(iter(re.findall("\r\n?|\n", text)), "\r\n")
    cells = [[row.get(role_of.get(heading, ""), "") for heading in headings] for row in rows]
    added = _lines(cells, _delimiter(text, headings), newline)
    added = added if text.endswith(("\r", "\n")) else newline + added
    needs_mark = encoding == "utf-8" and not (added.isascii() or before.startswith(codecs.BOM_UTF8))
    content = codecs.BOM_UTF8 * needs_mark + before + added.encode(encoding)
    write_bytes(path, content, stat.S_IMODE(path.stat().st_mode))


def _encoding(content: bytes) -> str:
    """Name the encoding in which the reader takes these bytes."""
    if content[:2] in _UTF16:
        return _UTF16[content[:2]]
    try:
        content.decode()
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8"


def _delimiter(text: str, headings: list[str]) -> str:
    """Find the delimiter that splits one of the first lines into the headings."""
    lines = text.splitlines(keepends=True)[:MAX_TITLE_ROWS]
    for delimiter in ",;\t|":
        for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True):
            if [cell.split() for cell in row] == [heading.split() for heading in headings]:
                return delimiter
    raise csv.Error("it is not a CSV file")


def _lines(rows: Sequence[Sequence[str]], delimiter: str, newline: str) -> str:
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator=newline)
    writer.writerows(map(inert, row) for row in rows)
    return text.getvalue()
