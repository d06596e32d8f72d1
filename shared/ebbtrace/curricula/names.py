"""The topic that a quiz's name suggests, and when two topics' names are alike."""

import re
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from functools import lru_cache

from ebbtrace import limits
from ebbtrace.logs.topics import own_topic
from ebbtrace.names import name_key

_KIND = (
    "quiz(?:zes)?|(?:pre|post|re)?-?tests?|exams?|assessments?|assignment|homework|hw|worksheet"
    "|check(?:point|-?in|-?up)?|exit ticket|starter|review|revision|recap|practice|mock|retake"
    "|resit|responses|weekly|end of (?:unit|topic|term|year)"
    "|klassenarbeit|klausur|prueba|examen|cuestionario|contrôle|évaluation|devoir"
)
_PERIOD = (
    "week|wk|unit|lesson|chapter|ch|module|topic|part|paper|set|term|day|year|yr|grade|class"
    "|woche|semana|semaine|tema|unidad"
)
# These may be part of a topic, as in `Unit fractions`, but alone they name none.
_VAGUE = re.compile(
    f"{_KIND}|{_PERIOD}|maths?|mathematics|science|english|final|mid|midterm|half|end|the|and|for"
    "|baseline|diagnostic|mixed|mini|short|pop|new|copy|untitled|form|first|second|third|results"
    "|grades|marks|scores|export|autumn|fall|winter|spring|summer|(?:mon|tues|wednes|thurs|fri)day"
    "|jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sept?(?:ember)?"
    "|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?|one|two|three|four|five|six|seven|eight|nine|ten"
    "|[ivx]+"
)
_COUNTED = re.compile(
    rf"(?i)\b(?:(?:{_KIND}|{_PERIOD}) ?#?|[qwyut])\d+(?:\.\d+)*[a-c]?\b"
    r"|\b\d{1,4}[-.]\d\d?[-.]\d{2,4}\b|^\d+(?:\.\d+)+|^\d+[.)]|^0\d+\b"
)
_BREAK = re.compile(r"(?:^|\s)[-–—]+|[-–—]+(?:\s|$)|[:()\[\]]")
_KIND_AT_AN_END = re.compile(
    rf"(?i)^(?:(?:{_KIND})[ -]+)+(?:on |about )?|(?:[ -]+(?:{_KIND}))+(?: [a-c])?$"
)
_LEAST_LIKENESS = 0.85
_STEM = 6
_MOST_NAMES = 5


def suggested_topic(quiz: str) -> str | None:
    """Give `Fractions` for `Wk2 fractions test`, and None for a name such as `Quiz 8`."""
    name = _COUNTED.sub(":", " ".join(own_topic(quiz).replace("_", " ").split()))
    parts = (_KIND_AT_AN_END.sub("", part.strip(" ,.")) for part in _BREAK.split(name))
    topic = ": ".join(filter(_says_something, parts))
    return (topic.capitalize() if topic.islower() else topic) or None


def _says_something(text: str) -> bool:
    words = re.findall(r"[^\W\d]+", text.casefold())
    return any(not _VAGUE.fullmatch(word) and (word[2:] or not word.isascii()) for word in words)


def unplaced(quiz: str, school: str) -> str:
    """Name the topic of a quiz that nobody has placed, so that it is no other school's."""
    return f"{quiz} ({school})"


@lru_cache(limits.CONCEPTS)
def topic_key(topic: str) -> str:
    """Reduce a name to what `Ratio & proportion` and `ratios and proportions` share."""
    key = name_key(topic.replace("&", " and ").replace("-", " ").replace("_", " ").strip())
    return re.sub(r"(?<=[^\W\d]{3})s\b", "", key)


def resembling(topic: str, others: Iterable[str]) -> str | None:
    """Find a name that this may be a slip for. Names whose numbers differ are not alike."""
    matcher, numbers = SequenceMatcher(b=topic_key(topic)), re.findall(r"\d+", topic)
    for other in others:
        if re.findall(r"\d+", other) == numbers:
            matcher.set_seq1(topic_key(other))
            if matcher.quick_ratio() >= _LEAST_LIKENESS and matcher.ratio() >= _LEAST_LIKENESS:
                return other
    return None


def overlapping(topic: str, others: Iterable[str]) -> str | None:
    """Find a name that has all of this one's words, or only its words, going by how they begin."""

    def stems(name: str) -> set[str]:
        return {word[:_STEM] for word in topic_key(name).split()}

    own = stems(topic)
    return next((other for other in others if own <= stems(other) or stems(other) <= own), None)


def some(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMES
    return ", ".join(map(repr, names[:_MOST_NAMES])) + (f" and {more} more" if more > 0 else "")
