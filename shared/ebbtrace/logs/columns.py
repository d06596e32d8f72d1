"""Finding the column for each role of a log."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from ebbtrace.choices import ReadOptions
from ebbtrace.errors import InputError, NoAnswersError
from ebbtrace.logs.export import FILE_NAME, Export
from ebbtrace.logs.formats.column import Column
from ebbtrace.logs.formats.header import DATE, Sought
from ebbtrace.logs.formats.roles import best_matches, find_roles, plain
from ebbtrace.logs.formats.table import Table
from ebbtrace.logs.linking import BY_NAME
from ebbtrace.logs.systems import people, recognition, research
from ebbtrace.logs.times import time_column

SORTED_BY = ("time", "order")

_OPTIONAL = ("item", "time", "order", "intensity", "school", "split", "class", "name", "maximum")
_NAMES = ("learner", "concept", "quiz", "item", "school", "class", "name")
_MAY_BE_TIMES = "(submitted|answered|completed)(at|on)?"
_MAY_BE_NAMES = "(student|pupil|full|display)?name|student|pupil"
_EXTRA = "|".join((*research.HEADINGS, _MAY_BE_TIMES))


def seeking(reading: ReadOptions, private: bool, has_topics: bool) -> Sought:
    chosen = {role: str(name).strip() for role, name in (reading.get("columns") or {}).items()}
    if has_topics and private:
        chosen["concept"] = ""
    if by_name := chosen.get("learner") == BY_NAME:
        del chosen["learner"]
    subject = "concept" if not has_topics else "item" if private else "item|concept"
    sought = Sought(("learner", subject, "correct"), chosen, _EXTRA, private, by_name)
    return replace(
        sought,
        maybe_names=f"{_MAY_BE_NAMES}|{people.FIRST_NAME}|{people.SURNAME}",
        is_export=partial(recognition.is_export, sought=sought),
        is_refused=partial(recognition.is_refused, sought=sought),
    )


def find_columns(
    export: Export, sought: Sought, out_of: float | None, has_topics: bool
) -> dict[str, Column]:
    """Give each role's column. An optional column that is empty counts as absent."""
    table = export.table.with_joins(sought.chosen.values())
    required = ["learner", _subject(export, sought, has_topics), "correct"]
    headings = _headings(table, export, sought, required)
    if not len(table.rows):
        raise NoAnswersError(f"{table.name} has column names but no answers. Add a row for each.")
    if not export.system:
        if "time" not in (*headings, *sought.chosen):
            headings |= _dated(table, set(headings.values()), sought.private)
        if "name" not in (*headings, *sought.chosen):
            # A column that cannot be read as text names nobody.
            with suppress(InputError):
                table = _with_names(table, headings, sought.by_name)
    # A column named `correct` is a share already, whatever the question was worth.
    is_points = re.search("score|point|mark", plain(headings["correct"])) and not out_of
    if "maximum" not in sought.chosen and not is_points:
        headings.pop("maximum", None)

    # A private run keeps a named time or order even if empty, or one cell would decide the sorting.
    needed = {*required, *({"quiz", *(sought.chosen.keys() & SORTED_BY)} if sought.private else ())}
    found = {}
    for role, heading in headings.items():
        column = time_column(table, heading) if role == "time" else table.column(heading)
        column = column.on_one_line() if role in ("item", "name", "quiz") else column
        is_empty = column.is_empty if role in _NAMES else column.has_no_value
        if role in needed or not is_empty().all():
            found[role] = column.as_ids() if role in _NAMES else column
    if "concept" in found:
        found.pop("quiz", None)
    elif "quiz" not in found:
        found["quiz"] = replace(found["learner"].filled(table.title), heading=FILE_NAME)
    return found


def _headings(table: Table, export: Export, sought: Sought, required: list[str]) -> dict[str, str]:
    # Beside a table of topics, the concept only stands in, and so is not worth asking about.
    is_clear = "item" not in required or len(best_matches("concept", table.headings)) == 1
    optional = [
        *["concept"] * (is_clear or "concept" in {*sought.chosen, *export.usual}),
        *_OPTIONAL,
    ]
    optional += ["quiz"] * ("concept" not in required or "quiz" in sought.chosen)
    return find_roles(
        table.name,
        table.headings,
        required=required,
        optional=[role for role in optional if role not in required],
        chosen=sought.chosen,
        usual=export.usual,
        only_usual=bool(export.system),
    )


def _subject(export: Export, sought: Sought, has_topics: bool) -> str:
    """Name the role that must say what each answer is about."""

    def has(role: str) -> bool:
        if role in sought.chosen:
            return bool(sought.chosen[role])
        if export.system:
            return role in export.usual
        usual = export.table.find(export.usual[role]) if role in export.usual else None
        return bool(usual or best_matches(role, export.table.headings))

    roles = ("item", "concept", "quiz") if has_topics else ("concept", "quiz")
    return next(filter(has, roles), roles[0])


def _dated(table: Table, taken: set[str], private: bool) -> dict[str, str]:
    """Take a column such as `submitted` for the time, if it holds dates throughout."""
    free = (heading for heading in table.headings if heading not in taken)
    headings = [heading for heading in free if re.fullmatch(_MAY_BE_TIMES, plain(heading))]
    if len(headings) != 1:
        return {}
    column = table.column(headings[0])
    is_date = column.says(f".*(?:{DATE}).*")
    is_blank = np.all([table.column(heading).is_empty() for heading in taken], axis=0)
    throughout = (is_date | is_blank | column.repeats_heading()).all()
    # A private run stops at the rows without, as one of them must not decide for the rest.
    return {"time": headings[0]} if is_date.any() and (throughout or private) else {}


def _with_names(table: Table, headings: dict[str, str], is_sure: bool) -> Table:
    """Add the learners' names to `headings`, if a column that could name anything is theirs."""
    free = [heading * (heading not in headings.values()) for heading in table.headings]
    named, heading = people.with_name(replace(table, headings=free), _MAY_BE_NAMES)
    if heading is None:
        return table
    names, learners = named.column(heading), table.column(headings["learner"])
    # A few learners change their name, but a question's name would change with every answer.
    pairs = len(pd.unique(Column.keys([learners, names])))
    if is_sure or (pairs <= 1.5 * len(learners.texts) and pairs < 2 * len(names.texts)):
        headings["name"] = heading
    return table.with_column(heading, names)
