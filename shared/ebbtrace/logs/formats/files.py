"""From a path to its cells. A format is known by its first bytes, as a name may say anything."""

import lzma
import re
import zlib
from pathlib import Path
from zipfile import BadZipFile

import pyarrow as pa
from python_calamine import CalamineError

from ebbtrace import limits
from ebbtrace.errors import InputError
from ebbtrace.logs.formats.delimited import read_delimited
from ebbtrace.logs.formats.header import EMPTY, NO_VOTE, Sheet, Sought
from ebbtrace.logs.formats.json_lines import read_json
from ebbtrace.logs.formats.line_groups import is_line_groups, read_line_groups
from ebbtrace.logs.formats.packed import ZIP, unpack
from ebbtrace.logs.formats.parquet import read_parquet
from ebbtrace.logs.formats.text import plain_text
from ebbtrace.logs.formats.workbook import read_workbook

_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
# JSON is recognised even below a comment or a code fence, so that the error speaks of JSON.
_JSON = re.compile(rb"""((//|#|```).*\n)*\s*((\[\s*)*\{\s*["']|\[\s*\]\s*\Z)""")
_DAMAGE = (
    *(BadZipFile, EOFError, lzma.LZMAError, NotImplementedError, OSError, zlib.error),
    *(CalamineError, pa.ArrowException, RecursionError, UnicodeError),
)


def read_file(name: str, sought: Sought) -> Sheet:
    """Read a file, a sheet such as `book.xlsx#May`, or a zipped file such as `logs.zip#a.csv`."""
    path, part = _path_and_part(name)
    data = _content(path)
    try:
        data, part = unpack(name, data, part)
        if data.startswith((ZIP, _OLD_EXCEL)):
            return read_workbook(name, data, sought, part)
        if part:
            raise InputError(f"{path} has no sheet or file {part!r}. Leave out '#{part}'.")
        if data.startswith(b"PAR1"):
            return read_parquet(name, data, sought)
        if data.startswith(b"ustar", 257):
            raise InputError(f"{name} is a tar archive. Unpack it, and give the file inside.")
        data = plain_text(name, data, sought.private)
        if data.isspace():
            raise InputError(f"{name} {EMPTY}")
        limits.check_shape(name, rows=data.count(b"\n"))
        if _JSON.match(data):
            return read_json(name, data, sought)
        if is_line_groups(data):
            if sought.private:
                raise InputError(
                    f"{name} has no header, so its layout is judged from all of its rows. "
                    f"{NO_VOTE} Give a table with a row for each answer."
                )
            return read_line_groups(name, data)
        return read_delimited(name, data, sought)
    except _DAMAGE as error:
        raise InputError(
            f"{name} is damaged, cut short or locked ({error}). Export it again, or save it as CSV."
        ) from error


def _path_and_part(name: str) -> tuple[Path, str]:
    """Split `path#part`. Either may hold a `#`, so the longest path that is a file wins."""
    for end in [len(name), *(at for at in reversed(range(len(name))) if name[at] == "#")]:
        if Path(name[:end]).is_file():
            return Path(name[:end]), name[end + 1 :]
    return Path(name), ""


def _content(path: Path) -> bytes:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the path of one file.")
    try:
        size = path.stat().st_size
        limits.check_unpacked(str(path), size, size)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
