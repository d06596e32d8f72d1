"""Times that cannot be true, such as a mistyped year. One would age a whole class."""

import time as clock
from datetime import UTC, datetime

import numpy as np

from ebbtrace.errors import InputError
from ebbtrace.logs.log import DAY, Log
from ebbtrace.logs.times import YEAR_1980

_YEAR = 365 * DAY
_LEAST_GAP, _LEAST_GAP_AHEAD = 3 * _YEAR, 0.8 * _YEAR


def refuse_stray_times(log: Log) -> None:
    """Stop at a few times that lie years from all the rest, or alone in the future."""
    if log.time is None or log.time.max() < YEAR_1980 or np.ptp(log.time) < _LEAST_GAP_AHEAD:
        return
    times = np.unique(log.time)
    gaps, few, now = np.diff(times), max(len(times) // 100, 2), clock.time() + DAY
    for place in np.flatnonzero(gaps > _LEAST_GAP_AHEAD).tolist():
        is_late = log.time > times[place]
        sides = [(is_late, len(gaps) - place), (~is_late, place + 1)]
        if len(log.learners) == 1 and log.row[is_late].min() > log.row[~is_late].max():
            del sides[0]  # One learner's history may end on a question about the far future.
        for is_stray, count in sides:
            rest = log.time[~is_stray]
            is_far = gaps[place] > max(_LEAST_GAP, 2 * np.ptp(rest))
            is_ahead = rest.max() < now < log.time[is_stray].min()
            if count <= few and is_stray.mean() < 1 / 3 and (is_far or is_ahead):
                first = int(np.flatnonzero(is_stray)[log.row[is_stray].argmin()])
                raise InputError(
                    f"{log.place(first)}: the time is on {_day(log.time[first])}, but the other "
                    f"answers run from {_day(rest.min())} to {_day(rest.max())}. "
                    "Correct its year, or delete the row."
                )


def _day(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%d}"
