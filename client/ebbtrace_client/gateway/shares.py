"""A round's reports lie in one plain file, so that no journal or free page has a copy of one."""

import os
import secrets
from collections.abc import Iterable
from pathlib import Path

from ebbtrace.storage.outputs import OWNER_ONLY, naming

_BLOCK = 1 << 20


class Shares:
    """Only the store says which bytes of a file are reports. A crash may leave more after them."""

    def __init__(self, home: Path) -> None:
        self._home = home

    def begin(self) -> str:
        name = f"{secrets.token_hex(8)}.shares"
        (self._home / name).touch(OWNER_ONLY)
        return name

    def reaches(self, name: str, end: int) -> bool:
        path = self._home / name
        return path.exists() and path.stat().st_size >= end

    def write(self, name: str, start: int, report: bytes) -> None:
        with naming(self._home / name), (self._home / name).open("r+b") as file:
            file.seek(start)
            file.write(report)
            file.flush()
            os.fsync(file.fileno())

    def read(self, name: str, places: Iterable[tuple[int, int]]) -> list[bytes]:
        found = []
        with (self._home / name).open("rb") as file:
            for start, size in places:
                file.seek(start)
                found.append(file.read(size))
        return found

    def erase(self, but: str | None = None) -> None:
        """Overwrite every other file of shares with zeros, and delete it."""
        for path in self._home.glob("*.shares"):
            if path.name != but:
                with naming(path), path.open("r+b") as file:
                    for left in range(path.stat().st_size, 0, -_BLOCK):
                        file.write(bytes(min(left, _BLOCK)))
                    file.flush()
                    os.fsync(file.fileno())
                path.unlink()
