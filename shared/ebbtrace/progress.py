"""Progress and notices on stderr. The command turns them on; the Python API stays quiet."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

_Step = TypeVar("_Step")
_SECONDS_BETWEEN_LINES = 5

logger = logging.getLogger("ebbtrace")


def track(steps: Iterable[_Step], description: str, total: int) -> Iterator[_Step]:
    if not logger.isEnabledFor(logging.INFO):
        yield from steps
    elif sys.stderr.isatty():
        from rich import console, progress

        terminal = console.Console(stderr=True)
        yield from progress.track(steps, description, total, console=terminal, transient=True)
    else:
        logger.info("%s", description)
        reported = time.monotonic()
        for done, step in enumerate(steps):
            if time.monotonic() - reported > _SECONDS_BETWEEN_LINES:
                logger.info("%s: %d of %d", description, done, total)
                reported = time.monotonic()
            yield step
