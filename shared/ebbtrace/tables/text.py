"""From a text file's bytes to UTF-8."""

import re

import charset_normalizer

from ebbtrace.errors import InputError
from ebbtrace.progress import logger

# Latin-1 takes any byte, and ASSISTments' free text has some that Windows-1252 does not.
_WESTERN = ("cp1252", "latin_1")
_NOT_ASCII = re.compile(r"[^\0-\x7f]")


def plain_text(name: str, data: bytes) -> bytes:
    """UTF-8 with no byte-order mark, in which a line feed ends every line."""
    # A sample of one character leaves nothing to judge by taste, so the first encoding that can
    # decode the whole file wins. Judging takes even long Western files for other alphabets.
    match = charset_normalizer.from_bytes(
        data,
        cp_isolation=["utf_8", "utf_16", "utf_32", *_WESTERN],
        steps=1,
        chunk_size=1,
        threshold=100,
        preemptive_behaviour=False,
    ).best()
    if match is None or "\0" in str(match):
        raise InputError(f"{name} is not text, or holds NUL characters. Save it as CSV UTF-8.")
    if match.encoding in _WESTERN:
        _show_as_read(name, str(match))
    text = data if match.encoding == "utf_8" else str(match).encode()
    del match  # It holds a copy of the whole file.
    text = text.removeprefix("\ufeff".encode())
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return text if text.endswith(b"\n") else text + b"\n"


def _show_as_read(name: str, text: str) -> None:
    """Nothing in a file tells one Windows code page from another, but its owner sees at once."""
    if first := _NOT_ASCII.search(text):
        before = text[max(first.start() - 15, 0) : first.start()].rpartition("\n")[-1]
        after = text[first.start() : first.start() + 25].splitlines()[0]
        logger.warning(
            "%s is not UTF-8, so it is read as Western European text, as in %r. "
            "If those are not its letters, save it as CSV UTF-8.",
            name,
            before + after,
        )
