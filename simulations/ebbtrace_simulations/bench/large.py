"""Time and memory of `fit` on a very large log."""

from functools import partial

import numpy as np
import pandas as pd

from ebbtrace.training.fitting import fit
from ebbtrace_simulations.bench.workload import peak_memory, seconds, workload


def bench_large(learners: int, answers: int, concepts: int, seed: int) -> dict[str, float]:
    """The epoch's workload as a DataFrame, with 20 items a concept. Reading it is included."""
    histories = workload(learners, answers, concepts, seed)[1]
    item = 20 * histories.activity + np.random.default_rng(seed).integers(20, size=len(histories))
    log = pd.DataFrame(
        {
            "learner": histories.learner,
            "concept": histories.activity,
            "item": item,
            "time": 1.7e9 + 86400 * histories.gap.reshape(learners, -1).cumsum(1).ravel(),
            "correct": histories.correct,
        }
    )
    del histories, item
    with peak_memory() as peak:
        elapsed = seconds(partial(fit, log))
    return {
        "answers": len(log),
        "concepts": concepts,
        "seconds": elapsed,
        "peak_mib": peak[0] / 2**20,
    }
