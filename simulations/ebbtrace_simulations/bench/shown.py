"""What a teacher is shown for a log, by the public API and with its default settings."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import pandas as pd

import ebbtrace
from ebbtrace.progress import logger


@contextmanager
def without_notices() -> Iterator[None]:
    """Keep each of a benchmark's many fits from repeating the same notices."""
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


@without_notices()
def fit_and_show(log: ebbtrace.Log | pd.DataFrame) -> tuple[ebbtrace.Model, pd.DataFrame]:
    """Give the model of `log`, and its `mastery` table indexed by learner and concept."""
    model = ebbtrace.fit(log)
    return model, ebbtrace.mastery(model, log).set_index(["learner", "concept"])
