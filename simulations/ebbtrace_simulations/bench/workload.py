"""The paper's largest workload, in shape: one concept an answer, and few long gaps."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import psutil
import torch

from ebbtrace.engine.histories import Histories
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.model.model import Model

LONG_GAPS = 0.03


def workload(learners: int, answers: int, concepts: int, seed: int) -> tuple[Model, Histories]:
    rng, count = np.random.default_rng(seed), learners * answers
    gap = rng.uniform(10, 120, count) / 86400
    long = rng.random(count) < LONG_GAPS
    gap[long] = 1 / 24 + rng.exponential(5, long.sum())
    histories = Histories(
        offsets=np.arange(learners + 1) * answers,
        model=np.zeros(learners, dtype=np.int32),
        activity=rng.integers(concepts, size=count, dtype=np.int32),
        item=np.zeros(count, dtype=np.int32),
        gap=gap,
        correct=(rng.random(count) < 0.7).astype(np.float64),
        activity_concepts=np.arange(concepts)[:, None],
        activity_intensity=np.ones(concepts),
        features=np.empty((count, 0)),
    )
    curriculum = Curriculum(concepts=tuple(map(str, range(concepts))))
    return Model.untrained(curriculum, Architecture(bound=0), seed), histories


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The median time of `work`, including what it leaves queued on a GPU."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - began)
    return float(np.median(times))


@contextmanager
def peak_memory() -> Iterator[list[int]]:
    """Yield a list whose one entry follows the most bytes that this process has had resident."""
    process, peak, done = psutil.Process(), [0], threading.Event()

    def watch() -> None:
        while not done.wait(0.002):
            peak[0] = max(peak[0], process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield peak
    finally:
        done.set()
