"""Numbers and dates as the page says them."""

from datetime import timedelta

from ebbtrace_client.mastery.cutoff import DAY, day_of, has_calendar
from ebbtrace_client.mastery.standing import Standing


def percent(chance: float) -> str:
    """Write a percentage, rounded down so that a chance below the target never reads as it."""
    return f"{int(100 * chance + 1e-9)}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def day(standing: Standing, ahead: float, year: bool = False) -> str:
    """Name the day `ahead` days from the report's. With no calendar, the log starts on day 1."""
    assert standing.moment is not None
    assert standing.log.time is not None
    today = day_of(standing.moment)
    date = today + timedelta(days=ahead)
    if has_calendar(standing.log):
        form = "%b %Y" if year or date.year != today.year else "%b"
        return f"{date.day} {date:{form}}"
    return f"day {int(standing.moment // DAY + ahead - standing.log.time.min() // DAY) + 1}"
