"""What is particular to a Moodle quiz's Grades report."""

import re
from collections.abc import Sequence

from ebbtrace.errors import InputError
from ebbtrace.logs.systems.layout import NUMBER, Attempts, Marks, headed, matching

STARTED = (
    "started(on)?|begonnen(am)?|comenzado(el)?|commencé(le)?|iniciad[oa](em)?|iniziato|gestart"
)
COMPLETED = "completed|beendet|finalizado|terminé|completo|terminada|completato|voltooid"
_DURATION = "duration|timetaken|dauer|verbrauchtezeit|duración|durée|t[ie]+mp[os].*|tijdsduur"
IDS = (
    ".*(mail|correo|courriel).*",
    "username|anmeldename|nombredeusuario",
    "idnumber|(student|user|pupil|learner)?id",
)

# The words differ by language, as in `F 1 /2,00` or `Q:1 /2.00`, but the shape does not.
_QUESTIONS = headed(rf"(?P<name>[^\W\d]+[.:]? ?\d+\w?)\s+/ *(?P<maximum>{NUMBER})")
# A teacher may number the questions in her own way, as in `Q. 1.1` or `Q. A`.
_SPACED = headed(rf"(?P<name>.{{0,99}}\S)\s+/ *(?P<maximum>{NUMBER})")
_UNSPACED = headed(rf"(?P<name>[^\W\d]+[.:]? ?\d+\w?)/(?P<maximum>{NUMBER})")
_GRADE = re.compile(rf"[^\W\d]+(?: [^\W\d]+)?/{NUMBER}")
_LEAST_BEFORE_GRADE = 6


def questions(headings: Sequence[str]) -> dict[int, Marks]:
    """Find the questions. Extra grade items are subtotals, with no space before their slash."""
    grade = _grade(headings)
    if grade is None:
        return {}
    is_known = matching(headings, STARTED)
    if not is_known and not _LEAST_BEFORE_GRADE <= grade < min(_QUESTIONS(headings), default=0):
        return {}
    return _SPACED(headings) or _UNSPACED(headings)


def _grade(headings: Sequence[str]) -> int | None:
    return next((at for at, heading in enumerate(headings) if _GRADE.fullmatch(heading)), None)


def prepare(attempts: Attempts) -> None:
    table, at = attempts.table, _grade(attempts.headings) or 0
    for place, heading in enumerate(attempts.headings):
        if place != at and place not in attempts.marks and re.search(rf"\S/{NUMBER}$", heading):
            attempts.unread[heading] = "a subtotal"
    attempts.known.add(table.headings[at])
    # The start, the end and the duration come before the grade in every language.
    *facts, grade = (table.column_at(place) for place in range(max(at - 3, 0), at + 1))
    started, ended, spent = map(attempts.column, (STARTED, COMPLETED, _DURATION))
    if started is None:
        started, ended, spent = facts
        if "learner" not in attempts.sought.chosen:
            _ask_for_columns(attempts, ended.heading)

    # Averages have nothing in those columns, and someone who made no attempt has dashes.
    attempts.is_layout |= started.has_no_value() & (ended or started).has_no_value()
    is_open = grade.says("[-–]") | (ended.has_no_value() if ended else False)
    attempts.left_out["no finished attempt"] = is_open

    # Minutes and digits survive however a spreadsheet rewrites the rest.
    attempts.keys = [started.mapped(_minute), (spent or started.filled("")).mapped(_digits)]
    if ended:
        # One learner's attempts do not overlap, so only one can span the turn of a minute.
        attempts.is_single = ~started.by_row().equal(ended.by_row())


def _minute(time: str) -> str:
    return time.partition(":")[2][:2]


def _digits(duration: str) -> str:
    return " ".join(re.findall(r"\d+", duration))


def _ask_for_columns(attempts: Attempts, time: str) -> None:
    table = attempts.table
    emails = (h for h in table.headings[:8] if h and table.column(h).matches(".+@.+").any())
    learner = next(emails, "+".join(table.headings[1::-1]))
    raise InputError(
        f"{table.name} is a Moodle report in a language that is not known. If these say who "
        f'answered and when they finished, pass --column "learner={learner}" '
        f'--column "time={time}". Or download it in English.'
    )
