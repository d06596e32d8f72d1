"""xAPI statements, flattened to a row each. `logs.systems.xapi` says which rows count."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from ebbtrace.errors import InputError
from ebbtrace.logs.formats.header import Sheet

HEADINGS = [
    *("statement", "verb", "actor", "actor home", "actor name", "object"),
    *("result", "timestamp", "parent", "parent name"),
]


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
                "a verb and an object, and any raw score needs a max above its min."
            ) from None
    return Sheet(HEADINGS, pd.DataFrame.from_dict(rows, orient="index", dtype=object))


def _flat(statement: Mapping[str, Any]) -> list[object]:
    actor, verb = statement["actor"], statement["verb"]["id"].rstrip("/").rsplit("/", 1)[-1]
    account = actor.get("account") or {}
    who = actor.get("mbox", "").removeprefix("mailto:") or account.get("name")
    who = who or actor.get("mbox_sha1sum") or actor.get("openid")
    parents = ((statement.get("context") or {}).get("contextActivities") or {}).get("parent") or {}
    parent = parents[0] if isinstance(parents, list) else parents
    names = (parent.get("definition") or {}).get("name") or {}
    language = min(names, key=lambda tag: (not tag.startswith("en"), tag), default=None)
    return [
        statement.get("id"),
        verb,
        None if actor.get("objectType") == "Group" else who,
        account.get("homePage"),
        actor.get("name"),
        statement["object"].get("id"),
        _score(statement.get("result") or {}) if verb == "answered" else None,
        statement.get("timestamp") or statement.get("stored"),
        parent.get("id"),
        names.get(language),
    ]


def _score(result: Mapping[str, Any]) -> float | None:
    score = {key: value for key, value in (result.get("score") or {}).items() if value is not None}
    if "scaled" in score:
        # The standard lets a penalty take it down to −1.
        return max(float(score["scaled"]), 0)
    low = float(score.get("min", 0))
    if "raw" in score and float(score.get("max", low)) != low:
        return (float(score["raw"]) - low) / (float(score["max"]) - low)
    if isinstance(result.get("success"), bool):
        return float(result["success"])
    if "raw" in score and "max" not in score:
        raise ValueError
    return None
