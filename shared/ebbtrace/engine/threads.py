"""Who has the cores: the kernels' own threads, or those of torch and BLAS."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import TypeVar

import torch
from threadpoolctl import threadpool_limits

_Result = TypeVar("_Result")

_kept: ContextVar[int | None] = ContextVar("kept", default=None)


def cores() -> int:
    """Count the threads that work may be spread over, which is what the caller set torch to."""
    return _kept.get() or torch.get_num_threads()


@contextmanager
def keeping_cores(count: int | None = None) -> Iterator[None]:
    """Hold torch and BLAS to one thread, and keep `count` cores, or all, for `in_threads`.

    Their operations in training, and in checking a report's proof, are small. Spare threads would
    spin between them on every core, which multiplies the CPU time and slows all other work.
    """
    with ExitStack() as undo:
        is_held = _kept.get() is not None
        undo.callback(_kept.reset, _kept.set(count or cores()))
        if not is_held:
            undo.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
            undo.enter_context(threadpool_limits(1, "blas"))
        yield


def in_threads(work: Callable[..., _Result], jobs: Sequence[Iterable[object]]) -> Iterator[_Result]:
    """Call `work` with each job's arguments, on as many threads as there are `cores`."""
    threads = min(cores(), len(jobs))
    if threads <= 1:
        yield from itertools.starmap(work, jobs)
        return
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(lambda job: work(*job), jobs)
