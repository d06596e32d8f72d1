"""From a path to its cells. A format is known by its first bytes, as a name may say anything."""

import lzma
import re
import zlib
from pathlib import Path
from zipfile import BadZipFile

import charset_normalizer
import pyarrow as pa
from python_calamine import CalamineError

from ebbtrace import limits
from ebbtrace.errors import InputError
from ebbtrace.tables.delimited import read_delimited
from ebbtrace.tables.header import Sheet, Sought
from ebbtrace.tables.json_lines import read_json
from ebbtrace.tables.line_groups import is_line_groups, read_line_groups
from ebbtrace.tables.packed import ZIP, unpack
from ebbtrace.tables.parquet import read_parquet
from ebbtrace.tables.workbook import read_workbook

_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
# Also below a comment or a code fence, so that the message is about JSON.
_JSON = re.compile(rb"""((//|#|```).*\n)*\s*(\[\s*)?\{\s*["']""")
_DAMAGE = (
    *(BadZipFile, EOFError, lzma.LZMAError, NotImplementedError, OSError, zlib.error),
    *(CalamineError, pa.ArrowException, RecursionError, UnicodeError),
)


def read_file(name: str, sought: Sought) -> Sheet:
    """`book.xlsx#Spring` is one sheet of a workbook, and `logs.zip#a.csv` a file in an archive."""
    path, part = name, None
    if "#" in name and not Path(name).exists():
        path, _, part = name.rpartition("#")
    data = _content(Path(path))
    try:
        packed, data = data, unpack(name, data, part)
        part = part if data is packed else None
        del packed
        if data.startswith((ZIP, _OLD_EXCEL)):
            return read_workbook(name, data, sought, part)
        if data.startswith(b"PAR1"):
            return read_parquet(name, data, sought)
        if data.startswith(b"ustar", 257):
            raise InputError(f"{name} is a tar archive. Unpack it, and give the file inside.")
        data = _plain_text(name, data)
        if _JSON.match(data):
            return read_json(name, data, sought)
        if is_line_groups(data):
            return read_line_groups(name, data)
        return read_delimited(name, data, sought)
    except _DAMAGE as error:
        raise InputError(
            f"{name} is damaged, cut short or locked ({error}). Export it again, or save it as CSV."
        ) from error


def _content(path: Path) -> bytes:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the path of one file.")
    try:
        size = path.stat().st_size
        limits.check_unpacked(str(path), size, size)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def _plain_text(name: str, data: bytes) -> bytes:
    """UTF-8 with no byte-order mark, in which a line feed ends every line."""
    # A sample of one character leaves nothing to judge by taste, so the first encoding that can
    # decode the whole file wins. Judging takes short Latin-1 files for other alphabets.
    match = charset_normalizer.from_bytes(
        data,
        cp_isolation=["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"],
        steps=1,
        chunk_size=1,
        threshold=100,
        preemptive_behaviour=False,
    ).best()
    if match is None or "\0" in str(match):
        raise InputError(f"{name} is not text, or holds NUL characters. Save it as CSV UTF-8.")
    text = data if match.encoding == "utf_8" else str(match).encode()
    del match  # It holds a copy of the whole file.
    text = text.removeprefix("\ufeff".encode())
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if not text or text.isspace():
        raise InputError(f"{name} is empty. It needs a row of column names, then the data.")
    limits.check_shape(name, rows=text.count(b"\n"))
    return text if text.endswith(b"\n") else text + b"\n"
