"""Who has missed work that most of their class has done."""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from ebbtrace.arrays import Integers, offsets_of
from ebbtrace.logs.log import NO_ITEM
from ebbtrace_client.report.marks import Cells, Marks

_IN_USE = 0.25
"""A concept that fewer of the class have met does not show that they work at their own pace."""


class Missed(NamedTuple):
    day: int | None
    """The day on which most of the class answered, or None if they did on different days."""
    concepts: list[int]


def missed(marks: Marks, members: list[int]) -> dict[int, list[Missed]]:
    """Give what each learner of one class has missed.

    Where most have gaps, a learner's count only if they are over twice as many as is usual.
    """
    if len(members) <= 2:  # Then whatever most have done, all have.
        return {}
    visits = marks.take(Cells(marks.concept, marks.day, marks.learner).first)
    sittings = Cells(visits.concept, visits.day)
    quizzes = visits.take(sittings.first[sittings.size > len(members) / 2])
    absences = _absences(marks, quizzes, members)
    unmet = _unmet(marks, quizzes.concept, members)
    found = {}
    for learner in members:
        own = [Missed(*gap) for gap in sorted(absences.get(learner, {}).items())]
        if own := own + ([Missed(None, unmet[learner])] if learner in unmet else []):
            found[learner] = own
    return found


def _absences(marks: Marks, quizzes: Marks, members: list[int]) -> dict[int, dict[int, list[int]]]:
    """Give the concepts of each quiz day that each learner missed. The latest day always counts."""
    gaps: dict[int, dict[int, list[int]]] = {each: defaultdict(list) for each in members}
    present = {day: set(marks.learner[marks.day == day].tolist()) for day in set(quizzes.day)}
    order, starts = marks.concept.argsort(kind="stable"), offsets_of(np.bincount(marks.concept))
    for concept in np.unique(quizzes.concept).tolist():
        own = marks.take(order[starts[concept] : starts[concept + 1]])
        days = quizzes.day[quizzes.concept == concept]
        met = set(own.learner.tolist())
        for day, sat in zip(days.tolist(), _sat(own, days, len(members)), strict=True):
            # One who was there that day, and has met the concept, only chose other work.
            for learner in set(members) - sat - (met & present[day]):
                gaps[learner][day].append(concept)
    usual, latest = np.median([len(own) for own in gaps.values()]), max(present, default=None)
    return {each: own for each, own in gaps.items() if len(own) > 2 * usual or latest in own}


def _sat(marks: Marks, days: Integers, learners: int) -> list[set[int]]:
    """Give who sat each quiz on one concept, on its day or early or late.

    A quiz is known by the questions that are its alone, and failing that by being the nearest.
    """
    tries = marks.take(Cells(marks.item, marks.day, marks.learner).first)
    asked = Cells(tries.item, tries.day)
    common = tries.take(asked.first[asked.size > learners / 2])
    uses = Counter(common.item.tolist())
    nearest = days[np.abs(marks.day[:, None] - days).argmin(1)]
    found = []
    for day in days:
        own = [
            item for item in common.item[common.day == day] if uses[item] == 1 and item != NO_ITEM
        ]
        counted = np.isin(marks.item, own) if own else nearest == day
        found.append(set(marks.learner[counted].tolist()))
    return found


def _unmet(marks: Marks, quizzed: Integers, members: list[int]) -> dict[int, list[int]]:
    """Give the concepts that most have met, though on no one day, and each learner has not."""
    met = np.zeros((len(members), marks.concept.max(initial=0) + 1), dtype=bool)
    met[np.searchsorted(members, marks.learner), marks.concept] = True
    share = met.mean(0)
    met[:, quizzed] = True
    usual = np.median((~met & (share >= _IN_USE)).sum(1))
    return {
        learner: np.flatnonzero(own).tolist()
        for learner, own in zip(members, ~met & (share > 0.5), strict=True)
        if own.sum() > 2 * usual
    }
