"""Tables with a row for each attempt at a quiz, and a column for each question."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ebbtrace import limits
from ebbtrace.arrays import Flags, Floats
from ebbtrace.errors import InputError
from ebbtrace.logs.export import Export
from ebbtrace.logs.formats.column import Column
from ebbtrace.logs.formats.header import Sought
from ebbtrace.logs.formats.roles import plain
from ebbtrace.logs.formats.table import Table
from ebbtrace.logs.scores import read_points

NUMBER = r"\d+(?:[.,]\d+)?"
FIRST_NAME = "(first|given|fore)name|vorname|prénom"
SURNAME = "(last|family|sur)name|nachname|apellidos?|nom"
_ADDED = {"item": "(question)", "correct": "(score)", "quiz": "(quiz)"}


class Question(NamedTuple):
    name: str
    scores: Floats
    """Each attempt's score from 0 to 1, or NaN where it has no answer."""


def number(text: str) -> float:
    return float(text.replace(",", "."))


def matching(headings: Sequence[str], *patterns: str) -> str | None:
    """Give the first heading that fits the earliest of `patterns`, once it is made plain."""
    fitting = (h for pattern in patterns for h in headings if re.fullmatch(pattern, plain(h)))
    return next(fitting, None)


def marks(column: Column, maximum: float, is_mark: Flags) -> Floats:
    """Read a system's own marks, which a penalty or a bonus can take outside their range."""
    scores, kept = np.full(len(column.codes), np.nan), is_mark & (maximum > 0)
    scores[kept] = read_points(column.select(kept), maximum).clip(0, 1)
    return scores


def with_full_name(table: Table, first: str, last: str) -> tuple[Table, str]:
    heading = f"{first}+{last}"
    names = table.column(first).by_row() + " " + table.column(last).by_row()
    return table.with_column(heading, names.str.strip()), heading


def with_name(table: Table, pattern: str) -> tuple[Table, str | None]:
    """Find the column of learners' names, which fits `pattern` or is made of two."""
    last = matching(table.headings, SURNAME)
    first = matching(table.headings, FIRST_NAME, "name|nombre")
    if first and last:
        return with_full_name(table, first, last)
    return table, matching(table.headings, pattern, "nom")


def lengthened(
    system: str,
    table: Table,
    sought: Sought,
    roles: Mapping[str, str | None],
    questions: Sequence[Question],
    *,
    left_out: Mapping[str, Flags] | None = None,
    attempt: "pd.Series[str] | str | None" = "",
    quiz: str | None = None,
) -> Export:
    """Give each question of each attempt a row. `attempt` tells apart two that end together.

    With None, nothing tells one quiz from another but its name.
    Items are named after the `quiz`, which is the file's name unless it is given.
    """
    usual = {role: heading for role, heading in roles.items() if heading}
    if "learner" not in usual and not sought.chosen.get("learner"):
        raise InputError(
            f"{table.name} is a {system} export with no name or email column, so it does not say "
            "who answered. Collect email addresses, or name the column with --column learner=NAME."
        )
    attempts, count = len(table.rows), len(questions)
    limits.check_shape(table.name, rows=attempts * count)
    row, place = np.divmod(np.arange(attempts * count), max(count, 1))
    kept = {*map(plain, (*usual.values(), *sought.named())), "date"}
    places = [at for at, heading in enumerate(table.headings) if heading and plain(heading) in kept]
    cells = [table.cells[at].iloc[row].reset_index(drop=True) for at in places]

    names = pd.Series(_told_apart(questions), dtype="str").take(place).reset_index(drop=True)
    scores = np.array([question.scores for question in questions]).T.ravel()
    prefix = (f"{table.title}: " if quiz is None else quiz).replace("|", "/")
    items = prefix + names
    if "concept" in usual:
        topics = table.column(usual["concept"]).by_row().take(row).reset_index(drop=True)
        items = prefix + topics + " " + names
    title = table.title.replace("|", "/").replace("~~", "~")
    cells += [items, pd.Series(scores), pd.Series(title, names.index)]
    headings = [*(table.headings[at] for at in places), *_ADDED.values()]
    if isinstance(attempt, pd.Series):
        attempt = attempt.take(row).reset_index(drop=True)
    return Export(
        replace(table, headings=headings, cells=dict(enumerate(cells)), rows=table.rows[row]),
        _ADDED | usual,
        {reason: rows[row] for reason, rows in (left_out or {}).items()},
        has_global_ids=False,
        system=system,
        question=names,
        identity=items if attempt is None else names + "\n" + attempt,
    )


def _told_apart(questions: Sequence[Question]) -> list[str]:
    """Number the questions that share their wording. A bar would make a list of a name."""
    seen, names = Counter[str](), []
    for question in questions:
        name = " ".join(question.name.replace("|", "/").split())
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names
