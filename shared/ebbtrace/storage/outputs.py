"""Writing results: whole or not at all, and never over a file unless told to."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from ebbtrace.errors import InputError
from ebbtrace.storage.drafts import draft_of, sweep
from ebbtrace.storage.unlocked_drafts import sweep_unlocked

if TYPE_CHECKING:
    import pandas as pd

PathLike = str | os.PathLike[str]

OWNER_ONLY = 0o600
"""The file mode for keys, and for whatever names learners."""

# A negative number is no formula, and ids that are hashes often are one.
_FORMULA = re.compile(r"\s*(?!-[0-9]+\Z)[=+@-]")


def remove_leftovers(path: Path) -> None:
    """Remove the drafts that killed runs left beside an output, or within it."""
    target = path.resolve()
    sweep(target.parent)
    sweep_unlocked(target)
    sweep(target)


def check_target(path: Path, force: bool, *, folder: bool = False) -> None:
    """Refuse an output that cannot be written, before the work that makes it."""
    remove_leftovers(path)
    if path.exists() and path.is_dir() != folder:
        found, wanted = ("file", "folder") if folder else ("folder", "file")
        raise InputError(f"{path} is a {found}. Give --out the name of a {wanted}.")
    if not force and path.exists() and not (folder and not any(path.iterdir())):
        raise InputError(f"{path} already exists. Add --force to replace it, or change --out.")
    parent = next(parent for parent in path.absolute().parents if parent.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise InputError(f"{path} cannot be written, as {parent} is not a writable folder.")


@contextmanager
def naming(path: PathLike) -> Iterator[None]:
    """Name `path` in a failed write: the error of a full disk names no file by itself."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error


@contextmanager
def replacing(path: PathLike, mode: int = 0o666) -> Iterator[Path]:
    """Yield a new file to fill, which takes the place of `path` if nothing goes wrong."""
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    sweep_unlocked(target)
    with naming(path), draft_of(target) as draft:
        draft.touch(mode, exist_ok=False)
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(target)


def write_bytes(path: PathLike, content: bytes, mode: int = 0o666) -> None:
    with replacing(path, mode) as draft:
        draft.write_bytes(content)


def write_csv(
    path: PathLike, table: "pd.DataFrame | Iterator[pd.DataFrame]", mode: int = 0o666
) -> None:
    """Write a table, whole or in blocks of rows.

    Text that a spreadsheet would run as a formula gets an apostrophe first.
    """
    from pandas.io.common import get_handle  # type: ignore[import-not-found]

    from ebbtrace.storage.csv_text import csv_text

    blocks = table if isinstance(table, Iterator) else [table]
    # This is how `to_csv` opens a file, to pack it by the name's ending.
    with (
        replacing(path, mode) as draft,
        get_handle(draft, "wb", compression="infer", is_text=False) as file,
    ):
        for text in csv_text(blocks, inert):
            file.handle.write(text)


def as_before_writing(text: str) -> str:
    """Take off the apostrophe that `write_csv` puts before a formula."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text, 1) else text


def inert(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text
