"""A teacher's own table: a row for each learner, and a column for each question."""

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from ebbtrace.arrays import Flags
from ebbtrace.errors import InputError
from ebbtrace.logs.formats.column import Column
from ebbtrace.logs.formats.header import NO_VOTE
from ebbtrace.logs.formats.roles import best_matches, has_role
from ebbtrace.logs.systems.layout import NUMBER, Attempts, Layout, Marks, matching, number
from ebbtrace.logs.systems.people import FIRST_NAME, SURNAME, refuse_shared_ids
from ebbtrace.logs.systems.totals import LABEL, leave_out_totals
from ebbtrace.names import narrow

_UNIT = r"(?:pts?|points?|marks?)\.?"
_QUESTIONS = [
    re.compile(form, re.IGNORECASE)
    for form in (
        rf"(?P<name>.*[^\W\d].*?)(?<!\d)\s*/ ?(?P<maximum>{NUMBER})",
        rf"(?P<name>.*[^\W\d].*?)\s+/ ?(?P<maximum>{NUMBER})",
        rf"(?P<name>.+?)\s*[(\[] ?(?:out of|max\.?|/):? ?(?P<maximum>{NUMBER}) ?[)\]]",
        rf"(?P<name>.+?)\s*[(\[](?P<maximum>{NUMBER}) ?{_UNIT}[)\]]",
        rf"(?P<name>.+?),? out of (?P<maximum>{NUMBER})",
        rf"(?P<name>{LABEL})(?: ?[/(\[] ?(?P<maximum>{NUMBER})[)\]]?)?",
        rf"(?P<name>{LABEL}[:.)]? .*)(?P<maximum>)",
    )
]
_ASSIGNMENT = re.compile(r".+ \(\d+\)")  # Its maximum is in a row below.
_MAXIMA = (
    r"(?i)points possible|max(imum|\.)? (points|marks?|score)|maximum|out of"
    r"|full marks|marks available"
)
_IDS = "(student|pupil|learner|user)(id|number|no)|id|(student|pupil)?email(address)?|username"
_NAMES = "(student|pupil|learner|full)?name|student|pupil|learner"
_OWN_ROLES = ("class", "school", "time", "concept", "quiz")


def fits(headings: Sequence[str]) -> bool:
    has_learner = matching(headings, _IDS, _NAMES, SURNAME)
    return bool(has_learner and (questions(headings) or any(map(_ASSIGNMENT.fullmatch, headings))))


def questions(headings: Sequence[str]) -> dict[int, Marks]:
    found = {place: marks for place, marks in enumerate(map(_parsed, headings)) if marks}
    numbers = {at: heading.removesuffix(".0") for at, heading in enumerate(headings)}
    numbers = {at: text for at, text in numbers.items() if text.isdigit()}
    if list(numbers.values()) == [str(n) for n in range(1, max(len(numbers), 2) + 1)]:
        found |= {place: Marks(f"Q{text}") for place, text in numbers.items()}
    # With nothing to say what each row is about, a column of marks is the whole quiz's.
    lone = matching(headings, "marks?|score|points")
    others = (heading for heading in headings if heading and heading != lone)
    if lone and all(matching([h], _IDS, _NAMES, FIRST_NAME, SURNAME, "class|date") for h in others):
        found = {headings.index(lone): Marks(lone)}
    return dict(sorted(found.items()))


@lru_cache(4096)
def _parsed(heading: str) -> Marks | None:
    """Give a question's name and any maximum, or None if this heading is no question's."""
    text = " ".join(narrow(heading[:300]).split())
    found = next(filter(None, (form.fullmatch(text) for form in _QUESTIONS)), None)
    return found and Marks(found["name"], number(found["maximum"]) if found["maximum"] else None)


def take_row_of_maxima(attempts: Attempts, is_maxima: Flags) -> None:
    """Give each question the maximum under it. In a typed table, a maximum makes a question."""
    attempts.is_layout |= is_maxima
    roles = {part for heading in attempts.roles.values() for part in heading.split("+")}
    for place, heading in enumerate(attempts.table.headings if is_maxima.any() else ()):
        marks = attempts.marks.get(place)
        if marks or (attempts.layout.is_typed and heading and heading not in roles):
            column = attempts.table.column_at(place).select(is_maxima).mapped(narrow)
            stated = column.texts.numbers()[column.codes]
            if len(given := stated[stated >= 0]):
                column.refuse_rows(
                    (stated >= 0) & (stated != given[0]),
                    "is another maximum than above. Keep each table in a file of its own.",
                )
                attempts.marks[place] = Marks(marks.name if marks else heading, float(given[0]))
    attempts.marks = dict(sorted(attempts.marks.items()))


def _prepare(attempts: Attempts) -> None:
    table, chosen = attempts.table, attempts.sought.chosen
    free = [heading for at, heading in enumerate(table.headings) if at not in attempts.marks]
    for role in _OWN_ROLES:
        if role not in chosen and (found := best_matches(role, free)):
            attempts.roles[role] = found[0]
    # The same quiz in another of her files is another sitting, unless the times say otherwise.
    attempts.keys = [table.column_at(0).filled(table.title * ("time" not in attempts.roles))]
    named = set(attempts.roles.values())
    attempts.marks = {at: m for at, m in attempts.marks.items() if table.headings[at] not in named}
    attempts.known |= {h for h in free if has_role(h) and not best_matches("correct", [h])}

    is_maxima = attempts.labelled(_MAXIMA)
    if attempts.sought.private:
        table.column_at(0).refuse_rows(
            is_maxima, f"gives every row's maximum. {NO_VOTE} Head each question like Q1 /4."
        )
    take_row_of_maxima(attempts, is_maxima)
    if not attempts.marks:
        raise InputError(f"{table.name} has no column for a question. Head each one like Q1 /4.")


def _finish(attempts: Attempts) -> None:
    roles, table = attempts.roles, attempts.table
    if "name" in roles and "learner" not in attempts.sought.chosen:
        if roles["learner"] != roles["name"]:
            refuse_shared_ids(table.column(roles["learner"]), table.column(roles["name"]))
        elif "time" not in roles:
            _refuse_namesakes(attempts)
    leave_out_totals(attempts)


def _refuse_namesakes(attempts: Attempts) -> None:
    """Stop at a name on two rows of one class, which may be two learners or a second attempt."""
    headings = filter(None, map(attempts.roles.get, ("name", *_OWN_ROLES)))
    names, *groups = map(attempts.table.column, headings)
    _, own, uses = np.unique(Column.keys([names, *groups]), return_inverse=True, return_counts=True)
    names.refuse_rows(
        (uses[own] > 1) & ~names.is_empty() & attempts.in_play(),
        "is on two rows. If they are two people, write them differently. "
        f'If it is one who tried twice, pass --column "learner={names.heading}".',
    )


LAYOUT = Layout(
    "gradebook",
    questions,
    ids=(_IDS,),
    roles={"name": _NAMES, "class": "section"},
    words={r"(?i)abs(ent)?|ex(cused|empt)?|--+|–|—": "a learner who was absent or excused"},
    is_typed=True,
    prepare=_prepare,
    finish=_finish,
)
