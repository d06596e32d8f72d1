"""What generated learners practise, and when."""

from typing import NamedTuple

import numpy as np

from ebbtrace.arrays import Floats, Integers

_BLOCK = 5
_SECOND = 1 / 86400
_SHORTEST_LESSON, _LONGEST_LESSON = 6, 10
_SCHOOL_DAYS_APART = {1: 0.9, 2: 0.07, 3: 0.03}
_HOLIDAY_WEEKS = 2
_REVIEW = 0.25


class Schedule(NamedTuple):
    """A schedule says what is practised and when, in arrays of shape [learners, answers]."""

    concept: Integers
    gap: Floats
    """The days that pass before each answer."""
    intensity: Floats | None = None


def designed(school: Integers, concepts: int, answers: int, rng: np.random.Generator) -> Schedule:
    """Plan blocks on one concept in random order, with days of rest before two in five of them."""
    shape = (len(school), -(-answers // _BLOCK))
    gap = pace(len(school), shape[1] * _BLOCK, rng)
    gap[:, ::_BLOCK] += (rng.random(shape) < 0.4) * rng.uniform(1, 10, shape)
    concept = _by_emphasis(school, concepts, shape[1], rng).repeat(_BLOCK, 1)
    return Schedule(concept[:, :answers], gap[:, :answers])


def observational(
    school: Integers, concepts: int, answers: int, rng: np.random.Generator
) -> Schedule:
    """Imitate a tutor's log: learners drift among concepts, and 97% of gaps are under an hour."""
    shape = (len(school), answers)
    gap = pace(*shape, rng) + (rng.random(shape) < 0.03) * rng.exponential(1, shape)
    last_switch = np.maximum.accumulate((rng.random(shape) < 0.3) * np.arange(answers), axis=1)
    return Schedule(
        np.take_along_axis(_by_emphasis(school, concepts, answers, rng), last_switch, 1), gap
    )


def year(school: Integers, concepts: int, answers: int, rng: np.random.Generator) -> Schedule:
    """Plan short lessons on weekdays, from a Monday, with a holiday about halfway through.

    The course takes the concepts in order, and a quarter of the answers review an earlier one.
    """
    shape, turns = (len(school), answers), np.arange(answers)
    lessons = (len(school), -(-answers // _SHORTEST_LESSON))
    ends = rng.integers(_SHORTEST_LESSON, _LONGEST_LESSON + 1, lessons).cumsum(1)
    opens = np.zeros((len(school), answers + 1), dtype=bool)
    np.put_along_axis(opens, ends.clip(max=answers), True, 1)
    opens = opens[:, :answers]
    lesson = opens.cumsum(1)

    apart = rng.choice(list(_SCHOOL_DAYS_APART), lessons, p=list(_SCHOOL_DAYS_APART.values()))
    week, weekday = np.divmod(apart.cumsum(1) - apart[:, :1], 5)
    halfway = np.median(np.take_along_axis(week, lesson[:, -1:], 1)) // 2
    week += _HOLIDAY_WEEKS * (week > halfway)
    start = 7 * week + weekday + rng.uniform(0, 0.25, lessons)

    # Each lesson starts by the calendar, so the time spent answering does not add up to a drift.
    time = pace(*shape, rng).cumsum(1)
    time -= np.maximum.accumulate(opens * time, axis=1)
    time += np.take_along_axis(start, lesson, 1)

    current = turns * concepts // answers
    earlier = rng.integers(np.maximum(current, 1), size=shape)
    concept = np.where(rng.random(shape) < _REVIEW, earlier, current)
    return Schedule(concept, np.diff(time, prepend=0))


def pace(learners: int, answers: int, rng: np.random.Generator) -> Floats:
    """Draw the gaps between the answers of one lesson, in days."""
    return rng.uniform(20, 90, (learners, answers)) * _SECOND


def _by_emphasis(school: Integers, concepts: int, draws: int, rng: np.random.Generator) -> Integers:
    """Draw each learner's concepts, favouring those that their school stresses."""
    emphasis = rng.dirichlet(np.ones(concepts), school.max() + 1).cumsum(1)[:, :-1]
    # Shifting each school's thresholds by its number lets one search serve them all.
    shifted = (emphasis + np.arange(len(emphasis))[:, None]).ravel()
    found = np.searchsorted(shifted, rng.random((len(school), draws)) + school[:, None])
    return found - school[:, None] * (concepts - 1)
