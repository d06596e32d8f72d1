"""A Google Forms quiz's responses, as the form itself downloads them."""

import re
from collections.abc import Sequence

import numpy as np

from ebbtrace.errors import InputError
from ebbtrace.logs.export import Export
from ebbtrace.logs.formats.header import Sought
from ebbtrace.logs.formats.table import Table
from ebbtrace.logs.scores import read_fractions
from ebbtrace.logs.systems import wide
from ebbtrace.logs.systems.wide import NUMBER, Question, matching

_BRACKET = re.compile(r"(?P<question>.*) \[(?P<word>[^\[\]]+)\](\.\d+)?", re.DOTALL)
_EMAILS = "username|nutzername|nombredeusuario|nomdutilisateur|(your|school)?email(address)?"
_NAMES = "(whatis|whats)?(your|student|pupil)?(full|firstandlast)?name|student|pupil|nombre"


def fits(headings: Sequence[str]) -> bool:
    return bool(_places(headings)) or (list(headings[:1]) == ["Timestamp"] and _has_total(headings))


def _has_total(headings: Sequence[str]) -> bool:
    return "Score" in headings[1:3] and not matching(headings, "item|question|problem")


def _places(headings: Sequence[str]) -> dict[int, str]:
    """Find the columns of scores. In any language, each lies between its answers and feedback."""
    stems = [found and found["question"].strip() for found in map(_BRACKET.fullmatch, headings)]
    return {
        place: stem
        for place, stem in enumerate(stems)
        if stem
        and place
        and (
            "[Score]" in headings[place][len(stem) :]
            or (headings[place - 1] == stem and stems[place + 1 : place + 2] == [stem])
        )
    }


def read(table: Table, sought: Sought) -> Export:
    if not _places(table.headings):
        raise InputError(
            f"{table.name} looks like a form's linked Sheet, which has only each learner's total. "
            "In the form, open Responses and choose Download responses."
        )
    questions = []
    for place, wording in _places(table.headings).items():
        column = table.column_at(place)
        # Dashes stand for a mark that is still to come, and a maximum of 0 for no mark at all.
        is_ungraded = column.matches(rf"(-+ */ *{NUMBER}|.*/ *0([.,]0+)?)?")[column.codes]
        scores = np.full(len(column.codes), np.nan)
        scores[~is_ungraded] = read_fractions(column.select(~is_ungraded)).clip(0, 1)
        questions.append(Question(wording, scores))

    headings = table.headings
    table, name = wide.with_name(table, _NAMES)
    roles = {
        "learner": matching(headings, _EMAILS) or name,
        "name": name,
        "class": matching(headings, "(your)?(class(name|period)?|period)"),
        "time": matching(headings, "timestamp|zeitstempel|marcatemporal|horodateur") or headings[0],
    }
    return wide.lengthened("Google Forms", table, sought, roles, questions)
