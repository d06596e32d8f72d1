"""xAPI statements. Those that give an answer count, unless another has voided them."""

from collections.abc import Sequence

import numpy as np

from ebbtrace.logs.export import Export
from ebbtrace.logs.formats.column import Column, one_name
from ebbtrace.logs.formats.header import NO_VOTE, Sought
from ebbtrace.logs.formats.statements import ANSWERING, HEADINGS, NO_MAXIMUM
from ebbtrace.logs.formats.table import Table
from ebbtrace.logs.formats.texts import Texts

_USUAL = {"learner": "actor", "name": "actor name", "item": "object", "correct": "result"}
_Rows = dict[str, list[str]]


def fits(headings: Sequence[str]) -> bool:
    return list(headings) == HEADINGS


def read(table: Table, sought: Sought) -> Export:
    columns = {heading: table.column(heading) for heading in HEADINGS}
    rows = {heading: column.by_row().tolist() for heading, column in columns.items()}
    is_answer = columns["verb"].by_row().among(ANSWERING)
    if "learner" not in sought.chosen:
        homes: dict[str, str] = {}
        accounts = zip(rows["actor"], rows["actor home"], is_answer, strict=True)
        columns["actor"].refuse_rows(
            np.array([a and h != "" and homes.setdefault(who, h) != h for who, h, a in accounts]),
            "is an account on two sites. If they are two people, pass "
            '--column "learner=actor home+actor". If they are one, pass --column learner=actor.',
        )
    quiz = _quizzes(rows, [""] * len(is_answer), table.title)
    if sought.private and "concept" not in sought.chosen:
        columns["parent"].refuse_rows(
            is_answer & ~quiz.equal(_quizzes(rows, rows["actor"], table.title)),
            f"has its name only in other statements. {NO_VOTE} Pass --concepts.",
        )
    is_unbounded = columns["result"].says(NO_MAXIMUM)
    is_scored = is_answer & ~is_unbounded & ~columns["result"].is_empty()
    parts = zip(rows["actor"], rows["parent"], rows["object"], is_scored, strict=True)
    wholes = {(who, parent) for who, parent, own, counts in parts if counts and parent != own}
    pairs = list(zip(rows["actor"], rows["object"], strict=True))
    statement = columns["statement"]
    identity = statement.by_row().masked(statement.is_empty(), columns["object"].by_row())
    return Export(
        table.with_column("(quiz)", quiz),
        _USUAL | {"quiz": "(quiz)", "time": "timestamp"},
        {
            "a verb other than answered": ~is_answer,
            "a raw score and no max": is_unbounded,
            "the total of other answers": np.array([pair in wholes for pair in pairs]),
        },
        system="xAPI",
        identity=Column.of(table.name, "", identity, table.rows),
        voids=frozenset(p for p, verb in zip(pairs, rows["verb"], strict=True) if verb == "voided"),
    )


def _quizzes(rows: _Rows, scopes: list[str], title: str) -> Texts:
    """Name each statement's quiz. It need not repeat a name that another in its scope gives."""
    names: dict[tuple[str, str], str] = {}
    # An activity without a name of its own goes by that of the one that it is part of.
    for activity, name in (("parent",) * 2, ("object",) * 2, ("object", "parent")):
        for scope, id_, text in zip(scopes, rows[activity], rows[f"{name} name"], strict=True):
            if text:
                names.setdefault((scope, id_), text)
    found = zip(scopes, *(rows[h] for h in ("parent", "parent name", "object")), strict=True)
    return Texts.of(
        [
            one_name(name or names.get((scope, parent or own)) or parent or title)
            for scope, parent, name, own in found
        ]
    )
