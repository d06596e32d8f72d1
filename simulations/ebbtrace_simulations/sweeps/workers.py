"""Running a sweep's trainings, each on one core."""

import os
import threading
from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

import joblib
import psutil

from ebbtrace.choices import EngineName
from ebbtrace.engine.choice import on_engine
from ebbtrace.progress import untracked
from ebbtrace.training.fitting import usable_device
from ebbtrace_simulations.federation.averaging import AnyStrategy
from ebbtrace_simulations.federation.experiment import Experiment, Material, Rows
from ebbtrace_simulations.sweeps.grid import Job

_BYTES_FOR_A_WORKER, _BYTES_FOR_AN_ANSWER = 1 << 30, 1000


class Work(NamedTuple):
    job: Job
    material: Material
    strategy: AnyStrategy | None


def default_workers(device: str, answers: int) -> int:
    """Give one worker for each core that memory allows. A GPU is fed by this process alone."""
    if usable_device(device).type != "cpu":
        return 1
    each = _BYTES_FOR_A_WORKER + _BYTES_FOR_AN_ANSWER * answers
    return max(min(int(joblib.cpu_count()), psutil.virtual_memory().available // each), 1)


def finished(
    works: Mapping[str, Work], workers: int, device: str, engine: EngineName | None
) -> Iterator[tuple[str, Rows]]:
    """Give each work's key and scores as soon as it is done. One worker is this process."""
    # Unlike multiprocessing, joblib needs no guard in a script, and carries a notebook's classes.
    pool = joblib.Parallel(
        max(min(workers, len(works)), 1),
        backend="loky",
        return_as="generator_unordered",
        batch_size=1,
        max_nbytes=None,
    )
    train = joblib.delayed(_train)
    yield from pool(
        train(key, work, device, os.getpid(), engine=engine) for key, work in works.items()
    )


@on_engine
def _train(
    key: str, work: Work, device: str, parent: int, *, engine: EngineName | None
) -> tuple[str, Rows]:
    if os.getpid() != parent:
        _end_with(parent)
    job, run = work.job, Experiment(work.material, work.job.settings, device)
    arguments = () if work.strategy is None else (job.strategy, work.strategy)
    return key, untracked().run(getattr(run, f"score_{job.way}"), *arguments)


@cache
def _end_with(parent: int) -> None:
    """Leave no worker behind when the sweep is killed."""

    def watch() -> None:
        try:
            psutil.Process(parent).wait()
        finally:
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
