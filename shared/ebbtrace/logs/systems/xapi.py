"""xAPI statements. Those that give an answer count, unless another has voided them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ebbtrace.arrays import Flags
from ebbtrace.logs.export import Export
from ebbtrace.logs.formats.column import Column, one_name
from ebbtrace.logs.formats.header import NO_VOTE, Sought
from ebbtrace.logs.formats.statements import ANSWERING, HEADINGS, NO_MAXIMUM
from ebbtrace.logs.formats.table import Table
from ebbtrace.logs.formats.texts import Texts

_USUAL = {"learner": "actor", "name": "actor name", "item": "object", "correct": "result"}
_MINUTE = len("2026-03-04T09:15")


class _Statement(NamedTuple):
    """What a statement says of how activities are named, and of which are parts of others."""

    actor: str
    object: str
    object_name: str
    parent: str
    parent_name: str
    timestamp: str
    is_scored: bool


def fits(headings: Sequence[str]) -> bool:
    return list(headings) == HEADINGS


def read(table: Table, sought: Sought) -> Export:
    columns = {heading: table.column(heading) for heading in HEADINGS}
    actors, homes, verbs = (columns[h].by_row().tolist() for h in ("actor", "actor home", "verb"))
    is_answer = columns["verb"].by_row().among(ANSWERING)
    if "learner" not in sought.chosen:
        first: dict[str, str] = {}
        accounts = zip(actors, homes, is_answer, strict=True)
        columns["actor"].refuse_rows(
            np.array([a and h != "" and first.setdefault(who, h) != h for who, h, a in accounts]),
            "is an account on two sites. If they are two people, pass "
            '--column "learner=actor home+actor". If they are one, pass --column learner=actor.',
        )
    is_unbounded = columns["result"].says(NO_MAXIMUM)
    is_scored = is_answer & ~is_unbounded & ~columns["result"].is_empty()
    texts = (columns[name.replace("_", " ")].by_row().tolist() for name in _Statement._fields[:-1])
    own = list(map(_Statement, *texts, is_scored))
    known = [*own, *map(_Statement._make, sought.statements)]

    quiz = _quizzes(own, known, table.title, by_actor=sought.private)
    if sought.private and "concept" not in sought.chosen:
        columns["parent"].refuse_rows(
            is_answer & ~quiz.equal(_quizzes(own, known, table.title, by_actor=False)),
            f"has its name only in other statements. {NO_VOTE} Pass --concepts.",
        )
    identity = columns["statement"].by_row()
    identity = identity.masked(identity.equal(""), columns["object"].by_row())
    voids = ((s.actor, s.object) for s, verb in zip(own, verbs, strict=True) if verb == "voided")
    return Export(
        table.with_column("(quiz)", quiz),
        _USUAL | {"quiz": "(quiz)", "time": "timestamp"},
        {
            "a verb other than answered": ~is_answer,
            "a raw score and no max": is_unbounded,
            "the total of other answers": _is_whole(own, known),
        },
        system="xAPI",
        identity=Column.of(table.name, "", identity, table.rows),
        voids=frozenset(voids),
        statements=own,
    )


def _is_whole(own: list[_Statement], known: list[_Statement]) -> Flags:
    """Mark the statements on an activity whose parts the learner had answered by then."""
    begun: dict[tuple[str, str], str] = {}
    for part in known:
        if part.is_scored and part.parent != part.object:
            key, time = (part.actor, part.parent), part.timestamp[:_MINUTE]
            begun[key] = min(begun.get(key, time), time)
    times = (begun.get((each.actor, each.object)) for each in own)
    return np.array([t is not None and t <= s.timestamp for s, t in zip(own, times, strict=True)])


def _quizzes(own: list[_Statement], known: list[_Statement], title: str, by_actor: bool) -> Texts:
    """Name each statement's quiz. It need not repeat a name that another statement gives."""
    names: dict[tuple[str, str], str] = {}
    # An activity without a name of its own goes by that of the one that it is part of.
    for activity, named in (("parent",) * 2, ("object",) * 2, ("object", "parent")):
        for each in known:
            if name := getattr(each, f"{named}_name"):
                names.setdefault((each.actor * by_actor, getattr(each, activity)), name)
    found = (s.parent_name or names.get((s.actor * by_actor, s.parent or s.object)) for s in own)
    return Texts.of(
        [one_name(name or s.parent or title) for s, name in zip(own, found, strict=True)]
    )
