"""How well known parameters are recovered, and how often the verdict on them is right."""

from typing import Any

from ebbtrace.analysis.inspection import inspect
from ebbtrace.engine.encoding import encode
from ebbtrace.federation.terms import Terms
from ebbtrace.logs.reader import read_log
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.model import Model
from ebbtrace.progress import track
from ebbtrace.training.controls import judge
from ebbtrace.training.fitting import curriculum_for, fit
from ebbtrace_simulations.cohorts.generator import generate_cohort
from ebbtrace_simulations.cohorts.partitions import held_out
from ebbtrace_simulations.federation.clients import Clients
from ebbtrace_simulations.federation.in_process import federate

_KINDS: dict[str, dict[str, Any]] = {
    "designed": {},
    "no_rests": {"rests": False},
    "no_forgetting": {"forgetting": 0},
    "no_transfer": {"transfer": 0},
}


def bench_recovery(learners: int, seeds: int) -> dict[str, list[dict[str, float]]]:
    """Six concepts and 80 answers a learner, fitted centrally and by ten schools without noise."""
    results: dict[str, list[dict[str, float]]] = {"fit": [], "federated": []}
    for seed in range(seeds):
        cohort = generate_cohort(learners, concepts=6, seed=seed)
        log = read_log(cohort.log)
        names, clients = curriculum_for(log), Clients(log, log.learner % 10, held_out(log, seed))
        terms = Terms.of(names, Architecture(), clients.count, budget=None)
        for name, model in (("fit", fit(log)), ("federated", federate(clients, names, terms)[-1])):
            results[name].append(cohort.recovery(inspect(model))._asdict())
    return results


def bench_verdicts(learners: int, seeds: int) -> dict[str, dict[str, int]]:
    """For each kind of cohort, on how many seeds each parameter is called supported."""
    counts = {kind: {"forgetting": 0, "transfer": 0} for kind in _KINDS}
    for seed in track(range(seeds), "Judging cohorts", seeds):
        for kind, nature in _KINDS.items():
            log = read_log(generate_cohort(learners, concepts=6, seed=seed, **nature).log)
            model = Model.untrained(curriculum_for(log), Architecture(), seed=0)
            for name, support in judge(model, encode(log, model.curriculum, "days"), seed=0):
                counts[kind][name] += support.supported
    return counts
