"""xAPI statements, flattened to a row each. `logs.systems.xapi` says which rows count."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ebbtrace.errors import InputError
from ebbtrace.logs.formats.header import Sheet

HEADINGS = [
    *("statement", "verb", "actor", "actor home", "actor name", "object"),
    *("object name", "result", "timestamp", "parent", "parent name"),
]
ANSWERING = ("answered", "responded", "evaluated")
"""These verbs give an answer. The second is SCORM's, and the third Open edX's."""
NO_MAXIMUM = "no max"


def is_statement(record: Mapping[str, Any]) -> bool:
    return isinstance(record.get("actor"), dict) and isinstance(record.get("verb"), dict)


def read_statements(name: str, records: Iterable[tuple[int, dict[str, Any]]]) -> Sheet:
    rows = {}
    for row, record in records:
        try:
            rows[row] = _flat(record)
        except (AttributeError, KeyError, TypeError, ValueError, ZeroDivisionError):
            raise InputError(
                f"{name}, row {row}: this is not a sound xAPI statement. It needs an actor, "
                "a verb and an object, and its scores must be numbers."
            ) from None
    columns = (pd.Series(cells, dtype=object) for cells in zip(*rows.values(), strict=True))
    return Sheet(HEADINGS, dict(enumerate(columns)), np.array(list(rows)))


def _flat(statement: Mapping[str, Any]) -> list[object]:
    actor, verb = statement["actor"], statement["verb"]["id"].rstrip("/").rsplit("/", 1)[-1]
    account = actor.get("account") or {}
    who = actor.get("mbox", "").removeprefix("mailto:") or account.get("name")
    who = who or actor.get("mbox_sha1sum") or actor.get("openid")
    parent = _parent((statement.get("context") or {}).get("contextActivities") or {})
    return [
        statement.get("id"),
        verb,
        None if actor.get("objectType") == "Group" else who,
        account.get("homePage"),
        actor.get("name"),
        statement["object"].get("id"),
        _name(statement["object"]),
        _score(statement.get("result") or {}) if verb in ANSWERING else None,
        statement.get("timestamp") or statement.get("stored"),
        parent.get("id"),
        _name(parent),
    ]


def _parent(activities: Mapping[str, Any]) -> Mapping[str, Any]:
    """Find the quiz. Moodle lists the attempt before it, and once listed it as a grouping."""
    parents, groupings = (
        found if isinstance(found := activities.get(kind) or [], list) else [found]
        for kind in ("parent", "grouping")
    )
    quizzes = [each for each in parents + groupings if _kind(each) == "assessment"]
    return [*quizzes, *(each for each in parents if _kind(each) != "attempt"), {}][0]


def _kind(activity: Mapping[str, Any]) -> str:
    return str((activity.get("definition") or {}).get("type")).rstrip("/").rsplit("/", 1)[-1]


def _name(activity: Mapping[str, Any]) -> object:
    names = (activity.get("definition") or {}).get("name") or {}
    return names.get(min(names, key=lambda tag: (not tag.startswith("en"), tag), default=None))


def _score(result: Mapping[str, Any]) -> float | str | None:
    score = {key: value for key, value in (result.get("score") or {}).items() if value is not None}
    if "scaled" in score:
        # The standard lets a penalty take it down to −1.
        return max(float(score["scaled"]), 0)
    low = float(score.get("min", 0))
    if "raw" in score and float(score.get("max", low)) != low:
        return (float(score["raw"]) - low) / (float(score["max"]) - low)
    if isinstance(result.get("success"), bool):
        return float(result["success"])
    return NO_MAXIMUM if "raw" in score and "max" not in score else None
