"""Times that cannot be true, such as a mistyped year, or two clocks in one log."""

import time as clock
from dataclasses import replace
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


def on_one_clock(log: Log) -> Log:
    """Stop where some times name a zone and others do not, if the hours between could matter."""
    if log.time is None or log.utc_offset is None:
        return log
    is_bare, offset = np.isnan(log.utc_offset), np.nan_to_num(log.utc_offset)
    # A date without a time of day is the school's own, in any zone.
    if not is_bare.all() and (is_local := is_bare & (log.time % DAY != 0)).any():
        clocks = np.flatnonzero(is_local | ~is_bare)
        is_turn = (np.diff(log.learner[clocks]) == 0) & np.diff(is_local[clocks])
        may_swap = log.file is not None and (is_turn & (np.diff(log.time[clocks]) < DAY)).any()
        if offset.any() or may_swap:
            raise InputError(
                f"{log.place(int(is_bare.argmin()))} gives its time in UTC or with an offset, and "
                f"{log.place(int(is_local.argmax()))} by the local clock. Name the school's zone, "
                "as in --timezone Europe/Paris, or pass --timezone UTC."
            )
    return replace(log, utc_offset=offset if offset.any() else None)


def _day(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%d}"
