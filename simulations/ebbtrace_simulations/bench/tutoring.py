"""Whether `next_question` teaches more than random order, and than working through the list."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

import ebbtrace
from ebbtrace.arrays import Flags, Floats, Integers
from ebbtrace.choices import CohortKind
from ebbtrace.model.model import Model
from ebbtrace.progress import track
from ebbtrace_client.device.runtime.ebbtrace_device import Learner
from ebbtrace_simulations.bench.device_tuning import bundle_of
from ebbtrace_simulations.cohorts import schedules
from ebbtrace_simulations.cohorts.generator import Cohort, follow
from ebbtrace_simulations.cohorts.nature import Nature

_ITEMS = 8
_DAYS_APART, _DAYS_LATER = 2, 30
_EARLIER_LEARNERS = 400
"""The fitted model is from so many others on the same course, who practised in random blocks."""
_START = 1.8e9


class Trial(NamedTuple):
    concepts: int
    lessons: int
    questions: int
    learners: int
    kind: CohortKind
    dependence: float

    @property
    def answers(self) -> int:
        return self.lessons * self.questions


class _Devices:
    """Tutors the first learners of a trial, each through the runtime that an app would use."""

    def __init__(self, model: Model, trial: Trial) -> None:
        bundle = bundle_of(model)
        self._learners = [Learner(bundle) for _ in range(trial.learners)]
        self._numbers = {item: number for number, item in enumerate(sorted(bundle.questions))}
        self._left = trial.answers
        self._asked: list[tuple[Learner, str | None, list[str], float]] = []

    def ask(self, planned: Integers, seconds: Floats) -> Integers:
        items, self._asked = planned.copy(), []
        for place, learner in enumerate(self._learners if self._left > 0 else ()):
            item, concepts = learner.next_question(time := _START + seconds[place])
            items[place] = self._numbers[str(item)]
            self._asked.append((learner, item, concepts, time))
        self._left -= 1
        return items

    def hear(self, correct: Flags) -> None:
        for (learner, item, concepts, time), score in zip(self._asked, correct, strict=False):
            learner.record(item, concepts, score, time)


def bench_tutor(trial: Trial, courses: int, seed: int) -> dict[str, Any]:
    """Give the mean true chance over all of a course's questions, 30 days after the last lesson.

    Each way of choosing gets the same learners. The intervals are 95% ones, over the courses.
    """
    seeds = track(range(seed * courses, (seed + 1) * courses), "Tutoring", courses)
    known = pd.DataFrame([_one_course(trial, each) for each in seeds])
    result: dict[str, Any] = {"known": known.mean().to_dict()}
    for model in ("new_model", "fitted_model"):
        for other in ("random", "list"):
            gains = known[model] - known[other]
            interval = stats.ttest_1samp(gains, 0).confidence_interval()
            found = {"gain": gains.mean(), "low": interval.low, "high": interval.high}
            result[f"{model}_over_{other}"] = {name: float(x) for name, x in found.items()}
    return result


def _one_course(trial: Trial, seed: int) -> dict[str, float]:
    shape, items = (trial.learners, trial.answers), trial.concepts * _ITEMS
    at_random = np.random.default_rng([seed, 1]).integers(items, size=shape)
    in_order = np.broadcast_to(np.arange(trial.answers) % items, shape)
    cohorts = {"random": _taught(trial, seed, at_random), "list": _taught(trial, seed, in_order)}
    log, curriculum = cohorts["random"].log, _curriculum(cohorts["random"])
    others = log[log["learner"].cat.codes >= trial.learners]
    models = {
        "new_model": ebbtrace.new_model(curriculum),
        "fitted_model": ebbtrace.fit(others, curriculum=curriculum, seed=seed),
    }
    for name, model in models.items():
        cohorts[name] = _taught(trial, seed, at_random, _Devices(model, trial))
    turns = trial.answers + trial.concepts
    return {
        name: cohort.lesson_chance.reshape(-1, turns)[: trial.learners, trial.answers :].mean()
        for name, cohort in cohorts.items()
    }


def _taught(trial: Trial, seed: int, items: Integers, tutor: _Devices | None = None) -> Cohort:
    """Ask the trial's learners `items`, and then a question on each concept after the long rest."""
    rng, school = np.random.default_rng(seed), np.zeros(trial.learners + _EARLIER_LEARNERS, int)
    plan = schedules.designed(school, 1, trial.answers + trial.concepts, rng)
    blocks = rng.integers(trial.concepts, size=plan.concept.shape).repeat(5, 1)
    item = _ITEMS * blocks[:, : plan.gap.shape[1]] + rng.integers(_ITEMS, size=plan.gap.shape)
    item[: trial.learners, : trial.answers] = items
    item[: trial.learners, trial.answers :] = _ITEMS * np.arange(trial.concepts)
    gap = plan.gap[: trial.learners]
    gap[:] = schedules.pace(len(gap), gap.shape[1], rng)
    gap[:, trial.questions : trial.answers : trial.questions] = _DAYS_APART
    gap[:, trial.answers] = _DAYS_LATER
    plan = plan._replace(concept=item // _ITEMS, item=item % _ITEMS, tutor=tutor)
    nature = Nature(items=_ITEMS, dependence=trial.dependence)
    return follow(plan, school, trial.concepts, rng, trial.kind, None, **nature)


def _curriculum(cohort: Cohort) -> pd.DataFrame:
    """List the questions and the true prerequisites, but no difficulty and no half-life."""
    items, names = cohort.log["item"].cat.categories, cohort.concepts
    before = ["|".join(np.array(names)[row > 0]) for row in np.tril(cohort.transfer, -1)]
    concepts = pd.DataFrame({"concept": names, "prerequisites": before})
    return concepts.loc[concepts.index.repeat(_ITEMS)].assign(item=items)
