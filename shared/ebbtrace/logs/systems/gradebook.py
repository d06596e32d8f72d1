"""A teacher's own table: a row for each learner, and a column for each question."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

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
from ebbtrace.names import name_key

_LABEL = r"(?:q|qn|question|item|task|problem)[ ._#-]*\d+(?:\.\d+|\([a-z]+\)|[a-z]{0,3})"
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
_SUM = re.compile(
    r"(?i)total|^((overall|final|current|unposted|test|quiz) ?)*"
    r"(overall|sum|average|mean|grade|score|marks?|points|result|percent(age)?)$"
)
_SUMMARY = r"(?i)((class|group|overall) )?(average|avg\.?|mean|median|totals?|% correct):?"
_MAXIMA = (
    r"(?i)points possible|max(imum|\.)? (points|marks?|score)|maximum|out of"
    r"|full marks|marks available"
)
_NO_ANSWER = r"(?i)abs(ent)?|ex(cused|empt)?|--+|–|—"
_IDS = "(student|pupil|learner|user)(id|number|no)|id|(student|pupil)?email(address)?|username"
_OWN_ROLES = ("class", "school", "time", "concept")
_NAMES = "(student|pupil|learner|full)?name|student|pupil|learner"


def fits(headings: Sequence[str]) -> bool:
    has_learner = matching(headings, _IDS, _NAMES, wide.SURNAME)
    return bool(has_learner) and any(_parsed(h) or _ASSIGNMENT.fullmatch(h) for h in headings)


def has_questions(headings: Sequence[str]) -> bool:
    return any(map(_parsed, headings))


def _parsed(heading: str) -> tuple[str, float | None] | None:
    """Give a question's name and any maximum, or None if this heading is no question's."""
    found = next(filter(None, (form.fullmatch(heading[:300]) for form in _QUESTIONS)), None)
    if not found or _SUM.search(found["name"]):
        return None
    return found["name"], wide.number(found["maximum"]) if found["maximum"] else None


def read(table: Table, sought: Sought, out_of: float | None) -> Export:
    headings = table.headings
    table, name = wide.with_name(table, _NAMES)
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
    questions, unread, maxima = [], [], list[float]()
    for place, heading in enumerate(headings):
        if heading in (*roles.values(), *sought.named()) or not heading:
            continue
        column = table.column_at(place)
        stated = _maximum(column, is_maxima)
        found = _parsed(heading) or (stated and not _SUM.search(heading) and (heading, stated))
        maximum = found and (stated or found[1])
        # Whatever it is called, a column that is worth all those before it is their total.
        is_total = (
            len(maxima) > 1 and maximum == sum(maxima) and not re.match(_LABEL, heading.lower())
        )
        if found and not is_total:
            maxima.append(maximum or np.inf)
            maximum = maximum or out_of
            questions.append(Question(found[0], _scores(column, maximum, is_maxima | is_summary)))
        elif not ANY_HEADING.fullmatch(plain(heading)) and heading not in (name or "").split("+"):
            unread.append(repr(heading[:40]))
    if not questions:
        raise InputError(f"{table.name} has no column for a question. Head each one like Q1 /4.")
    if not (roles["time"] or sought.chosen.get("learner")) and roles["learner"] == name:
        _refuse_namesakes(table, name, [roles[r] for r in _OWN_ROLES], is_summary)
    if name and roles["learner"] != name and not sought.chosen.get("learner"):
        _refuse_shared_ids(table.column(roles["learner"] or name), table.column(name))
    left_out = {"no learner": is_maxima | is_summary}
    export = wide.lengthened(
        "gradebook", table, sought, roles, questions, left_out=left_out, attempt=None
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


def _refuse_shared_ids(ids: Column, names: Column) -> None:
    """Stop at one id with two names, as where register numbers start again in each class."""
    spellings = names.by_row().map(name_key).groupby(ids.codes).transform("nunique")
    ids.refuse_rows(
        (spellings > 1).to_numpy() & ~ids.is_empty(),
        f'has two names. If they are two people, pass --column "learner={names.heading}". '
        f'If they are one, pass --column "learner={ids.heading}".',
    )


def _refuse_namesakes(
    table: Table, name: str | None, groups: Sequence[str | None], is_summary: Flags
) -> None:
    """Stop at a name on two rows of one class, which may be two learners or a second attempt."""
    if name is None:
        return
    names = table.column(name)
    codes = [table.column(heading).codes.tolist() for heading in (name, *groups) if heading]
    rows = list(zip(*codes, strict=True))
    uses = Counter(rows)
    is_twice = np.array([uses[row] > 1 for row in rows], dtype=bool)
    names.refuse_rows(
        is_twice & ~names.is_empty() & ~is_summary & ~names.repeats_heading(),
        "is on two rows. If they are two people, write them differently. "
        f'If it is one who tried twice, pass --column "learner={name}".',
    )
