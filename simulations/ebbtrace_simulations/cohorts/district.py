"""A generated district that takes a given course."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ebbtrace.arrays import Floats, Integers
from ebbtrace.logs.log import Log
from ebbtrace.logs.reader import read_log
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.training.fitting import curriculum_for
from ebbtrace_simulations.cohorts import schedules
from ebbtrace_simulations.cohorts.course import Course, Unit
from ebbtrace_simulations.cohorts.generator import follow
from ebbtrace_simulations.cohorts.schedules import Quizzes, Schedule

_DRILL = 3.0
"""Logits gained on a question by having just met it, where practice repeats its questions."""


class Spread(NamedTuple):
    """Standard deviations of difficulty, in logits. No curriculum tells them."""

    concept: float
    """What all questions on a concept have in common, whoever wrote them."""
    unit: float
    item: float


@dataclass(frozen=True, eq=False)
class District:
    log: Log
    curriculum: Curriculum
    """It lists only the shared questions, as a real federation's does."""


class _Bank:
    """Numbers the questions within each concept. A shared unit has the same at every school."""

    def __init__(self, course: Course, schools: int, spread: Spread, rng: np.random.Generator):
        used = np.zeros(course.concepts, dtype=np.int64)
        first: dict[tuple[int, int], int] = {}
        self.asked: list[list[tuple[Unit, Integers]]] = [[] for _ in range(schools)]
        order = rng.permutation(course.concepts)
        for school, asked in enumerate(self.asked):
            for place, unit in enumerate(course.at(school)):
                key = (-1 if unit.is_shared else school, place)
                if key not in first:
                    first[key] = int(used[unit.concept])
                    used[unit.concept] += unit.questions
                asked.append((unit, first[key] + np.arange(unit.questions)))
            asked.sort(key=lambda pair: order[pair[0].concept])

        self.difficulties = rng.normal(0, spread.item, (course.concepts, used.max()))
        self.difficulties += rng.normal(0, spread.concept, (course.concepts, 1))
        self.is_shared = np.zeros(self.difficulties.shape, dtype=bool)
        units = {(u.concept, int(items[0])): (u, items) for own in self.asked for u, items in own}
        for unit, items in units.values():
            self.difficulties[unit.concept, items] += rng.normal(0, spread.unit)
            self.is_shared[unit.concept, items] = unit.is_shared


def generate_district(
    course: Course,
    school: Integers,
    answers: int | None,
    spread: Spread,
    rng: np.random.Generator,
    *,
    own_order: bool = False,
) -> District:
    """Take learners, who are at `school`, through the course. All schools keep to one order.

    Without `answers`, each learner meets each of their school's questions once.
    """
    bank = _Bank(course, int(school.max()) + 1, spread, rng)
    units = [unit for asked in bank.asked for unit, _ in asked]
    in_quizzes = 2 * sum(u.questions for u in units if u.is_quiz) > sum(u.questions for u in units)
    longest = max(sum(len(items) for _, items in asked) for asked in bank.asked)
    plan = _quizzes if in_quizzes else _practice
    cohort = follow(
        plan([bank.asked[own] for own in school], answers, own_order, rng),
        school,
        course.concepts,
        rng,
        "realistic",
        bank.difficulties,
        items=bank.difficulties.shape[1],
        item_memory=_DRILL * (not in_quizzes and (answers or 0) > longest),
    )
    log = read_log(cohort.log)
    shared = set(cohort.log["item"].cat.categories[bank.is_shared.ravel()])
    listed = tuple(item for item in log.items if item in shared)
    return District(log, curriculum_for(log).with_items(listed))


_Asked = Sequence[tuple[Unit, Integers]]


def _quizzes(
    courses: Sequence[_Asked], answers: int | None, own_order: bool, rng: np.random.Generator
) -> Schedule:
    """Teach and test one unit a week. With `answers`, the course is cut short or starts again."""
    sizes = [len(items) for asked in courses for _, items in asked]
    weeks = max(round(answers / np.mean(sizes)), 1) if answers else max(map(len, courses))
    concept, gap, _, quizzes, *_ = schedules.weekly(len(courses), 1, weeks, max(sizes), rng)
    assert quizzes
    shape = (len(courses), weeks, -1)
    concept, item = np.zeros_like(concept).reshape(shape), np.zeros_like(concept).reshape(shape)
    is_asked = np.zeros(concept.shape, dtype=bool)
    for learner, asked in enumerate(courses):
        order = rng.permutation(len(asked)) if own_order else np.arange(len(asked))
        for week, place in enumerate(np.resize(order, weeks) if answers else order):
            unit, items = asked[place]
            concept[learner, week] = unit.concept
            item[learner, week, -len(items) :] = items
            is_asked[learner, week, -len(items) :] = True
    logged = quizzes._replace(is_logged=quizzes.is_logged & is_asked.reshape(gap.shape))
    return Schedule(concept.reshape(gap.shape), gap, None, logged, item.reshape(gap.shape))


def _practice(
    courses: Sequence[_Asked], answers: int | None, own_order: bool, rng: np.random.Generator
) -> Schedule:
    """Practise in short lessons. With `answers`, each learner skips some questions, or repeats."""
    sizes = [sum(len(items) for _, items in asked) for asked in courses]
    lengths = np.full(len(courses), answers) if answers else np.array(sizes)
    gap: Floats = schedules.year(lengths, 1, int(lengths.max()), rng).gap
    concept, item = np.zeros((2, *gap.shape), dtype=np.int64)
    for learner, (asked, size, length) in enumerate(zip(courses, sizes, lengths, strict=True)):
        if own_order:
            asked = [asked[place] for place in rng.permutation(len(asked))]
        passes = -(-length // size)
        concepts = np.repeat(
            [u.concept for u, _ in asked], [u.questions * passes for u, _ in asked]
        )
        items = np.concatenate([own for _, own in asked for _ in range(passes)])
        met = np.sort(rng.choice(len(items), length, replace=False))
        concept[learner, :length], item[learner, :length] = concepts[met], items[met]
    turns = np.arange(gap.shape[1])
    logged = Quizzes(np.zeros(len(turns), dtype=bool), 0 * turns, turns < lengths[:, None])
    return Schedule(concept, gap, None, logged, item)
