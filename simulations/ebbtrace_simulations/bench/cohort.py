"""A federation of very many clients, each with one learner."""

from functools import partial
from typing import Any

from ebbtrace.federation.accounting import Budget
from ebbtrace.federation.terms import Terms
from ebbtrace.logs.reader import read_log
from ebbtrace.model.architecture import Architecture
from ebbtrace.training.fitting import curriculum_for, usable_device
from ebbtrace_simulations.bench.workload import peak_memory, seconds
from ebbtrace_simulations.cohorts.generator import generate_cohort
from ebbtrace_simulations.federation.clients import Clients
from ebbtrace_simulations.federation.in_process import federate


def bench_cohort(
    learners: int, answers: int, rounds: int, device: str, seed: int
) -> dict[str, Any]:
    """Seconds for the rounds, without noise and with it, and the whole process's peak memory."""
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
