"""Which files a log is read from."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from ebbtrace.errors import InputError
from ebbtrace.logs.formats.table import ENDING, TableSource
from ebbtrace.names import as_counted

Sources = TableSource | Sequence[TableSource]
"""A file, a folder of files or a DataFrame, or several of those."""

# Spreadsheets keep a lock file, beginning with ~$, beside one that is open.
_TABLE = re.compile(rf"(?i)(?![.~]|readme|licen[cs]e).*{ENDING}", re.DOTALL)
_NOT_DATA = re.compile(r"(?i)(readme|licen[cs]e).*|.*\.ebb|desktop\.ini|thumbs\.db")
OWN_PAGE = '<meta name="generator" content="ebbtrace">'
"""A report begins with this, which tells it from an export that was saved as a web page."""


def listed(sources: Sources, concepts: object) -> tuple[list[TableSource], list[str]]:
    """List the tables to read, and the names of what a folder holds besides."""
    is_one = isinstance(sources, str | os.PathLike | pd.DataFrame)
    tables: list[TableSource] = []
    passed: list[str] = []
    not_a_log = Path(concepts).resolve() if isinstance(concepts, str | os.PathLike) else None
    for source in [sources] if is_one else sources:  # type: ignore[union-attr]
        if not isinstance(source, str | os.PathLike | pd.DataFrame):
            raise InputError(f"A log is a path or a DataFrame, not a {type(source).__name__}.")
        if isinstance(source, pd.DataFrame) or not Path(source).is_dir():
            tables.append(source)
            continue
        paths = sorted(Path(source).iterdir(), key=lambda path: (as_counted(path.stem), path.name))
        paths = [path for path in paths if path.resolve() != not_a_log]
        found = [path for path in paths if path.is_file() and _TABLE.fullmatch(path.name)]
        if not found:
            raise InputError(f"{source} is a folder with no table in it, such as a .csv or .xlsx.")
        tables += found
        others = set(paths).difference(found)
        passed += [p.name + "/" * p.is_dir() for p in paths if p in others and _may_hold_answers(p)]
    if not tables:
        raise InputError("No log was given. Give a file, a folder or a DataFrame.")
    return tables, passed


def _may_hold_answers(path: Path) -> bool:
    if path.name[0] in ".~" or _NOT_DATA.fullmatch(path.name):
        return False
    if path.suffix != ".html" or not path.is_file():
        return True
    with path.open("rb") as page:
        return OWN_PAGE.encode() not in page.read(2048)
