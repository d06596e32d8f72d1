"""One epoch, forward and backward: our engine against the paper's batched RK4."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from ebbtrace.engine.choice import engine_for
from ebbtrace.engine.histories import Histories
from ebbtrace.model.architecture import choose_architecture
from ebbtrace.model.model import Model
from ebbtrace.progress import track
from ebbtrace.training.fitting import usable_device
from ebbtrace.training.objective import loss_gradient
from ebbtrace_simulations.bench import paper_solver
from ebbtrace_simulations.bench.workload import LONG_GAPS, seconds, workload

_BATCHES = {"cpu": (256, 512, 1024, 2048), "cuda": (25_000,)}


def bench_epoch(
    learners: int, answers: int, concepts: int, device: str, seed: int, pairs: int = 5
) -> dict[str, Any]:
    """Time both solvers on the whole workload, with the threads that torch is set to use."""
    model, histories = workload(learners, answers, concepts, seed)
    model = replace(model, vector=model.vector.to(usable_device(device)))
    engine = engine_for(model.vector).name
    epoch = partial(loss_gradient, model, model.vector, histories)
    epoch()  # The first call compiles the kernels, or loads them, so it is not timed.
    paper, batch = _paper_solver(model, histories)
    turns = track(range(pairs), f"Timing the {engine} engine and batched RK4 by turns", pairs)
    times = np.array([(seconds(epoch, repeats=7), seconds(paper)) for _ in turns])
    ours, batched_rk4 = np.median(times, axis=0).tolist()
    return {
        "seconds": {engine: ours, "batched_rk4": batched_rk4},
        "speedup": float(np.median(ratios := times[:, 1] / times[:, 0])),
        "speedup_of_each_pair": ratios.round(1).tolist(),
        "engine": engine,
        "learners": learners,
        "answers": len(histories),
        "concepts": concepts,
        "long_gaps": LONG_GAPS,
        "device": device,
        "threads": torch.get_num_threads(),
        "rk4_batch": batch,
    }


def _paper_solver(ours: Model, histories: Histories) -> tuple[Callable[[], object], int]:
    """Give an epoch of the paper's solver at its fastest batch size here, and that size."""
    model = Model.untrained(ours.curriculum, choose_architecture(False, "paper"), seed=0)
    model = replace(model, vector=model.vector.to(ours.vector))
    shape, device = (histories.learners, -1), model.vector.device
    concept = torch.tensor(histories.activity.reshape(shape), dtype=torch.long, device=device)
    correct = torch.tensor(histories.correct.reshape(shape)).to(model.vector)

    def run(learners: int, batch: int) -> Callable[[], object]:
        return partial(paper_solver.gradient, model, concept[:learners], correct[:learners], batch)

    sizes = np.unique(np.minimum(_BATCHES.get(device.type, _BATCHES["cpu"]), len(concept))).tolist()
    batch = min(sizes, key=lambda size: seconds(run(size, size), repeats=3) / size)
    return run(len(concept), batch), batch
