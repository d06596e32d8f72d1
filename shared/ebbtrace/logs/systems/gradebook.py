"""A teacher's own table: a row for each learner, and a column for each question."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ebbtrace.arrays import Flags, Floats
from ebbtrace.errors import InputError
from ebbtrace.logs.export import Export
from ebbtrace.logs.formats.column import Column
from ebbtrace.logs.formats.header import NO_VOTE, Sought
from ebbtrace.logs.formats.roles import ANY_HEADING, best_matches, plain
from ebbtrace.logs.formats.table import Table
from ebbtrace.logs.scores import read_scores
from ebbtrace.logs.systems import wide
from ebbtrace.logs.systems.wide import NUMBER, Question, matching

_LABEL = r"(?:q|qn|question|item|task|problem)[ ._#-]*\d+[a-z]{0,3}"
_UNIT = r"(?:pts?|points?|marks?)\.?"
_QUESTIONS = [
    re.compile(form, re.IGNORECASE)
    for form in (
        rf"(?P<name>.*[^\W\d].*?)(?<!\d)\s*/ ?(?P<maximum>{NUMBER})",
        rf"(?P<name>.*[^\W\d].*?)\s+/ ?(?P<maximum>{NUMBER})",
        rf"(?P<name>.+?)\s*[(\[] ?(?:out of|max\.?|/):? ?(?P<maximum>{NUMBER}) ?[)\]]",
        rf"(?P<name>.+?)\s*[(\[](?P<maximum>{NUMBER}) ?{_UNIT}[)\]]",
        rf"(?P<name>{_LABEL})(?: ?[/(\[] ?(?P<maximum>{NUMBER})[)\]]?)?",
        rf"(?P<name>{_LABEL}[:.)]? .*)(?P<maximum>)",
    )
]
_ASSIGNMENT = re.compile(r".+ \(\d+\)")  # Canvas's gradebook gives each one's id.
_SUM = re.compile(r"(?i)\b(totals?|sum|average|mean|overall|grade|score|percent(age)?)\b")
_SUMMARY = r"(?i)((class|group|overall) )?(average|mean|median|totals?)"
_MAXIMA = r"(?i)points possible|max(imum|\.)? (points|marks?|score)|maximum|out of|full marks"
_NO_ANSWER = r"(?i)abs(ent)?|ex(cused|empt)?|--+|–|—"
_IDS = "(student|pupil|learner|user)(id|number|no)|id|(student|pupil)?email(address)?|username"
_OWN_ROLES = ("class", "school", "time", "concept")
_NAMES = "(student|pupil|learner|full)?name|student|pupil|learner"


def fits(headings: Sequence[str]) -> bool:
    has_learner = matching(headings, _IDS, _NAMES, "lastname|surname")
    return bool(has_learner) and any(_parsed(h) or _ASSIGNMENT.fullmatch(h) for h in headings)


def has_questions(headings: Sequence[str]) -> bool:
    return any(map(_parsed, headings))


def _parsed(heading: str) -> tuple[str, float | None] | None:
    """Give a question's name and any maximum, or None if this heading is no question's."""
    found = next(filter(None, (form.fullmatch(heading[:300]) for form in _QUESTIONS)), None)
    if not found or (_SUM.search(found["name"]) and not re.match(f"(?i){_LABEL}", heading)):
        return None
    return found["name"], wide.number(found["maximum"]) if found["maximum"] else None


def read(table: Table, sought: Sought, out_of: float | None) -> Export:
    headings = table.headings
    name = matching(headings, _NAMES)
    first, last = matching(headings, "firstname"), matching(headings, "lastname|surname")
    if first and last:
        table, name = wide.with_full_name(table, first, last)
    roles = {role: next(iter(best_matches(role, headings)), None) for role in _OWN_ROLES}
    roles |= {"learner": matching(headings, _IDS) or name, "name": name}
    roles["class"] = roles["class"] or matching(headings, "section")

    # Rows of averages and maxima are labelled in the first column, or where the names are.
    labels = [table.column(heading) for heading in (headings[0], name) if heading is not None]
    is_maxima, is_summary = (
        np.any([label.matches(pattern)[label.codes] for label in labels], axis=0)
        for pattern in (_MAXIMA, _SUMMARY)
    )
    if sought.private:
        labels[0].refuse_rows(
            is_maxima, f"gives every row's maximum. {NO_VOTE} Head each question like Q1 /4."
        )
    questions, unread = [], []
    for place, heading in enumerate(headings):
        if heading in (*roles.values(), *sought.named()) or not heading:
            continue
        column = table.column_at(place)
        stated = _maximum(column, is_maxima)
        found = _parsed(heading) or (stated and not _SUM.search(heading) and (heading, stated))
        if found:
            maximum = stated or found[1] or out_of
            questions.append(Question(found[0], _scores(column, maximum, is_maxima | is_summary)))
        elif not ANY_HEADING.fullmatch(plain(heading)) and heading not in (first, last):
            unread.append(repr(heading[:40]))
    if not questions:
        raise InputError(f"{table.name} has no column for a question. Head each one like Q1 /4.")
    if not (roles["time"] or sought.chosen.get("learner")) and roles["learner"] == name:
        _refuse_namesakes(table, name, roles["class"] or roles["school"], is_summary)
    # Two quizzes of one day have the same headings, so only equal marks show a copy.
    attempt = pd.Series(map(str, np.array([q.scores for q in questions]).T.tolist()), dtype="str")
    left_out = {"no learner": is_maxima | is_summary}
    export = wide.lengthened(
        "gradebook", table, sought, roles, questions, left_out=left_out, attempt=attempt
    )
    note = f"These columns are not read as questions: {', '.join(unread[:20])}."
    return replace(export, notes=(*export.notes, *[note] * bool(unread)))


def _maximum(column: Column, is_maxima: Flags) -> float | None:
    texts = column.select(is_maxima).texts.tolist()
    return next((wide.number(text) for text in texts if re.fullmatch(NUMBER, text)), None)


def _scores(column: Column, maximum: float | None, is_layout: Flags) -> Floats:
    is_mark = ~(column.has_no_value() | column.matches(_NO_ANSWER)[column.codes] | is_layout)
    scores = np.full(len(is_mark), np.nan)
    fix = "Give its maximum in its heading, as in Q1 /4, or give every question's with --out-of."
    scores[is_mark] = read_scores(column.select(is_mark), maximum or 1, private=False, fix=fix)
    return scores


def _refuse_namesakes(table: Table, name: str | None, group: str | None, is_summary: Flags) -> None:
    """Stop at a name on two rows of one class, which may be two learners or a second attempt."""
    if name is None:
        return
    names = table.column(name)
    groups = table.column(group).codes if group else np.zeros_like(names.codes)
    rows = list(zip(names.codes.tolist(), groups.tolist(), strict=True))
    uses = Counter(rows)
    is_twice = np.array([uses[row] > 1 for row in rows], dtype=bool)
    names.refuse_rows(
        is_twice & ~names.is_empty() & ~is_summary & ~names.repeats_heading(),
        "is on two rows. If they are two people, write them differently. "
        f'If it is one who tried twice, pass --column "learner={name}".',
    )
