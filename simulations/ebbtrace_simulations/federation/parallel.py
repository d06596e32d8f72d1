"""Running many trainings at once, each on one core."""

import os
import threading
from collections.abc import Callable, Generator, Hashable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cache
from typing import TypeVar

import joblib
import psutil

from ebbtrace.arrays import Floats
from ebbtrace.choices import EngineName
from ebbtrace.engine.choice import named_engine, using_engine
from ebbtrace.engine.threads import cores, keeping_cores
from ebbtrace.progress import track, untracked

_Key = TypeVar("_Key", bound=Hashable)
_Result = TypeVar("_Result")

_BYTES_FOR_A_WORKER, _BYTES_FOR_AN_ANSWER = 1 << 30, 1000
_MOST_THREADS, _ANSWERS_FOR_A_THREAD = 4, 5000
"""Part of every step holds Python's lock. Only the kernel's part, which grows with the answers,
runs beside it, and threads beyond that would fight for the lock and lose time."""
_MOST_JOBS_FOR_THREADS = 20
"""More trainings than this repay the seconds that a process takes to start."""


def side_by_side(
    jobs: Sequence[Callable[[], Floats]], answers_each: int, description: str
) -> list[Floats]:
    """Give the cores a job each, as one school's steps are too small to share."""
    most = cores()
    with keeping_cores(1):
        workers = min(most, workers_for(answers_each))
        if workers > 1 and len(jobs) > _MOST_JOBS_FOR_THREADS:
            ticks = track(jobs, description, len(jobs))
            with closing(in_processes(dict(enumerate(jobs)), workers)) as running:
                done = dict(found for _, found in zip(ticks, running, strict=True))
            return [done[number] for number in range(len(jobs))]
        threads = min(most, _MOST_THREADS, 1 + answers_each // _ANSWERS_FOR_A_THREAD)
        return _in_threads(jobs, threads, description)


def workers_for(answers: int) -> int:
    """Count the cores that have the free memory for a process with so many `answers`."""
    each = _BYTES_FOR_A_WORKER + _BYTES_FOR_AN_ANSWER * answers
    return max(min(int(joblib.cpu_count()), psutil.virtual_memory().available // each), 1)


def in_processes(
    jobs: Mapping[_Key, Callable[[], _Result]], workers: int
) -> Generator[tuple[_Key, _Result], None, None]:
    """Give each job's key and result as soon as it is done. One worker is this process."""
    # Unlike multiprocessing, joblib needs no guard in a script, and carries a notebook's classes.
    pool = joblib.Parallel(
        min(workers, len(jobs)),
        backend="loky",
        return_as="generator_unordered",
        batch_size=1,
        max_nbytes=None,
    )
    run, engine = joblib.delayed(_run), named_engine.get()
    done: Generator[tuple[_Key, _Result], None, None] = pool(
        run(key, job, os.getpid(), engine) for key, job in jobs.items()
    )
    return done


def _in_threads(
    jobs: Sequence[Callable[[], Floats]], threads: int, description: str
) -> list[Floats]:
    pool = ThreadPoolExecutor(threads)
    try:
        running = [pool.submit(untracked().run, job) for job in jobs]
        return [job.result() for job in track(running, description, len(jobs))]
    finally:
        pool.shutdown(cancel_futures=True)


def _run(
    key: _Key, job: Callable[[], _Result], parent: int, engine: EngineName | None
) -> tuple[_Key, _Result]:
    if os.getpid() != parent:
        _end_with(parent)
    with using_engine(engine):
        return key, untracked().run(job)


@cache
def _end_with(parent: int) -> None:
    """Leave no worker behind when its parent is killed."""

    def watch() -> None:
        try:
            psutil.Process(parent).wait()
        finally:
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
