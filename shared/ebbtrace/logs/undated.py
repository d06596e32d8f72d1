"""A day for the files that give none, so that they can be read beside those that do."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime
from pathlib import Path

import numpy as np

from ebbtrace.logs.log import DAY, Log

STAMP = re.compile(r"(20\d\d-\d\d-\d\d)(?:[T_ -]\d\d[-_.:]?\d\d(?:[-_.:]\d\d)?)?")
"""Many systems put the time of a download in its name."""


def with_days(logs: Sequence[Log]) -> list[Log]:
    """Date each quiz that has no times by the first file that holds it."""
    timed = [log.time.max() for log in logs if log.time is not None]
    if not timed:
        return list(logs)
    days = {n: _day_of(log, max(timed)) for n, log in enumerate(logs) if log.time is None}
    first: dict[str, float] = {}
    for n in sorted(days, key=days.__getitem__):
        first = dict.fromkeys(logs[n].quizzes, days[n]) | first

    def dated(log: Log, day: float) -> Log:
        own = np.array([*(first[quiz] for quiz in log.quizzes), day])
        note = (
            f"{log.files[0]} gives no dates, so its new marks count as of "
            f"{datetime.fromtimestamp(day, UTC):%Y-%m-%d}. To change that, give it a column "
            "headed Date, or put a date like that one in its name."
        )
        time = own[np.full(len(log), -1) if log.quiz is None else log.quiz]
        notes = (*log.notes, *[note] * (STAMP.search(Path(log.files[0]).name) is None))
        return replace(log, time=time, utc_offset=np.full(len(log), np.nan), notes=notes)

    return [dated(log, days[n]) if n in days else log for n, log in enumerate(logs)]


def _day_of(log: Log, latest: float) -> float:
    """Take the day in a file's name, or else when it was saved, up to the `latest` answer's."""
    path = Path(log.files[0])
    with suppress(ValueError):
        if stamp := STAMP.search(path.name):
            return (date.fromisoformat(stamp[1]) - date(1970, 1, 1)).days * DAY
    return min(path.stat().st_mtime, latest) // DAY * DAY
