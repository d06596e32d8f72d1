"""How time and memory grow with the size of the log."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from typing import Any

import numpy as np
import pandas as pd
import psutil

from ebbtrace.choices import EngineName
from ebbtrace.engine.choice import engine_name, on_engine
from ebbtrace.progress import track
from ebbtrace.training.fitting import fit
from ebbtrace.training.objective import loss_gradient
from ebbtrace_simulations.bench.workload import peak_memory, seconds, workload


def bench_scaling(
    learners: int, answers: int, concepts: int, seed: int, engine: EngineName | None
) -> dict[str, Any]:
    sizes = {
        "base": (learners, answers),
        "more_learners": (10 * learners, answers),
        "longer_histories": (learners, 10 * answers),
    }
    # Each size gets a new process, so that none reuses memory that another left behind.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        return {
            name: pool.submit(_measure, *size, concepts, seed, engine=engine).result()
            for name, size in track(sizes.items(), "Timing three sizes", len(sizes))
        }


@on_engine
def _measure(
    learners: int, answers: int, concepts: int, seed: int, engine: EngineName | None
) -> dict[str, Any]:
    """Measure an epoch's time, and its peak memory (data included) above an idle process's."""
    model, tiny = workload(2, 2, concepts, seed)
    loss_gradient(model, model.vector, tiny)
    idle = psutil.Process().memory_info().rss
    histories = workload(learners, answers, concepts, seed)[1]
    epoch = partial(loss_gradient, model, model.vector, histories)

    with peak_memory() as peak:
        epoch()
    return {
        "answers": len(histories),
        "seconds": seconds(epoch, 7),
        "mib": (peak[0] - idle) / 2**20,
        "engine": engine_name(),
    }


def bench_large(learners: int, answers: int, concepts: int, seed: int) -> dict[str, float]:
    """Measure `fit`, reading included, on the workload as a DataFrame with 20 items a concept."""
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
