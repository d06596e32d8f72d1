"""What a memory was a few answers ago, so that taking an answer back replays only those few."""

from collections.abc import Sequence
from typing import NamedTuple

from .bundle import Values
from .clock import Clock

BOOKMARK_EVERY, BOOKMARKS_HELD, BOOKMARKS_STORED = 8, 8, 2


class Bookmark(NamedTuple):
    """A memory after so many `answers`, with so many `concepts` and rows of `items`."""

    answers: int
    concepts: int
    items: int
    clock: Clock
    state: Values
    overwritten: list[tuple[int, float, dict[str, list[float]]]]
    """The row, time and values of each item that an answer changed before the next bookmark."""


def bookmarked_turns(count: int) -> Sequence[int]:
    """Give the turns of the bookmarks that are stored with `count` answers."""
    return range(BOOKMARK_EVERY, count, BOOKMARK_EVERY)[-BOOKMARKS_STORED:]
