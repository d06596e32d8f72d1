"""What privacy adds to a round's CPU time, for all the schools and the coordinator together."""

import time
from typing import Any

import numpy as np

from ebbtrace.engine.encoding import has_rests
from ebbtrace.federation.accounting import Budget
from ebbtrace.federation.terms import Terms
from ebbtrace.logs.log import Log
from ebbtrace.model.architecture import choose_architecture
from ebbtrace.training.fitting import curriculum_for
from ebbtrace_simulations.federation.clients import Clients
from ebbtrace_simulations.federation.in_process import federate

_FEW, _MANY = 2, 12


def bench_rounds(log: Log, schools: int, seed: int) -> dict[str, Any]:
    """Rounds in one process, with messages but without masks. Learners are dealt out in turn."""
    curriculum, architecture = curriculum_for(log), choose_architecture(has_rests(log))
    clients = Clients(log, log.learner % schools)

    def run(budget: Budget | None, rounds: int) -> float:
        terms = Terms.of(curriculum, architecture, clients.count, budget, rounds)
        began = time.process_time()
        federate(clients, curriculum, terms, seed)
        return time.process_time() - began

    def one_round(budget: Budget | None) -> float:
        # A difference, which leaves out what is done once in a run.
        runs = [run(budget, _MANY) - run(budget, _FEW) for _ in range(3)]
        return float(np.median(runs)) / (_MANY - _FEW)

    plain, private = one_round(None), one_round(Budget())
    return {"cpu_seconds": {"plain": plain, "private": private}, "ratio": private / plain}
