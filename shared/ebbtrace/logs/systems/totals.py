"""Which of a teacher's columns only add up others. Their values show it, and not their names."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ebbtrace.arrays import Flags, Floats, Integers
from ebbtrace.errors import InputError
from ebbtrace.logs.formats.header import NO_VOTE
from ebbtrace.logs.systems.layout import Attempts

LABEL = r"(?:q|qn|question|item|task|problem)[ ._#-]*\d+(?:\.\d+|\([a-z]+\)|[a-z]{0,3})"

_SAYS_TOTAL = re.compile(
    r"(\w+ ){0,2}(sub|grand )?total( score| marks?| points| grade)?"
    r"|(final |current |overall )?(overall|grade|average|avg|percent(age)?)( score| marks?| grade)?"
)
_MAY_BE_TOTAL = re.compile(r".*total.*|(\w+ )?(sum|mean|score|marks?|points|result|%)")
_LONGEST_RUN = 200


class _Marks(NamedTuple):
    names: list[str]
    points: Floats
    """A row for each question, and a column for each attempt. A blank is NaN."""
    maxima: Floats
    is_question: Flags


def leave_out_totals(attempts: Attempts) -> None:
    questions, rows = attempts.questions, attempts.in_play()
    marks = _Marks(
        [question.marks.name.lower() for question in questions],
        np.array([question.points[rows] for question in questions]),
        np.array([question.marks.maximum or attempts.out_of or np.nan for question in questions]),
        np.ones(len(questions), dtype=bool),
    )
    says_so = [bool(_SAYS_TOTAL.fullmatch(name)) for name in marks.names]
    # Those that are named like totals go first, so that they are not in the way of other sums.
    for at in sorted(range(len(questions)), key=lambda at: not says_so[at]):
        if marks.is_question.sum() == 1:
            break
        agreeing, heading = _agreement(marks, at, says_so), questions[at].column.heading
        if attempts.sought.private and (agreeing == 1) != says_so[at]:
            problem = f"may or may not be a total. {NO_VOTE}"
        elif agreeing == 1:
            marks.is_question[at], attempts.unread[heading] = False, "the total of other columns"
            continue
        elif says_so[at] or agreeing > 1 / 2:
            problem = "looks like a total, but is not the sum of the questions on every row."
        else:
            continue
        raise InputError(
            f"{attempts.table.name}: the column {heading!r} {problem} If it is a total, delete it. "
            f"If it is a question, head it like 'Q{len(questions)}. {heading}'."
        )
    attempts.questions = [questions[at] for at in np.flatnonzero(marks.is_question)]


def _agreement(marks: _Marks, at: int, says_so: list[bool]) -> float:
    """Give the largest share of the rows on which a column adds up one run of others."""
    name, most = marks.names[at], marks.maxima[at]
    rows = ~np.isnan(marks.points[at])
    is_named = says_so[at] or bool(_MAY_BE_TOTAL.fullmatch(name))
    own, best = marks.points[at, rows], 0.0
    # Where a learner has nothing or everything, any question would pass for a total.
    is_telling = says_so[at] | ((own > 0) & (own != most))
    if not is_telling.any():
        return float(says_so[at])
    for run in _runs(marks, at, says_so):
        points, maxima = marks.points[run][:, rows], np.nan_to_num(marks.maxima[run], nan=1)
        sums, is_long = np.nancumsum(points, axis=0), np.arange(len(run)) >= ("total" not in name)
        is_worth = is_long & (np.isclose(maxima.cumsum(), most) | np.isnan(most))
        fits = [np.isclose(sums[is_worth], own)]
        if is_named and len(run) > 1:
            # An average or a percentage is a sum too, on another scale, with or without blanks.
            places = next((n for n in range(3) if np.allclose(own, own.round(n))), 3)
            for worth in (maxima.sum(), maxima @ ~np.isnan(points)):
                scaled = sums[-1] * most / np.maximum(worth, 1e-9)
                slack = 0.5 * 10.0**-places * (says_so[at] or most >= 20 or places > 0)
                fits.append(np.isclose(own, scaled, rtol=0, atol=slack + 1e-9)[None])
        agrees = np.concatenate(fits)
        if agrees.all(axis=1).any():
            return 1
        # Slips are looked for only in a total of all the rest, as some short run may agree by luck.
        if len(run) == marks.is_question.sum() - 1 and is_worth[-1] and len(own) > 2:
            best = max(best, float((np.isclose(sums[-1], own) & is_telling).mean()))
    return best


def _runs(marks: _Marks, at: int, says_so: list[bool]) -> Iterator[Integers]:
    """Yield the runs of columns, any beginning of which the column could add up."""
    others = np.flatnonzero(marks.is_question)
    before, after = others[others < at][::-1][:_LONGEST_RUN], others[others > at][:_LONGEST_RUN]
    label = re.match(LABEL, name := marks.names[at])
    stem = re.compile(re.escape(label[0] if label else name.split()[0]) + r"(?!\d)")
    near = np.sort(np.concatenate([before, after]))
    runs = [np.array([other for other in near if stem.match(marks.names[other])], dtype=np.int64)]
    # A numbered question can only be the total of its own parts.
    if not label:
        runs += [before, after]
        if says_so[at] or not (len(before) and len(after)):
            runs.append(np.array([o for o in others if o != at and not says_so[o]], dtype=np.int64))
    return (run for run in runs if len(run))
