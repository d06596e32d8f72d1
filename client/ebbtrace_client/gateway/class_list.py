"""The learners' names in one column of a class list."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ebbtrace.errors import InputError
from ebbtrace.logs.formats.header import Sought
from ebbtrace.logs.formats.roles import named_heading, plain
from ebbtrace.logs.formats.table import Table, read_table
from ebbtrace.logs.other_tables import OF_CLASS_LIST, names_people, read_people
from ebbtrace.storage.outputs import as_before_writing


def names_in(path: Path, column: str | None) -> list[str]:
    if column is None:
        table = read_people(path)
        heading = _only_choice(table)
    else:
        table = read_table(path, Sought(is_export=lambda found: _is_header(found, column)))
        heading = named_heading(table.name, table.headings, column)
    filled = [~table.column_at(place).by_row().equal("") for place in table.cells]
    table = table.select(np.any(filled, axis=0))
    cells = table.column(heading).as_ids().by_row().tolist()
    names = [as_before_writing(cell) for cell in cells]
    for row, name in zip(table.rows, names, strict=True):
        if not name:
            raise InputError(f"Row {row} of {path} has no {heading!r}. Fill it in, or delete it.")
    for name, count in Counter(names).most_common(1):
        if count > 1:
            raise InputError(
                f"{path} has {name!r:.60} {count} times, and two learners cannot share a ticket. "
                "List each learner once, or give --column a column that tells them apart."
            )
    return names


def _is_header(headings: Sequence[str], column: str) -> bool:
    return plain(column) in map(plain, headings) or names_people(headings)


def _only_choice(table: Table) -> str:
    """Nothing is guessed, since a learner who went by two names would have two budgets."""
    ids, names = (
        [heading for heading in table.headings if re.fullmatch(OF_CLASS_LIST[kind], plain(heading))]
        for kind in ("id", "name")
    )
    if len(choices := ids or names) != 1:
        raise InputError(
            f"Say with --column which heading of {table.name} names the learners, and use the "
            f"same one every time. Its first row has: {', '.join(map(repr, table.headings))[:300]}."
        )
    return choices[0]
