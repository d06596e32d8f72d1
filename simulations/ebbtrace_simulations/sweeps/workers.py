"""Running a sweep's trainings, each on one core."""

import os
import threading
from collections.abc import Generator, Mapping
from functools import cache

import joblib
import psutil

from ebbtrace.choices import EngineName
from ebbtrace.engine.choice import named_engine
from ebbtrace.training.fitting import usable_device
from ebbtrace_simulations.federation.experiment import Rows
from ebbtrace_simulations.sweeps.cluster import finished_on_cluster, has_cluster
from ebbtrace_simulations.sweeps.work import Work, scores_of

_BYTES_FOR_A_WORKER, _BYTES_FOR_AN_ANSWER = 1 << 30, 1000


def finished(
    works: Mapping[str, Work], workers: int | None, device: str
) -> Generator[tuple[str, Rows], None, None]:
    """Give each work's key and scores as soon as it is done. One worker is this process."""
    engine, on_cpu = named_engine.get(), usable_device(device).type == "cpu"
    if workers is None and on_cpu and has_cluster():
        return finished_on_cluster(works, engine)
    # A GPU is fed by this process alone.
    workers = workers or (_cores_with_memory(works) if on_cpu else 1)
    # Unlike multiprocessing, joblib needs no guard in a script, and carries a notebook's classes.
    pool = joblib.Parallel(
        min(workers, len(works)),
        backend="loky",
        return_as="generator_unordered",
        batch_size=1,
        max_nbytes=None,
    )
    train = joblib.delayed(_train)
    done: Generator[tuple[str, Rows], None, None] = pool(
        train(key, work, device, os.getpid(), engine) for key, work in works.items()
    )
    return done


def _cores_with_memory(works: Mapping[str, Work]) -> int:
    answers = max(len(w.material.answers) * (w.job.settings.folds or 1) for w in works.values())
    each = _BYTES_FOR_A_WORKER + _BYTES_FOR_AN_ANSWER * answers
    return max(min(int(joblib.cpu_count()), psutil.virtual_memory().available // each), 1)


def _train(
    key: str, work: Work, device: str, parent: int, engine: EngineName | None
) -> tuple[str, Rows]:
    if os.getpid() != parent:
        _end_with(parent)
    return key, scores_of(work, device, engine=engine)


@cache
def _end_with(parent: int) -> None:
    """Leave no worker behind when the sweep is killed."""

    def watch() -> None:
        try:
            psutil.Process(parent).wait()
        finally:
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
