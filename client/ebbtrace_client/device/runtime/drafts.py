"""Hidden drafts, which the next save in their folder removes if their process was killed.

They are named and locked as in `ebbtrace.storage.drafts`, which a device does not have.
"""

import os
import re
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

if sys.platform != "win32":
    import fcntl

_DRAFT_OR_LOCK = re.compile(r"(\.ebbtrace-[0-9a-f]{8})(\..+)?", re.DOTALL)


@contextmanager
def draft_of(target: Path) -> Iterator[Path]:
    """Yield an unused path beside `target`. A file that is left there afterwards is removed."""
    _sweep(target.parent)
    while True:
        lock = target.with_name(f".ebbtrace-{secrets.token_hex(4)}")
        draft, file = lock.with_name(f"{lock.name}.{target.name}"), lock.open("xb")
        try:
            # On Windows an open file cannot be removed, which is lock enough.
            if sys.platform != "win32":
                with suppress(OSError):  # Where nothing can be locked, nothing is swept either.
                    fcntl.flock(file, fcntl.LOCK_EX)
            if lock.exists():  # A sweep may have come before the lock was taken.
                yield draft
                return
        finally:
            file.close()
            for path in (draft, lock):
                with suppress(OSError):
                    path.unlink()


def _sweep(folder: Path) -> None:
    with suppress(OSError), os.scandir(folder) as entries:
        for found in filter(None, [_DRAFT_OR_LOCK.fullmatch(entry.name) for entry in entries]):
            with suppress(OSError):
                if _break_if_dead(folder / found[1]):
                    (folder / found[0]).unlink()


def _break_if_dead(lock: Path) -> bool:
    """Remove a lock that nobody holds. One that is held raises OSError."""
    with suppress(FileNotFoundError):
        if lock.lstat().st_size or not lock.is_file():
            return False
        if sys.platform == "win32":
            lock.unlink()
        else:
            with lock.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                lock.unlink()
    return True
