"""What learners' devices can train: beside pooling, with few of them, and with one that lies."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ebbtrace.analysis.inspection import inspect
from ebbtrace.arrays import Floats
from ebbtrace.engine.encoding import encode, has_rests
from ebbtrace.federation.accounting import Budget
from ebbtrace.federation.rounds.items import ItemSums
from ebbtrace.federation.rounds.kind import Kind
from ebbtrace.federation.rounds.steps import Stepping
from ebbtrace.logs.log import Log
from ebbtrace.logs.reader import read_log
from ebbtrace.model.architecture import Architecture, choose_architecture
from ebbtrace.model.model import Model
from ebbtrace.model.verdict import Verdict
from ebbtrace.training.fitting import curriculum_for, fit_log
from ebbtrace.training.objective import loss_gradient
from ebbtrace_simulations.cohorts.generator import Cohort, generate_cohort
from ebbtrace_simulations.cohorts.partitions import held_out
from ebbtrace_simulations.federation.devices import (
    Crowd,
    Lie,
    federate_devices,
    lone_gateway,
    new_like,
)
from ebbtrace_simulations.federation.trial import Trial

_DESIGNED = 8_000
"""So many train in a cohort of 10,000."""


def bench_devices(
    given: Log | None,
    sizes: Sequence[int],
    seeds: int,
    *,
    answers: int | None = None,
    idle: int = 0,
    has_liar: bool = False,
) -> list[dict[str, Any]]:
    """Train on so many of the training learners, or on all, and give the mean over the seeds.

    Without a log, each seed has a designed cohort, with a quarter as many again held out.
    Devices hold only their first `answers`, and `idle` more devices hold none.
    """
    rows = []
    for size in sizes or [len(given.learners) if given else _DESIGNED]:
        runs = []
        for seed in range(seeds):
            cohort = None if given else _designed(size, seed)
            log = read_log(cohort.log) if cohort else given
            assert log
            runs.append(_measured(log, cohort, size, seed, answers, Crowd(idle), has_liar))
        rows.append({name: float(np.mean([run[name] for run in runs])) for name in runs[0]})
    return [row | {"devices": round(row["devices"])} for row in rows]


def verdict_of_devices(cohort: Cohort, seed: int) -> Verdict:
    log = read_log(cohort.log)
    names = curriculum_for(log)
    terms = lone_gateway(names, Architecture(), Budget())
    verdict = federate_devices(log, names, terms, seed).model.verdict
    assert verdict
    return verdict


def _designed(devices: int, seed: int) -> Cohort:
    return generate_cohort(max(devices * 5 // 4, 2), concepts=6, seed=seed, kind="plain")


def _measured(
    log: Log,
    cohort: Cohort | None,
    size: int,
    seed: int,
    answers: int | None,
    crowd: Crowd,
    has_liar: bool,
) -> dict[str, float]:
    is_test, names = held_out(log, seed), curriculum_for(log)
    trial, own = Trial(log, is_test, np.zeros_like(log.learner)), log.select(~is_test)
    is_chosen = np.random.default_rng([seed, 7]).permutation(len(own.learners)) < size
    turn = np.arange(len(own)) - np.searchsorted(own.learner, own.learner)
    own = own.select(is_chosen[own.learner] & (turn < (answers or len(own))))
    terms = lone_gateway(names, choose_architecture(has_rests(log)), Budget())
    train = partial(federate_devices, own, names, terms, seed, crowd=crowd)
    model = train().model
    models = {
        "new": new_like(model),
        "devices": model,
        "pooled": fit_log(own, names, terms.architecture, seed),
    }
    found = {"devices": float(len(own.learners))}
    for name, scores in zip(models, map(trial.score, models.values()), strict=True):
        found |= {f"{name}_auc": scores["auc"] or np.nan, f"{name}_log_loss": scores["log_loss"]}
    if cohort:
        found |= cohort.recovery(inspect(model))._asdict()
        found["forgetting_supported"] = model.support("forgetting").supported
    if has_liar:
        for name, lie in _lies(model, log.select(is_test)):
            lied_to = trial.score(train(lie=lie).model)
            found[f"auc_lost_to_{name}"] = found["devices_auc"] - (lied_to["auc"] or np.nan)
    return found


def _lies(honest: Model, tested: Log) -> Iterator[tuple[str, Lie]]:
    """Give two liars, who each know more than a real device can."""
    yield "contrary", lambda _, others: -others

    # This one knows the honest run's model, and how it errs on the very answers that score it.
    histories = encode(tested, honest.curriculum, honest.architecture.clock)
    errors = replace(honest, vector=loss_gradient(honest, honest.vector, histories))
    uphill = errors.with_only(()).vector.numpy()
    items = errors.parameters["item_difficulty"].numpy()

    def informed(kind: Kind, others: Floats) -> Floats:
        if not isinstance(kind, Stepping | ItemSums):
            return -others
        # The coordinator steps against a gradient, and lowers an item's difficulty by its surprise.
        told = -(uphill if isinstance(kind, Stepping) else items)
        return np.pad(told, (0, len(others) - len(told)))

    yield "informed", informed
