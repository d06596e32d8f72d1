"""Numbers and dates as the page says them."""

from collections import Counter
from datetime import datetime, timedelta

from ebbtrace.logs.log import DAY
from ebbtrace_client.mastery.cutoff import has_calendar
from ebbtrace_client.mastery.standing import Standing


def percent(chance: float) -> str:
    """Write a percentage, rounded down so that a chance below the target never reads as it."""
    return f"{int(100 * chance + 1e-9)}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def named(noun: str, name: str) -> str:
    """Put the noun before a name that has no letters, which would read as one more figure."""
    return name if any(map(str.isalpha, name)) else f"{noun} {name}"


def concept(name: str) -> str:
    return named("Concept", name)


def day(standing: Standing, ahead: float, year: bool = False) -> str:
    """Name the day `ahead` days from the report's. With no calendar, the log starts on day 1."""
    assert standing.moment is not None
    assert standing.whole.time is not None
    today = datetime.fromtimestamp(standing.moment, standing.zone).date()
    date = today + timedelta(days=ahead)
    if has_calendar(standing.whole):
        form = "%b %Y" if year or date.year != today.year else "%b"
        return f"{date.day} {date:{form}}"
    return f"day {int(standing.moment // DAY + ahead - standing.whole.time.min() // DAY) + 1}"


def names(standing: Standing) -> list[str]:
    """Call each learner by their name, and add the id where two have the same."""
    log = standing.log
    called = [log.names.get(learner, learner) for learner in log.learners]
    uses = Counter(called)
    pairs = zip(called, log.learners, strict=True)
    return [name if uses[name] == 1 or name == id_ else f"{name} ({id_})" for name, id_ in pairs]
