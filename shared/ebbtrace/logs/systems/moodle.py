"""A Moodle quiz's Grades report, with marks for each question."""

import re
from collections.abc import Sequence

import pandas as pd

from ebbtrace.errors import InputError
from ebbtrace.logs.export import Export
from ebbtrace.logs.formats.header import Sought
from ebbtrace.logs.formats.table import Table
from ebbtrace.logs.systems import wide
from ebbtrace.logs.systems.wide import NUMBER, Question, matching

# The words differ by language, as in `F 1 /2,00`, but the shape does not.
_QUESTION = re.compile(rf"(?P<name>[^\W\d]+\.? ?\d+\w?) */ *(?P<maximum>{NUMBER})")
_GRADE = re.compile(rf"[^\W\d]+/{NUMBER}")
_STARTED = "started(on)?|begonnen(am)?|comenzado(el)?|commencé(le)?|iniciadoem"
_COMPLETED = "completed|beendet|finalizado|terminé|completo"
_IDS = (".*(mail|correo|courriel).*", "username|anmeldename|nombredeusuario", "idnumber")


def fits(headings: Sequence[str]) -> bool:
    return any(map(_GRADE.fullmatch, headings)) and bool(
        matching(headings, _STARTED) or (any(map(_QUESTION.fullmatch, headings)) and headings[7:])
    )


def read(table: Table, sought: Sought) -> Export:
    headings, questions = table.headings, []
    for place, heading in enumerate(headings):
        if found := _QUESTION.fullmatch(heading):
            # A cell with no number is a dash, or says that the question requires grading.
            column = table.column_at(place)
            is_mark = column.matches(r".*\d.*")[column.codes]
            scores = wide.marks(column, wide.number(found["maximum"]), is_mark)
            questions.append(Question(found["name"], scores))
    if not questions:
        raise InputError(
            f"{table.name} is a Moodle report without marks for each question. "
            "Download the quiz's Grades report, with 'Marks for each question' set to Yes."
        )
    # The surname and the first name come first in every language.
    table, name = wide.with_full_name(table, first=headings[1], last=headings[0])
    started, completed = (matching(headings, each) for each in (_STARTED, _COMPLETED))
    learner = matching(headings[2:], *_IDS)
    if learner is None and not (completed or sought.chosen.get("learner")):
        raise InputError(
            f"{table.name} is a Moodle report in a language that is not known. "
            "Pass --column learner=NAME and --column time=NAME, or download it in English."
        )
    # The averages at the foot have no time, and an open attempt comes again once it is finished.
    left_out = {"no finished attempt": table.column(completed).has_no_value()} if completed else {}
    if learner and completed and not sought.chosen.get("learner"):
        table.column(learner).refuse_rows(
            table.column(learner).is_empty() & ~table.column(completed).has_no_value(),
            f'does not say who answered. Fill it in, or pass --column "learner={name}".',
        )
    roles = {"learner": learner or name, "name": name, "time": completed}
    attempt = _minutes(table, started) if started else ""
    return wide.lengthened(
        "Moodle", table, sought, roles, questions, left_out=left_out, attempt=attempt
    )


def _minutes(table: Table, heading: str) -> "pd.Series[str]":
    """Give the minute of each time, which survives however a spreadsheet rewrites the rest."""
    return table.column(heading).by_row().str.extract(r":(\d\d)", expand=False).fillna("")
