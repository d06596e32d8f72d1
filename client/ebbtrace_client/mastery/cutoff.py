"""Dates, as Unix seconds in UTC like the log's own times."""

from contextlib import suppress
from datetime import UTC, date, datetime, time

from ebbtrace.errors import InputError
from ebbtrace.logs.log import Log

DAY = 86_400
When = str | date | datetime

_LAST_INSTANT = time(23, 59, 59, 999_000)
_YEARS = range(1970, 2201)
_YEAR_1980 = datetime(1980, 1, 1, tzinfo=UTC).timestamp()


def answers_until(log: Log, at: When | None) -> tuple[Log, float | None]:
    """Select the answers given by `at`, and give that moment: by default the log's last time."""
    if log.time is None:
        if at is not None:
            raise InputError(
                "--at needs a log with times, and this one has none. "
                "Name the column with --column time=NAME, or leave out --at."
            )
        return log, None
    if at is None:
        return log, float(log.time.max())
    moment = _seconds(at)
    if moment < log.time.min():
        first = datetime.fromtimestamp(log.time.min(), UTC)
        raise InputError(
            f"--at {at} is before the log's first answer, at {first:%Y-%m-%d %H:%M} UTC. "
            "Give a later date."
        )
    return log.select(log.time <= moment), moment


def day_of(moment: float) -> date:
    return datetime.fromtimestamp(moment, UTC).date()


def end_of_day(moment: float) -> float:
    return max(moment, _seconds(day_of(moment)))


def has_calendar(log: Log) -> bool:
    """Say whether times are real dates. De-identified logs count from 0, so land in the 1970s."""
    return log.time is not None and bool(log.time.max() >= _YEAR_1980)


def _seconds(at: When) -> float:
    when = _parsed(at.strip()) if isinstance(at, str) else at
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
