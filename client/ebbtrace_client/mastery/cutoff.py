"""The moment at which a log is read, and the school's own days around it."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ebbtrace.arrays import Floats, Integers
from ebbtrace.errors import InputError
from ebbtrace.logs.log import DAY, Log
from ebbtrace.logs.times import YEAR_1980
from ebbtrace.names import as_listed

When = str | date | datetime | float
"""A date, a moment, or Unix seconds."""
ByLearner: TypeAlias = Mapping[Any, When] | pd.Series

_LAST_INSTANT = time(23, 59, 59, 999_000)
_YEARS = range(1970, 2201)
_YEAR_2201 = datetime(_YEARS.stop, 1, 1, tzinfo=UTC).timestamp()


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
        spelling = as_listed([str(learner) for learner, _ in at.items()], log.learners)
        own = {spelling.get(str(learner)): _seconds(when, log) for learner, when in at.items()}
        moments = np.array([own.get(learner, -np.inf) for learner in log.learners])
        if not (log.time <= moments[log.learner]).any():
            raise InputError(
                "No learner has answered by the time that `at` gives them. "
                f"Name learners as the log does, such as {log.learners[0]!r}, with later times."
            )
    else:
        moments = np.full(len(log.learners), log.time.max() if at is None else _seconds(at, log))
        if moments[0] < log.time.min():
            first = datetime.fromtimestamp(log.time.min(), zone_at(log, log.time.min()))
            raise InputError(
                f"--at {at} is before the log's first answer, at {first:%Y-%m-%d %H:%M}. "
                "Give a later date."
            )
    kept = log.time <= moments[log.learner]
    return log.select(kept), moments[np.unique(log.learner[kept])]


def zone_at(log: Log, moment: float) -> timezone:
    """Give the zone in which the last answer up to `moment` is written, or else the first."""
    if log.time is None or log.utc_offset is None:
        return UTC
    before = np.where(log.time <= moment, log.time, -log.time)
    return timezone(timedelta(seconds=float(log.utc_offset[before.argmax()])))


def days_left(moments: Floats, zone: timezone) -> Floats:
    """Give the part of each moment's day that is still to come."""
    local = moments + zone.utcoffset(None).total_seconds()
    return np.asarray(np.maximum(DAY - 0.001 - local % DAY, 0) / DAY)


def local_days(log: Log) -> Integers:
    """Give the school's own day of each answer, counted from 1970-01-01."""
    assert log.time is not None
    ahead = 0 if log.utc_offset is None else log.utc_offset
    return np.asarray((log.time + ahead) // DAY, dtype=np.int64)


def local_day(moment: float, zone: timezone) -> int:
    return int((moment + zone.utcoffset(None).total_seconds()) // DAY)


def end_of_day(log: Log, day: int) -> float:
    """Give the moment that `--at` means by that day's date."""
    return _seconds(date(1970, 1, 1) + timedelta(days=day), log)


def has_calendar(log: Log) -> bool:
    """Say whether times are real dates. De-identified logs count from 0, so land in the 1970s."""
    return log.time is not None and bool(log.time.max() >= YEAR_1980)


def _seconds(at: When, log: Log) -> float:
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
    zone = when.tzinfo or zone_at(log, when.replace(tzinfo=UTC).timestamp())
    return when.replace(tzinfo=zone).timestamp()


def _parsed(text: str) -> date | None:
    for form in (date, datetime):
        with suppress(ValueError):
            return form.fromisoformat(text)
    return None
