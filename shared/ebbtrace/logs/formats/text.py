"""From a text file's bytes to UTF-8."""

import codecs
import re

from ebbtrace.errors import InputError
from ebbtrace.logs.formats.header import NO_VOTE
from ebbtrace.progress import logger


def plain_text(name: str, data: bytes, private: bool) -> bytes:
    """Convert `data` to UTF-8 with no byte-order mark, in which a line feed ends every line."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = data.decode("utf-16").encode()
    if b"\0" in data:
        raise InputError(f"{name} is not text, or holds NUL characters. Save it as CSV UTF-8.")
    text = data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if not _is_utf8(text):
        if private and text.lstrip().startswith(b"["):  # A JSON list may be all one line.
            raise InputError(f"{name} is not UTF-8. {NO_VOTE} Save it as UTF-8.")
        # Lines are decoded apart, or one learner's stray byte would garble everyone's accents.
        lines = text.split(b"\n")
        first = _western(next(line for line in lines if not _is_utf8(line)))
        # Nothing in a file tells one Windows code page from another, but its owner sees at once.
        logger.warning(
            "%s is not UTF-8, so it is read as Western European text, as in %r. "
            "If those are not its letters, save it as CSV UTF-8.",
            name,
            re.findall(r".{0,15}?(?:[^\0-\x7f]|\\x).{0,24}", first)[0],
        )
        text = b"\n".join(line if _is_utf8(line) else _western(line).encode() for line in lines)
    return text if text.endswith(b"\n") else text + b"\n"


def _is_utf8(text: bytes) -> bool:
    return text.isascii() or len(text.decode(errors="ignore").encode()) == len(text)


def _western(line: bytes) -> str:
    return line.decode("cp1252", errors="backslashreplace")
