"""What is particular to a Moodle quiz's Grades report."""

import re
from collections.abc import Sequence

import numpy as np

from ebbtrace.errors import InputError
from ebbtrace.logs.formats.column import Column
from ebbtrace.logs.formats.header import DATE
from ebbtrace.logs.systems.layout import NUMBER, Attempts, Marks, headed, matching

STARTED = (
    "started(on)?|begonnen(am)?|comenzado(el)?|commencé(le)?|iniciad[oa](em)?|iniziato|gestart"
)
COMPLETED = "completed|beendet|finalizado|terminé|completo|terminada|completato|voltooid"
IDS = (
    ".*(mail|correo|courriel).*",
    "username|anmeldename|nombredeusuario",
    "idnumber|(student|user|pupil|learner)?id",
)

# The words differ by language, as in `F 1 /2,00` or `Q:1 /2.00`, but the shape does not.
_QUESTIONS = headed(rf"(?P<name>[^\W\d]+[.:]? ?\d+\w?)\s+/ *(?P<maximum>{NUMBER})")
_UNSPACED = headed(rf"(?P<name>[^\W\d]+[.:]? ?\d+\w?)/(?P<maximum>{NUMBER})")
_GRADE = re.compile(rf"[^\W\d]+(?: [^\W\d]+)?/{NUMBER}")
_LEAST_BEFORE_GRADE = 6


def questions(headings: Sequence[str]) -> dict[int, Marks]:
    """Find the questions. Extra grade items are subtotals, with no space before their slash."""
    grade = _grade(headings)
    if grade is None:
        return {}
    is_known = matching(headings[:grade], STARTED)
    found = _QUESTIONS(headings) or (_UNSPACED(headings) if is_known else {})
    return found if found and (is_known or _LEAST_BEFORE_GRADE <= grade < min(found)) else {}


def _grade(headings: Sequence[str]) -> int | None:
    return next((at for at, heading in enumerate(headings) if _GRADE.fullmatch(heading)), None)


def prepare(attempts: Attempts) -> None:
    table, chosen = attempts.table, attempts.sought.chosen
    at = _grade(table.headings) or 0
    # The state, the start, the end and the duration come before the grade in every language.
    about = [table.column_at(place) for place in range(max(at - 4, 0), at + 1)]
    dated = [column for column in about if column.matches(f".*(?:{DATE}|\\d:\\d\\d).*").any()]
    if not matching(table.headings, STARTED) and "learner" not in chosen:
        _ask_for_columns(attempts, dated)
    attempts.known |= set(table.headings[: at + 1])
    for place, heading in enumerate(table.headings[at + 1 :], at + 1):
        if place not in attempts.marks and re.search(rf"\S/{NUMBER}$", heading):
            attempts.unread[heading] = "a subtotal"

    # Averages have nothing in those columns, and someone who made no attempt has dashes.
    *facts, grade = about
    attempts.is_layout |= np.all([column.has_no_value() for column in facts[-3:]], axis=0)
    is_open = grade.says("[-–]")
    if "time" in attempts.roles:
        is_open = is_open | table.column(attempts.roles["time"]).has_no_value()
    attempts.left_out["no finished attempt"] = is_open

    # Minutes and digits survive however a spreadsheet rewrites the rest.
    minutes = [column.mapped(_minute) for column in dated[:2]]
    spent = [column.mapped(_digits) for column in facts[-2:] if column not in dated]
    attempts.keys = [*minutes[:1], *spent]
    if minutes[1:]:
        # One learner's attempts do not overlap, so only one can span the turn of a minute.
        attempts.is_single = ~minutes[0].by_row().equal(minutes[1].by_row())


def _minute(time: str) -> str:
    return time.partition(":")[2][:2]


def _digits(duration: str) -> str:
    return " ".join(re.findall(r"\d+", duration))


def _ask_for_columns(attempts: Attempts, dated: list[Column]) -> None:
    table = attempts.table
    emails = (h for h in table.headings[:8] if h and table.column(h).matches(".+@.+").any())
    learner = next(emails, "+".join(table.headings[1::-1]))
    time = dated[-1].heading if dated else "NAME"
    raise InputError(
        f"{table.name} is a Moodle report in a language that is not known. If these say who "
        f'answered and when they finished, pass --column "learner={learner}" '
        f'--column "time={time}". Or download it in English.'
    )
