"""What a federation's rounds cost: with privacy, and with very many clients."""

import time
from functools import partial
from typing import Any

import numpy as np

from ebbtrace.engine.encoding import has_rests
from ebbtrace.federation.accounting import Budget
from ebbtrace.federation.terms import Terms
from ebbtrace.logs.log import Log
from ebbtrace.logs.reader import read_log
from ebbtrace.model.architecture import Architecture, choose_architecture
from ebbtrace.training.fitting import curriculum_for, usable_device
from ebbtrace_simulations.bench.workload import peak_memory, seconds
from ebbtrace_simulations.cohorts.generator import generate_cohort
from ebbtrace_simulations.federation.clients import Clients
from ebbtrace_simulations.federation.in_process import federate

_FEW, _MANY = 2, 12


def bench_rounds(log: Log, schools: int, seed: int) -> dict[str, Any]:
    """Measure the CPU time that privacy adds to a round, for schools and coordinator together.

    Rounds run in one process, with messages but without masks. Learners are dealt out in turn.
    """
    curriculum, architecture = curriculum_for(log), choose_architecture(has_rests(log))
    clients = Clients(log, log.learner % schools)

    def run(budget: Budget | None, rounds: int) -> float:
        terms = Terms.of(curriculum, architecture, clients.count, budget, rounds)
        began = time.process_time()
        federate(clients, curriculum, terms, seed)
        return time.process_time() - began

    def one_round(budget: Budget | None) -> float:
        # Subtracting a short run from a long one leaves out what is done once in a run.
        runs = [run(budget, _MANY) - run(budget, _FEW) for _ in range(3)]
        return float(np.median(runs)) / (_MANY - _FEW)

    plain, private = one_round(None), one_round(Budget())
    return {"cpu_seconds": {"plain": plain, "private": private}, "ratio": private / plain}


def bench_cohort(
    learners: int, answers: int, rounds: int, device: str, seed: int
) -> dict[str, Any]:
    """Time a federation of one-learner clients with and without noise, and find its peak memory."""
    usable_device(device)
    with peak_memory() as peak:
        log = read_log(generate_cohort(learners, answers=answers, seed=seed).log)
        clients, curriculum, times = Clients(log, log.learner), curriculum_for(log), {}
        for name, budget in (("plain", None), ("private", Budget())):
            terms = Terms.of(curriculum, Architecture(), learners, budget, rounds)
            run = partial(federate, clients, curriculum, terms, seed, batched=True, device=device)
            times[name] = seconds(run)
    sizes = {"clients": learners, "answers": len(log), "rounds": rounds, "device": device}
    return {"seconds": times, "peak_mib": peak[0] / 2**20, **sizes}
