"""Progress and notices on stderr. The command turns them on; the Python API stays quiet."""

import logging
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import Context, ContextVar, copy_context
from typing import TypeVar

_Step = TypeVar("_Step")
_FIRST_SILENCE, _LATER_SILENCE = 2, 5
"""The seconds for which a stage may say nothing."""

logger = logging.getLogger("ebbtrace")

_stages: dict[object, str | None] = {}
"""What the main thread is doing, outermost first. None is a stage that shows its own progress."""
_is_untracked = ContextVar("is_untracked", default=False)
_part = ContextVar("part", default="")


@contextmanager
def stage(description: str | None) -> Iterator[None]:
    """Name what is being done, for `signs_of_life` to say if it takes long."""
    if _is_untracked.get() or threading.current_thread() is not threading.main_thread():
        yield
        return
    # By key, since a generator's stage may end out of turn.
    _stages[key := object()] = description
    try:
        yield
    finally:
        del _stages[key]


@contextmanager
def signs_of_life() -> Iterator[None]:
    """Say which stage is running whenever nothing else has been said for a while."""
    began, done = time.monotonic(), threading.Event()
    deadline = began + _FIRST_SILENCE

    def note(record: logging.LogRecord) -> bool:
        nonlocal deadline
        deadline = time.monotonic() + (
            _LATER_SILENCE if record.thread == watcher.ident else _FIRST_SILENCE
        )
        return True

    def watch() -> None:
        nonlocal deadline
        while not done.wait(0.1):
            current = list(_stages.copy().values())
            if None in current:
                deadline = time.monotonic() + _FIRST_SILENCE
            elif current and time.monotonic() > deadline:
                logger.info("%s (%d s)", current[-1], time.monotonic() - began)

    watcher = threading.Thread(target=watch, daemon=True)
    logger.addFilter(note)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
        logger.removeFilter(note)


def untracked() -> Context:
    """Give a context for one of many jobs that are tracked as a whole, and so show no bar each."""
    context = copy_context()
    context.run(_is_untracked.set, True)
    return context


@contextmanager
def part_of(name: str) -> Iterator[None]:
    """Add `name` to the description of all that is tracked inside."""
    before = _part.set(name and f", {name}")
    try:
        yield
    finally:
        _part.reset(before)


def track(steps: Iterable[_Step], description: str, total: int) -> Iterator[_Step]:
    description += _part.get()
    if _is_untracked.get() or not logger.isEnabledFor(logging.INFO):
        yield from steps
    elif sys.stderr.isatty():
        from rich import console, progress

        terminal = console.Console(stderr=True)
        with stage(None):
            yield from progress.track(steps, description, total, console=terminal, transient=True)
    else:
        logger.info("%s", description)
        for done, step in enumerate(steps):
            with stage(f"{description}: {done} of {total}"):
                yield step
