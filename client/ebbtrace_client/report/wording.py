"""Numbers, names and dates as the page says them."""

from collections import Counter
from datetime import datetime, timedelta

from ebbtrace.logs.log import DAY, Log
from ebbtrace.logs.topics import own_topic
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


class Names:
    """Calls a log's concepts and questions by their quiz's own name, unless two would be alike."""

    def __init__(self, log: Log) -> None:
        short = {quiz: own_topic(quiz) for quiz in log.quizzes}
        uses, self._concepts = Counter(short.values()), set(log.concepts)
        self._short = {quiz: name for quiz, name in short.items() if uses[name] == 1}

    def concept(self, name: str) -> str:
        short = self._short.get(name, name)
        return named("Concept", name if short in self._concepts else short)

    def question(self, item: str, quiz: str) -> str:
        if quiz in self._short and item.startswith(f"{quiz}: "):
            item = self._short[quiz] + item.removeprefix(quiz)
        return named("Question", item)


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
