"""Which of a teacher's columns only add up others. Their values show it, and not their names."""

import re
from collections.abc import Iterator

import numpy as np

from ebbtrace.arrays import Flags, Floats
from ebbtrace.errors import InputError
from ebbtrace.logs.formats.header import NO_VOTE
from ebbtrace.logs.systems.layout import Attempts, Question

LABEL = r"(?:q|qn|question|item|task|problem)[ ._#-]*\d+(?:\.\d+|\([a-z]+\)|[a-z]{0,3})"

_WORDS = r"total|overall|sum|average|avg|mean|grade|score|marks?|points|result|percent(age)?|%"
_MAY_BE_TOTAL = re.compile(rf"(?i).*(total|overall).*|(\w+ )?({_WORDS})")
_SAYS_TOTAL = re.compile(
    r"(?i)((grand|sub|final|current|test|quiz) ?)?(total|overall|grade|percent(age)?)"
    r"( (score|marks?|points|grade))?"
)
_TOTAL = "the total of other columns"
_LONGEST_RUN = 200


def leave_out_totals(attempts: Attempts) -> None:
    rows, questions = attempts.in_play(), list(attempts.questions)
    # Those that are named like totals go first, so that they are not in the way of other sums.
    for question in sorted(
        questions, key=lambda each: not _MAY_BE_TOTAL.fullmatch(each.marks.name)
    ):
        name, heading = question.marks.name, question.column.heading
        is_named = bool(_MAY_BE_TOTAL.fullmatch(name))
        if len(attempts.questions) == 1 or (re.match(LABEL, name.lower()) and not is_named):
            continue
        is_proven, is_worth_them = _compared(question, attempts, rows, is_named)
        if attempts.sought.private and is_proven != bool(_SAYS_TOTAL.fullmatch(name)):
            problem = f"may or may not be a total. {NO_VOTE}"
        elif is_proven:
            attempts.questions.remove(question)
            attempts.unread[heading] = _TOTAL
            continue
        elif _SAYS_TOTAL.fullmatch(name) or (is_worth_them and re.fullmatch(_WORDS, name.lower())):
            problem = "is headed like a total, but is not the sum of the questions on every row."
        else:
            continue
        raise InputError(
            f"{attempts.table.name}: the column {heading!r} {problem} If it is a total, delete it. "
            f"If it is a question, head it like 'Q{len(questions)} {heading}'."
        )


def _compared(
    question: Question, attempts: Attempts, rows: Flags, is_named: bool
) -> tuple[bool, bool]:
    """Say whether the column adds up some others, and whether it is worth as much as some."""
    rows = rows & ~np.isnan(question.points)
    own, most = question.points[rows], question.marks.maximum
    is_worth_them = False
    # Where everyone has nothing or everything, any question would pass for a total.
    is_telling = is_named or bool(((own > 0) & (own != most)).any())
    for count, points, maximum in _runs(question, attempts, rows):
        is_equal = most is None or np.isnan(maximum) or np.isclose(most, maximum)
        is_worth_them |= bool(is_equal and count > 1)
        if is_telling and (is_named or count > 1) and is_equal and np.allclose(own, points):
            return True, True
        # An average or a percentage is a sum too, on another scale and rounded.
        if is_named and most and count > 1 and maximum > 0:
            rounding = 0.5 if most >= 20 else 0.05
            if np.allclose(own, points * most / maximum, rtol=0, atol=rounding + 1e-9):
                return True, True
    return False, is_worth_them


def _runs(
    question: Question, attempts: Attempts, rows: Flags
) -> Iterator[tuple[int, Floats, float]]:
    """Yield the size, sum and maximum of each run of columns that the question could add up."""
    at = attempts.questions.index(question)
    before, after = attempts.questions[:at][::-1], attempts.questions[at + 1 :]
    plain = [q for q in (*before, *after) if not _SAYS_TOTAL.fullmatch(q.marks.name)]
    stem = question.marks.name.split()[0].lower()
    parts = [q for q in plain if q.marks.name.lower().startswith(stem)]
    for run in (before[:_LONGEST_RUN], after[:_LONGEST_RUN], plain, parts):
        points, maximum = np.zeros(rows.sum()), 0.0
        for count, other in enumerate(run, 1):
            points = points + np.nan_to_num(other.points[rows])
            maximum += other.marks.maximum or attempts.out_of or 1
            yield count, points, maximum
