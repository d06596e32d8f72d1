"""How well the model does on generated cohorts: its parameters, verdicts and forecasts."""

from typing import Any

import pandas as pd

from ebbtrace.analysis.inspection import inspect
from ebbtrace.federation.accounting import Budget
from ebbtrace.federation.terms import Terms
from ebbtrace.logs.reader import read_log
from ebbtrace.model.architecture import Architecture
from ebbtrace.progress import track
from ebbtrace.training.fitting import curriculum_for, fit
from ebbtrace_simulations.baselines.comparison import compare
from ebbtrace_simulations.bench.devices import verdict_of_devices
from ebbtrace_simulations.cohorts.generator import generate_cohort
from ebbtrace_simulations.cohorts.partitions import held_out
from ebbtrace_simulations.cohorts.planning import verdict_on
from ebbtrace_simulations.federation.clients import Clients
from ebbtrace_simulations.federation.in_process import federate

_KINDS: dict[str, dict[str, Any]] = {
    "designed": {},
    "no_rests": {"rests": False},
    "no_forgetting": {"forgetting": 0},
    "no_transfer": {"transfer": 0},
}


def bench_recovery(learners: int, seeds: int) -> dict[str, list[dict[str, float]]]:
    """Fit cohorts of six concepts and 80 answers a learner, pooled and in ten schools."""
    budgets = {"federated": None, "private": Budget(), "epsilon_1": Budget(epsilon=1)}
    results: dict[str, list[dict[str, float]]] = {name: [] for name in ("fit", *budgets)}
    for seed in range(seeds):
        cohort = generate_cohort(learners, concepts=6, seed=seed, kind="plain")
        log = read_log(cohort.log)
        names, clients = curriculum_for(log), Clients(log, log.learner % 10, held_out(log, seed))
        models = {"fit": fit(log)}
        for name, budget in budgets.items():
            terms = Terms.of(names, Architecture(), clients.count, budget)
            models[name] = federate(clients, names, terms, seed, batched=True)[-1]
        for name, model in models.items():
            results[name].append(cohort.recovery(inspect(model))._asdict())
    return results


def bench_verdicts(learners: int, seeds: int, devices: bool = False) -> dict[str, dict[str, int]]:
    """Count, for each kind of cohort, the seeds on which each parameter is called supported."""
    counts = {kind: {"forgetting": 0, "transfer": 0} for kind in _KINDS}
    for seed in track(range(seeds), "Judging cohorts", seeds):
        for kind, nature in _KINDS.items():
            cohort = generate_cohort(learners, concepts=6, seed=seed, kind="plain", **nature)
            for name, support in (
                verdict_of_devices(cohort, seed) if devices else verdict_on(cohort)
            ):
                counts[kind][name] += support.supported
    return counts


def _logs(seed: int) -> dict[str, pd.DataFrame]:
    # Rests of one to ten months, over which much of what was learned is lost.
    stretched = generate_cohort(seed=seed, forgetting=3).log
    start = stretched["time"].min()
    return {
        "few_long_histories": generate_cohort(20, 30, 2000, seed=seed).log,
        "drills": generate_cohort(200, 3, 400, seed=seed, items=30, item_memory=4).log,
        "items_seen_once": generate_cohort(seed=seed, items=20_000).log,
        "long_gaps": stretched.assign(time=start + 30 * (stretched["time"] - start)),
    }


def bench_unusual(seed: int) -> dict[str, dict[str, Any]]:
    """Compare our held-out AUC with Best-LR's on generated logs unlike the benchmarks."""
    logs, results = _logs(seed), {}
    for name in track(logs, "Comparing", len(logs)):
        scores = compare(logs[name], models=["ode", "best-lr"], seed=seed)["models"]
        results[name] = {model: found["auc"] for model, found in scores.items()}
    return results
