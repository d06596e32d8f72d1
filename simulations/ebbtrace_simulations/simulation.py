"""A whole federation on one machine, beside what each school and a pooled log would achieve."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from ebbtrace.architecture import choose_architecture
from ebbtrace.arrays import Flags, Integers
from ebbtrace.choices import DEFAULT_EPSILON, Partition, Preset, SchemeName
from ebbtrace.documents import explaining
from ebbtrace.errors import InputError
from ebbtrace.federation.accounting import Budget
from ebbtrace.federation.terms import LEAST_SCHOOLS, MOST_ROUNDS, Terms
from ebbtrace.fitting import curriculum_for, fit_log
from ebbtrace.logs.encoding import has_rests
from ebbtrace.logs.log import Log
from ebbtrace.logs.reader import LogSource, read_log
from ebbtrace.metrics import Scores, score
from ebbtrace.model import Model
from ebbtrace.prediction import chances
from ebbtrace.progress import track
from ebbtrace.reading import Reading
from ebbtrace.tables.table import TableSource
from ebbtrace_client.tuning import tune_log
from ebbtrace_simulations.cohorts import generate_cohort
from ebbtrace_simulations.federation import federate
from ebbtrace_simulations.partitions import DEFAULT_SCHOOLS, assign_schools, held_out


@dataclass(frozen=True)
class Simulation:
    scores: dict[str, Mapping[str, Any] | None]
    """On all held-out answers, for each way of training. Private ones need three schools."""
    by_round: list[Scores]
    """The shared model's, after each round. They are shown, and decide nothing."""
    model: Model
    """The shared model."""
    setting: dict[str, Any]

    def summary(self) -> dict[str, Any]:
        return {**self.scores, **self.setting, "by_round": self.by_round}


@dataclass(frozen=True)
class _Trial:
    log: Log
    is_test: Flags
    school: Integers
    """Of each answer."""

    def training_logs(self) -> dict[int, Log]:
        """Of each school that has anything to train on."""
        schools = np.unique(self.school[~self.is_test]).tolist()
        return {i: self.log.select((self.school == i) & ~self.is_test) for i in schools}

    def tested(self) -> "_Trial":
        """Only the learners with held-out answers; their other answers are their history."""
        keep = np.isin(self.log.learner, self.log.learner[self.is_test])
        return _Trial(self.log.select(keep), self.is_test[keep], self.school[keep])

    def score_one(self, model: Model) -> Scores:
        return score(self.log.correct[self.is_test], chances(model, self.log)[self.is_test])

    def score_each(self, model_of: Callable[[int], Model], description: str) -> Scores:
        chance, schools = np.empty(len(self.log)), np.unique(self.school).tolist()
        for school in track(schools, description, len(schools)):
            here = self.school == school
            chance[here] = chances(model_of(school), self.log.select(here))
        return score(self.log.correct[self.is_test], chance[self.is_test])


def simulate(
    log: LogSource | None = None,
    *,
    schools: int | None = None,
    partition: Partition | None = None,
    rounds: int | None = None,
    epsilon: float = DEFAULT_EPSILON,
    curriculum: TableSource | None = None,
    preset: Preset = "default",
    scheme: SchemeName | None = None,
    seed: int = 0,
    **reading: Unpack[Reading],
) -> Simulation:
    """Divide `log`, or a generated cohort, among schools, and train it in every way.

    Without a `partition`, the log's own schools are used, unless it has none or `schools` is set.
    """
    if rounds is not None and not 1 <= rounds <= MOST_ROUNDS:
        raise InputError(f"--rounds must be from 1 to {MOST_ROUNDS}, not {rounds}.")
    with explaining("This budget does not work"):
        budget = Budget(epsilon=epsilon)
    if log is None:
        log = generate_cohort(schools=schools or DEFAULT_SCHOOLS, seed=seed).log
        if partition in (None, "school"):
            schools = None
    answers = read_log(log, **reading)
    partition = partition or ("school" if answers.schools and schools is None else "random")
    is_test = held_out(answers, seed)
    school = assign_schools(answers, partition, schools, seed)[answers.learner]
    trial = _Trial(answers, is_test, school)
    logs, test, pooled = trial.training_logs(), trial.tested(), answers.select(~is_test)

    architecture = choose_architecture(has_rests(pooled), preset, scheme)
    names = curriculum_for(answers, curriculum)
    start = Model.untrained(names, architecture, seed)

    def train_together(budget: Budget | None) -> tuple[Terms, list[Model]]:
        terms = Terms.of(names, architecture, len(logs), budget, rounds)
        return terms, federate(list(logs.values()), names, terms, seed)

    def alone(i: int) -> Model:
        if i not in logs:
            return start
        own = names.model_copy(update={"items": logs[i].items})
        return fit_log(logs[i], own, architecture, seed)

    def score_tuned(model: Model) -> Scores:
        return test.score_each(
            lambda i: tune_log(model, logs[i], seed) if i in logs else model,
            "Tuning at each school",
        )

    by_round = train_together(None)[1]
    shared = by_round[-1]
    central = fit_log(pooled, names, architecture, seed, description="Training pooled")
    scores: dict[str, Mapping[str, Any] | None] = {
        "alone": test.score_each(alone, "Training each school alone"),
        "private": None,
        "private_tuned": None,
        "federated": test.score_one(shared),
        "federated_tuned": score_tuned(shared),
        "central": test.score_one(central),
    }
    if len(logs) >= LEAST_SCHOOLS:
        terms, (*_, private) = train_together(budget)
        spent = terms.privacy(terms.rounds).model_dump(include={"epsilon", "delta"})
        scores["private"] = {**test.score_one(private), **spent}
        scores["private_tuned"] = {**score_tuned(private), **spent}
    return Simulation(
        scores=scores,
        by_round=[test.score_one(model) for model in by_round],
        model=shared,
        setting={
            "learners": len(answers.learners),
            "answers": len(answers),
            "schools": len(logs),
            "partition": partition,
            "rounds": len(by_round),
            "seed": seed,
        },
    )
