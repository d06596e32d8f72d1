"""Dates, as Unix seconds in UTC like the log's own times."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, time
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ebbtrace.arrays import Floats
from ebbtrace.errors import InputError
from ebbtrace.logs.log import Log

DAY = 86_400
When = str | date | datetime | float
"""A date, a moment, or Unix seconds."""
ByLearner: TypeAlias = Mapping[Any, When] | pd.Series

_LAST_INSTANT = time(23, 59, 59, 999_000)
_YEARS = range(1970, 2201)
_YEAR_2201 = datetime(_YEARS.stop, 1, 1, tzinfo=UTC).timestamp()
_YEAR_1980 = datetime(1980, 1, 1, tzinfo=UTC).timestamp()


def answers_until(log: Log, at: When | ByLearner | None) -> tuple[Log, Floats | None]:
    """Give the answers up to `at`, and each learner's moment. The default is the log's last."""
    if log.time is None:
        if at is not None:
            raise InputError(
                "--at needs a log with times, and this one has none. "
                "Name the column with --column time=NAME, or leave out --at."
            )
        return log, None
    if isinstance(at, Mapping | pd.Series):
        own = {str(learner): _seconds(when) for learner, when in at.items()}
        moments = np.array([own.get(learner, -np.inf) for learner in log.learners])
        if not (log.time <= moments[log.learner]).any():
            raise InputError(
                "No learner has answered by the time that `at` gives them. "
                f"Name learners as the log does, such as {log.learners[0]!r}, with later times."
            )
    else:
        moments = np.full(len(log.learners), log.time.max() if at is None else _seconds(at))
        if moments[0] < log.time.min():
            first = datetime.fromtimestamp(log.time.min(), UTC)
            raise InputError(
                f"--at {at} is before the log's first answer, at {first:%Y-%m-%d %H:%M} UTC. "
                "Give a later date."
            )
    kept = log.time <= moments[log.learner]
    return log.select(kept), moments[np.unique(log.learner[kept])]


def day_of(moment: float) -> date:
    return datetime.fromtimestamp(moment, UTC).date()


def end_of_day(moment: float) -> float:
    return max(moment, _seconds(day_of(moment)))


def has_calendar(log: Log) -> bool:
    """Say whether times are real dates. De-identified logs count from 0, so land in the 1970s."""
    return log.time is not None and bool(log.time.max() >= _YEAR_1980)


def _seconds(at: When) -> float:
    when = _parsed(at.strip()) if isinstance(at, str) else at
    if isinstance(when, Real) and 0 <= float(when) < _YEAR_2201:
        return float(when)
    if not isinstance(when, date) or when.year not in _YEARS:
        raise InputError(
            f"--at {at!r} is not a date between 1970 and 2200. "
            "Write it like 2026-03-04 or 2026-03-04T14:30."
        )
    if not isinstance(when, datetime):
        when = datetime.combine(when, _LAST_INSTANT)
    return when.replace(tzinfo=when.tzinfo or UTC).timestamp()


def _parsed(text: str) -> date | None:
    for form in (date, datetime):
        with suppress(ValueError):
            return form.fromisoformat(text)
    return None
