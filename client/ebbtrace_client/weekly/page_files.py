"""Which file each class's page is, and which files are `weekly`'s to replace or remove."""

import hashlib
import re
import unicodedata
from collections.abc import Collection, Sequence
from itertools import count
from pathlib import Path

from ebbtrace.logs.sources import OWN_PAGE

_FORBIDDEN = re.compile(r'[<>:"/\\|?*]')
_WINDOWS_DEVICE = re.compile(r"(?i)(con|conin\$|conout\$|prn|aux|nul|(com|lpt)[\d¹²³]) *(\..*)?")
_MOST_BYTES = 100


def names_for(folder: Path, classes: Sequence[str]) -> list[str]:
    """Give each class a file name that any system allows and tells from the others."""
    taken = {_folded(path.name) for path in folder.iterdir() if OWN_PAGE not in _head(path)}
    names = []
    for stem in map(_stem, classes):
        tried = (f"{stem} ({number}).html" if number > 1 else f"{stem}.html" for number in count(1))
        names.append(next(name for name in tried if _folded(name) not in taken))
        taken.add(_folded(names[-1]))
    return names


def stamp(name: str) -> str:
    """Tie a page to its file's name, so that a copy which she keeps under another is hers."""
    return hashlib.sha256(_folded(name).encode(errors="replace")).hexdigest()[:32]


def remove_others(folder: Path, names: Collection[str]) -> list[str]:
    """Remove the pages of classes that are no more, and name them."""
    gone = [
        path
        for path in sorted(folder.iterdir())
        if unicodedata.normalize("NFC", path.name) not in names and stamp(path.name) in _head(path)
    ]
    for path in gone:
        path.unlink()
    return [path.name for path in gone]


def _stem(name: str) -> str:
    shown = "".join(filter(str.isprintable, unicodedata.normalize("NFC", name)))
    stem = _FORBIDDEN.sub("-", shown).encode()[:_MOST_BYTES].decode(errors="ignore")
    stem = stem.lstrip(".~- ").rstrip(".- ") or "class"
    return f"class {stem}" if _WINDOWS_DEVICE.fullmatch(stem) else stem


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _head(path: Path) -> str:
    if path.suffix.lower() != ".html" or path.is_symlink() or not path.is_file():
        return ""
    with path.open("rb") as page:
        return page.read(2048).decode(errors="replace")
