"""What generated learners practise, and when."""

from typing import NamedTuple, Protocol

import numpy as np

from ebbtrace.arrays import Flags, Floats, Integers

_BLOCK = 5
_SECOND = 1 / 86400
_SHORTEST_LESSON, _LONGEST_LESSON = 6, 10
_SCHOOL_DAYS_APART = {1: 0.9, 2: 0.07, 3: 0.03}
_HOLIDAY_WEEKS = 2
_REVIEW = 0.25
_TAUGHT_ON, _QUIZZED_ON = (0, 2), 4
"""A week's topic is taught on Monday and Wednesday, and its quiz is on Friday."""
_TAUGHT_ANSWERS = 8
_ABSENT = 0.04


class Quizzes(NamedTuple):
    """The turns that test and do not teach. Only they reach the log."""

    is_question: Flags
    """[answers] Whether each turn is a quiz's question."""
    item: Integers
    """[answers] Which of its concept's items a question is. It is the same for everyone."""
    is_logged: Flags
    """[learners, answers] The questions of the quizzes that each learner sat."""


class Tutor(Protocol):
    """Chooses questions as the answers come in. Items are numbered across all the concepts."""

    def ask(self, planned: Integers, seconds: Floats) -> Integers:
        """Give each learner's next item, in place of the `planned` one."""

    def hear(self, correct: Flags) -> None:
        """Take in how each learner did on that item."""


class Schedule(NamedTuple):
    """A schedule says what is practised and when, in arrays of shape [learners, answers]."""

    concept: Integers
    gap: Floats
    """The days that pass before each answer."""
    intensity: Floats | None = None
    quizzes: Quizzes | None = None
    item: Integers | None = None
    """Which of its concept's items each answer is on, where that is not left to chance."""
    tutor: Tutor | None = None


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


def weekly(
    learners: int, concepts: int, weeks: int, questions: int, rng: np.random.Generator
) -> Schedule:
    """Teach one concept a week, in order, and end each week with a quiz on it."""
    taught = np.repeat(_TAUGHT_ON, _TAUGHT_ANSWERS)
    day = np.append(taught, np.full(questions, _QUIZZED_ON))
    item = np.arange(len(day)) - len(taught)
    is_question = item >= 0

    # A quiz starts in one of the day's six hours. Its answers all bear the time of handing in.
    handed_in = rng.integers(6, size=weeks) / 24 + rng.uniform(5, 25, (learners, weeks)) / 1440
    time = 7 * np.arange(weeks)[:, None] + day + is_question * handed_in[..., None]

    sat = rng.random((learners, weeks)) >= _ABSENT
    # However small the class, the log has every learner and every quiz.
    sat[~sat.any(1), 0] = True
    sat[0, ~sat.any(0)] = True
    is_logged = (sat[..., None] & is_question).reshape(learners, -1)
    return Schedule(
        np.tile((np.arange(weeks) % concepts).repeat(len(day)), (learners, 1)),
        np.diff(time.reshape(learners, -1), prepend=0),
        quizzes=Quizzes(np.tile(is_question, weeks), np.tile(item, weeks), is_logged),
    )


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
