"""One process at a time in a federation's or a school's folder."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ebbtrace.errors import InputError
from ebbtrace.storage.outputs import OWNER_ONLY


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Hold a folder against other processes. The lock dies with its process."""
    try:
        lock = FileLock(folder / "lock", mode=OWNER_ONLY).acquire(timeout=1)
    except Timeout:
        raise InputError(f"Another ebbtrace is running in {folder}. Stop it first.") from None
    with lock:
        yield


def is_held(folder: Path) -> bool:
    try:
        if sys.platform == "win32":
            with exclusive(folder):
                return False
        import fcntl

        # FileLock is not used here, because it writes and the folder may be read-only.
        with (folder / "lock").open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        return False
    except FileNotFoundError:
        return False
    except (BlockingIOError, InputError):
        return True
