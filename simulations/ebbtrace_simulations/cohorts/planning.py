"""A timetable under which forgetting and transfer can be told apart, and the learners it needs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ebbtrace.choices import EngineName
from ebbtrace.curricula.file import read_curriculum
from ebbtrace.engine.choice import on_engine
from ebbtrace.engine.encoding import encode
from ebbtrace.engine.threads import keeping_cores
from ebbtrace.errors import InputError
from ebbtrace.logs.formats.table import TableSource
from ebbtrace.logs.reader import read_log
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.model import Model
from ebbtrace.model.verdict import Verdict
from ebbtrace.progress import logger
from ebbtrace.training.controls import judge
from ebbtrace.training.fitting import curriculum_for
from ebbtrace_simulations.cohorts.generator import Cohort, follow
from ebbtrace_simulations.cohorts.schedules import Schedule, pace

_GROUPS = 4
_MOST_CONCEPTS = 20
_LESSON_DAYS = (0, 1, 3, 7, 10)
"""Lessons fall on these days of each three weeks, from a Monday, with rests of 1, 2, 4, 3, 11."""
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday")
_QUIZ, _PRACTICE = 6, 6
_SIZES = (25, 50, 100, 200, 400, 800, 1600, 3200)
_TRIALS, _NEEDED = 5, 4


@dataclass(frozen=True, eq=False)
class Design:
    timetable: pd.DataFrame
    """The timetable has a row for each step of each group's lessons."""
    learners_needed: dict[str, int | None]
    """How many learners each verdict needs, or None if the largest size tried was not enough."""
    trials: list[dict[str, int]]

    def summary(self) -> dict[str, Any]:
        lessons = self.timetable.groupby(["group", "week", "day"]).ngroups // _GROUPS
        return {
            "groups": _GROUPS,
            "weeks": int(self.timetable["week"].max()),
            "lessons": lessons,
            "answers_a_learner": int(self.timetable["questions"].sum()) // _GROUPS,
            "learners_needed": self.learners_needed,
            "trials": self.trials,
        }


@on_engine
@keeping_cores()
def design(
    concepts: int = 5,
    *,
    curriculum: TableSource | None = None,
    seed: int = 0,
    engine: EngineName | None = None,
) -> Design:
    """Plan lessons on `concepts`, or a `curriculum`'s, and simulate how many learners they need."""
    names = [f"concept {number + 1}" for number in range(concepts)]
    if curriculum is not None:
        names = list(read_curriculum(curriculum).concepts)
    if not 2 <= len(names) <= _MOST_CONCEPTS:
        raise InputError(f"A design has 2 to {_MOST_CONCEPTS} concepts. Plan one unit at a time.")
    rng = np.random.default_rng(seed)
    steps = _steps(len(names), rng)

    needed: dict[str, int | None] = dict.fromkeys(("forgetting", "transfer"))
    trials = []
    for learners in _SIZES:
        logger.info("Simulating %d learners", learners)
        verdicts = [_simulate(steps, len(names), learners, rng) for _ in range(_TRIALS)]
        passed = {name: sum(getattr(each, name).supported for each in verdicts) for name in needed}
        trials.append({"learners": learners, "runs": _TRIALS, **passed})
        needed = {
            n: size or (learners if passed[n] >= _NEEDED else None) for n, size in needed.items()
        }
        if all(needed.values()):
            break

    timetable = steps.assign(
        group=steps["group"] + 1,
        day=np.take(_WEEKDAYS, steps["day"] % 7),
        concept=np.take(names, steps["concept"]),
    )
    timetable.insert(1, "week", steps["day"] // 7 + 1)
    return Design(timetable, needed, trials)


def _steps(concepts: int, rng: np.random.Generator) -> pd.DataFrame:
    """Each lesson is a quiz, then a block on one concept. Groups take the concepts in different
    orders, twice: lightly, then twice as intensely. A last quiz closes the course."""
    rows = []
    for group in range(_GROUPS):
        blocks = [(concept, effort) for effort in (1, 2) for concept in rng.permutation(concepts)]
        for lesson in range(len(blocks) + 1):
            cycle, place = divmod(lesson, len(_LESSON_DAYS))
            day = 21 * cycle + _LESSON_DAYS[place]
            quizzed = (lesson * _QUIZ + np.arange(min(_QUIZ, concepts))) % concepts
            rows += [(group, day, "quiz without feedback", concept, 1, 0) for concept in quizzed]
            for concept, effort in blocks[lesson : lesson + 1]:
                activity = "practice" if effort == 1 else "practice, twice the time a question"
                rows.append((group, day, activity, concept, _PRACTICE, effort))
    return pd.DataFrame(
        rows, columns=["group", "day", "activity", "concept", "questions", "intensity"]
    )


def _simulate(
    steps: pd.DataFrame, concepts: int, learners: int, rng: np.random.Generator
) -> Verdict:
    answers = steps.loc[steps.index.repeat(steps["questions"])]
    group = np.arange(learners) % _GROUPS
    concept, day, intensity = (
        answers[name].to_numpy().reshape(_GROUPS, -1)[group]
        for name in ("concept", "day", "intensity")
    )
    gap = np.diff(day, prepend=0) + pace(learners, day.shape[1], rng)
    schedule = Schedule(concept, gap, intensity.astype(float))
    return verdict_on(follow(schedule, 0 * group, concepts, rng, kind="plain"))


def verdict_on(cohort: Cohort) -> Verdict:
    """Judge whether a generated cohort's answers support forgetting and transfer."""
    log = read_log(cohort.log)
    model = Model.untrained(curriculum_for(log), Architecture(), seed=0)
    return judge(model, encode(log, model.curriculum, "days"), seed=0)
