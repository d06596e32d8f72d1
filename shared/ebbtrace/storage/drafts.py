"""Hidden drafts, which the next run removes if their process was killed.

A draft `.ebbtrace-TOKEN.NAME` has an empty file `.ebbtrace-TOKEN` beside it, which its writer
locks before the draft is made and until it is gone. The lock dies with its process. It is not on
the draft itself, as Windows renames no open file. The device runtime repeats this for states.
"""

import os
import re
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

if sys.platform != "win32":
    import fcntl

_ENTRY = re.compile(r"(\.ebbtrace-[0-9a-f]{8})(?:(?:-old)?\.(.+))?", re.DOTALL)


@contextmanager
def draft_of(target: Path) -> Iterator[Path]:
    """Yield an unused path beside `target`. Whatever is left there afterwards is removed."""
    sweep(target.parent)
    with _locked(target.parent) as lock:
        try:
            yield lock.with_name(f"{lock.name}.{target.name}")
        finally:
            _clear(lock, target.name)


@contextmanager
def scratch_folder(like: Path) -> Iterator[Path]:
    """Yield a folder beside `like` that only its owner can read, and that is never kept."""
    with draft_of(like) as folder:
        folder.mkdir(0o700)
        yield folder


def put_folder(draft: Path, target: Path) -> None:
    """Put a draft in the place of a folder. If that is cut short, the folder is put back."""
    if target.exists():
        target.rename(_set_aside(draft))
    draft.rename(target)


def sweep(folder: Path) -> None:
    """Remove the drafts whose writers are dead, as far as this user may."""
    for found in matching(folder, _ENTRY):
        with suppress(OSError):
            if _break_if_dead(lock := folder / found[1]) and found[2]:
                _clear(lock, found[2])


def matching(folder: Path, pattern: re.Pattern[str]) -> list[re.Match[str]]:
    """Match the names in a folder. One that is missing or cannot be listed has none."""
    try:
        with os.scandir(folder) as entries:
            return [found for entry in entries if (found := pattern.fullmatch(entry.name))]
    except OSError:
        return []


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def _set_aside(draft: Path) -> Path:
    _, lock, name = draft.name.split(".", 2)
    return draft.with_name(f".{lock}-old.{name}")


def _clear(lock: Path, name: str) -> None:
    draft = lock.with_name(f"{lock.name}.{name}")
    old = _set_aside(draft)
    if old.exists():
        if draft.exists():
            # The draft never took its place, and the folder may hold a user's own files.
            old.rename(lock.with_name(name))
        else:
            remove(old)
    remove(draft)


@contextmanager
def _locked(folder: Path) -> Iterator[Path]:
    while True:
        lock = folder / f".ebbtrace-{secrets.token_hex(4)}"
        file = lock.open("xb")
        try:
            # On Windows an open file cannot be removed, which is lock enough.
            if sys.platform != "win32":
                with suppress(OSError):  # Where nothing can be locked, nothing is swept either.
                    fcntl.flock(file, fcntl.LOCK_EX)
            if lock.exists():  # A sweep may have come before the lock was taken.
                yield lock
                return
        finally:
            file.close()
            with suppress(OSError):
                lock.unlink()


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
