"""Compressed files and zip archives."""

import bz2
import gzip
import io
import lzma
import re
from collections.abc import Callable, Sequence
from typing import Any
from zipfile import ZipFile

import pyarrow as pa

from ebbtrace import limits
from ebbtrace.errors import InputError
from ebbtrace.logs.formats.header import EMPTY

ZIP = b"PK\x03\x04"
_STREAMS: dict[bytes, Callable[[io.BytesIO], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd": lambda packed: pa.CompressedInputStream(packed, "zstd"),
}
_WORKBOOK_PARTS = {"[Content_Types].xml", "META-INF/manifest.xml"}
_NOT_DATA = re.compile(r"(?i)(^|/)(\.[^/]*|(readme|licen[cs]e)[^/]*|)$")


def unpack(name: str, data: bytes, part: str) -> tuple[bytes, str]:
    """Return the file inside `data` (or `data`, if not packed) and the unused end of `part`."""
    packed = io.BytesIO(data)
    for signature, opened in _STREAMS.items():
        if re.match(signature, data):
            return _drained(name, packed, opened(packed)), part
    if not data.startswith(ZIP):
        return data, part
    archive = ZipFile(packed)
    if is_workbook(archive):
        return data, part
    files = [file for file in archive.namelist() if not _NOT_DATA.search(file)]
    # `part` may go on to name a sheet, and need not name a file that is alone.
    named = next((file for file in files if f"{part}#".startswith(f"{file}#")), "")
    member = archive.getinfo(named or choose(name, "files", files, part if files[1:] else ""))
    limits.check_unpacked(name, len(data), member.file_size)
    if member.flag_bits & 1:
        raise InputError(f"{name} needs a password. Unpack it first.")
    return _drained(name, packed, archive.open(member)), part[len(named) + 1 :] if named else part


def is_workbook(archive: ZipFile) -> bool:
    return not _WORKBOOK_PARTS.isdisjoint(archive.namelist())


def choose(name: str, kind: str, parts: Sequence[str], part: str) -> str:
    """The sheet or file that the path names after `#`, or else the only one."""
    if not parts:
        raise InputError(f"{name} {EMPTY}")
    if not part and len(parts) == 1:
        return parts[0]
    if part not in parts:
        example = f"{name.removesuffix(f'#{part}')}#{parts[0]}"
        raise InputError(
            f"{name} has the {kind} {', '.join(map(repr, parts[:20]))}. "
            f"Choose one, as in {example!r}, or put all the rows in one."
        )
    return part


def _drained(name: str, packed: io.BytesIO, stream: Any) -> bytes:
    # A stream states no size that can be trusted, so it is judged as it comes.
    unpacked = io.BytesIO()
    while unpacked.write(stream.read(limits.MIB)):
        limits.check_unpacked(name, packed.tell(), unpacked.tell())
    return unpacked.getvalue()
