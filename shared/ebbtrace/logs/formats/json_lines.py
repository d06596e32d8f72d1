"""JSON Lines, and a JSON list of objects."""

import io
import json
import re
from collections.abc import Iterator
from functools import cache
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd

from ebbtrace import limits
from ebbtrace.errors import InputError, NoAnswersError
from ebbtrace.logs.formats import statements
from ebbtrace.logs.formats.column import Cells, as_text
from ebbtrace.logs.formats.header import NO_VOTE, Sheet, Sought
from ebbtrace.logs.formats.roles import plain
from ebbtrace.logs.formats.texts import Texts

_BATCH = 100_000
_OBJECT_OF_LINES = re.compile(rb"\s*\{([^\n]*[\[{,])? *\n")
_FIX = 'Write one object a line, such as {"learner": "ann", "concept": "sums", "correct": 1}.'


def read_json(name: str, text: bytes, sought: Sought) -> Sheet:
    """Read objects with `json`. Arrow and pandas give a key one type, but 7 and "007" may mix."""
    keys: dict[str, None] = {}
    columns, rows, records = dict[int, list[Texts]](), list[int](), _records(name, text)
    first = next(records, None)
    if first is None:
        raise NoAnswersError(f"{name} lists no answers. {_FIX}")
    records = chain([first], records)
    if statements.is_statement(first[1]):
        return statements.read_statements(name, records)
    if sought.private:
        records = _with_the_same_keys(name, records, sought)
    while batch := dict(islice(records, _BATCH)):
        keys |= {key: None for record in batch.values() for key in record}
        limits.check_shape(name, columns=len(keys))
        headings = list(keys)
        for position in sought.known(headings):
            values = pd.Series([each.get(headings[position]) for each in batch.values()], dtype="O")
            if sought.is_spare(headings[position]):
                values = values.where(lambda cells: cells.map(lambda cell: isinstance(cell, str)))
            if position not in columns:
                columns[position] = [Texts.of([""] * len(rows))]
            columns[position].append(as_text(name, headings[position], values))
        rows += batch
    cells: dict[int, Cells] = {at: Texts.joined(parts) for at, parts in columns.items()}
    return Sheet(list(keys), cells, np.array(rows), [[first[1].get(key, "") for key in keys]])


def _with_the_same_keys(
    name: str, records: Iterator[tuple[int, dict[str, Any]]], sought: Sought
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield the objects, but stop at one that adds or lacks a key, since keys decide the roles."""
    named, first = sought.named(), None

    @cache
    def wanted(keys: tuple[str, ...]) -> frozenset[str]:
        return frozenset(keys[position] for position in sought.known(keys))

    for row, record in records:
        keys = wanted(tuple(record))
        first = first or (row, keys)
        odd = _unsettled(keys, first[1], named) if keys != first[1] else []
        if odd := [key for key in odd if not sought.is_spare(key)]:
            raise InputError(
                f"{name}, row {row}: only one of this row and row {first[0]} has the key "
                f"{min(odd)!r}. {NO_VOTE} Give it to every row or to none, with null for empty, "
                f"or name it with --column ROLE={min(odd)}."
            )
        yield row, {key: value for key, value in record.items() if key in keys}


def _unsettled(keys: frozenset[str], first: frozenset[str], named: set[str]) -> list[str]:
    """List the keys that only one object has. A `named` key may differ, if it is spelt one way."""
    spellings = [plain(key) for key in keys | first]
    return [key for key in keys ^ first if key not in named or spellings.count(plain(key)) > 1]


def _records(name: str, text: bytes) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each object with its line number, or with its place in the list."""
    numbered: Iterator[tuple[int, Any]]
    if text.lstrip().startswith(b"["):
        numbered = enumerate(_parsed(name, text, 1), 1)
    elif _OBJECT_OF_LINES.match(text):
        numbered = enumerate(_objects(name, text), 1)
    else:
        lines = enumerate(io.BytesIO(text), 1)
        numbered = ((row, _parsed(name, line.rstrip(), row)) for row, line in lines if line.strip())
    listed = 0
    for row, record in numbered:
        # A record store sends its xAPI statements in pages, and those are numbered as a list is.
        is_page = isinstance(record, dict) and isinstance(record.get("statements"), list)
        for each in record["statements"] if is_page else [record]:
            place, listed = listed + 1 if is_page else row, listed + 1
            if isinstance(each, list) and each and isinstance(each[0], dict):
                raise InputError(
                    f"{name} is a list of lists, as in Moodle's JSON download, which garbles the "
                    "questions' headings. Download the report as CSV or Excel."
                )
            if not isinstance(each, dict):
                raise InputError(f"{name}, row {place}: this value is not an object. {_FIX}")
            yield place, each


def _objects(name: str, text: bytes) -> list[Any]:
    """Parse objects that each run over several lines, and begin at the start of one."""
    objects, row = [], 1
    for part in re.split(rb"(?<=\n\})\s*(?=\{)", text):
        objects.append(_parsed(name, part, row))
        row += part.count(b"\n") + 1
    return objects


def _parsed(name: str, text: bytes, first_row: int) -> Any:
    try:
        return json.loads(text.decode())
    except json.JSONDecodeError as error:
        raise InputError(
            f"{name}, row {first_row + error.lineno - 1}: this is not JSON ({error.msg}). {_FIX}"
        ) from None
    except (ValueError, RecursionError):
        raise InputError(
            f"{name}, from row {first_row}: a number is too long, or lists nest too deeply. {_FIX}"
        ) from None
