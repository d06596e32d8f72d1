"""Checking what an app passes in."""

from collections.abc import Iterable
from functools import lru_cache
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from .sealing import InputError

STUDY = "study"
"""This takes the place of a score for practice without an answer."""

_LAST_TIME = 1e11
"""This is the year 5138 in seconds but 1973 in milliseconds, so milliseconds are refused."""
_MOST_INTENSITY = 1e30


class Answer(NamedTuple):
    item: str | None
    concepts: tuple[str, ...]
    correct: float | str
    time: float | None
    intensity: float


def checked_answer(
    item: str | None,
    concepts: Iterable[str],
    correct: float | str,
    time: float | None,
    intensity: float,
) -> Answer:
    item, concepts = checked_item(item), checked_concepts(concepts)
    is_study = isinstance(correct, str) and correct.lower() == STUDY
    if not (is_study or within(correct, 0, 1)):
        raise InputError(f'The score is {correct!r}. Give a number from 0 to 1, or "study".')
    if not within(intensity, 0, _MOST_INTENSITY):
        raise InputError(f"The intensity is {intensity!r}. Give a number, 0 or more.")
    outcome = STUDY if is_study else float(correct)
    return Answer(item, concepts, outcome, checked_time(time), float(intensity))


def checked_item(item: str | None) -> str | None:
    if item is not None and not (isinstance(item, str) and item):
        raise InputError(f"The item is {item!r}. Give its name as text, or None.")
    return item


def checked_concepts(concepts: Iterable[str]) -> tuple[str, ...]:
    try:
        return concept_set(*(() if isinstance(concepts, str) else concepts))
    except TypeError:
        raise InputError(
            f'The concepts are {concepts!r}. Give a list of names: ["fractions"].'
        ) from None


@lru_cache(8192)
def concept_set(*names: str) -> tuple[str, ...]:
    """Sort the names into a tuple, which is cached so that a long history holds it once."""
    if not (names and all(isinstance(name, str) and name for name in names)):
        raise TypeError
    return tuple(sorted(set(names)))


def checked_time(time: float | None) -> float | None:
    if time is not None and not within(time, -_LAST_TIME, _LAST_TIME):
        raise InputError(f"The time is {time!r}. Give Unix seconds, as time.time() does.")
    return None if time is None else float(time)


def within(value: Any, least: float, most: float) -> bool:
    return isinstance(value, (float, int, Real, np.bool_)) and least <= float(value) <= most
