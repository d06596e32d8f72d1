"""How to describe a school system's table of marks, and such a table while it is being read."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ebbtrace.arrays import Flags, Floats
from ebbtrace.logs.formats.column import Column
from ebbtrace.logs.formats.header import Sought
from ebbtrace.logs.formats.roles import plain
from ebbtrace.logs.formats.table import Table
from ebbtrace.names import narrow

NUMBER = r"\d+(?:[.,]\d+)?"
UNMARKED = "no mark yet"


class Marks(NamedTuple):
    """What the heading of a column of marks says."""

    name: str
    maximum: float | None = None
    key: str = ""
    """What the headings of the question's other columns share with this one."""


FindMarks = Callable[[Sequence[str]], dict[int, Marks]]


@dataclass(frozen=True, eq=False)
class Layout:
    """Patterns are of `plain` headings, unless they say otherwise."""

    system: str
    marks: FindMarks
    """This finds the columns of marks, by their places."""
    signs: tuple[str, ...] = ()
    """The table has a heading for each of these, as well as marks."""
    ids: tuple[str, ...] = ()
    """The columns that may identify a learner, best first. Failing those, the name does."""
    roles: Mapping[str, str] = field(default_factory=dict)
    """The columns for `name`, `time`, `class` and `quiz`."""
    attempt: tuple[str, ...] | None = None
    """With the time, these know an attempt again in a file of any name. None needs the name."""
    beside: Mapping[str, str] = field(default_factory=dict)
    """A question's `maximum`, `time`, `wording`, `override` or `verdict`. {} stands for its key."""
    words: Mapping[str, str | float] = field(default_factory=dict)
    """Patterns of cells that are no number, with their points or why they have none."""
    nobody: str = ""
    """A pattern of the ids that stand for no one."""
    others: str = ""
    """The columns that are known to hold no marks, and so are not worth a mention."""
    ending: str = ""
    """A pattern of what the system adds to a quiz's name, to name the file."""
    is_course: bool = False
    """Whether each column is a quiz of its own."""
    has_global_items: bool = False
    """Whether a question's name holds the system's id, and so needs no quiz's name before it."""
    gives_maxima: bool = True
    is_typed: bool = False
    """Whether a person made the table, so that an odd cell is more likely a slip."""
    prepare: Callable[["Attempts"], None] = lambda _: None
    finish: Callable[["Attempts"], None] = lambda _: None
    """These do what headings cannot say, before and after the marks are read."""

    def fits(self, headings: Sequence[str]) -> bool:
        return all(matching(headings, sign) for sign in self.signs) and bool(self.marks(headings))


@dataclass(eq=False)
class Question:
    marks: Marks
    column: Column
    points: Floats
    """Each row's points, or NaN."""
    maximum: Floats
    """Each row's maximum, or NaN if nothing says."""
    left_out: dict[str, Flags]
    beside: dict[str, Column]


@dataclass(eq=False)
class Attempts:
    """A table with a row for each attempt, and what is known of it so far."""

    layout: Layout
    table: Table
    sought: Sought
    out_of: float | None
    marks: dict[int, Marks]
    roles: dict[str, str] = field(default_factory=dict)
    keys: list[Column] = field(default_factory=list)
    """These tell apart two attempts that end together."""
    questions: list[Question] = field(default_factory=list)
    left_out: dict[str, Flags] = field(default_factory=dict)
    unread: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.headings = self.table.headings
        """The file's own, without those of the columns that are added to `table`."""
        self.places = defaultdict[str, list[int]](list)
        for place, heading in enumerate(self.headings):
            self.places[plain(heading)].append(place)
        self.is_layout = np.zeros(len(self.table.rows), dtype=bool)
        """The rows that by the system's own rules hold no answer, such as one of maxima."""
        self.is_single = self.is_layout.copy()
        """The rows that cannot be a second attempt at the same time, so count once if repeated."""
        self.known = set[str]()
        """The headings whose columns are accounted for."""

    def column(self, *patterns: str) -> Column | None:
        heading = matching(self.table.headings, *patterns)
        return None if heading is None else self.table.column(heading)

    def labelled(self, pattern: str) -> Flags:
        """Mark the rows that say `pattern` in the first column, or in place of a name."""
        names = map(self.table.column, filter(None, [self.roles.get("name")]))
        return np.asarray(
            np.any([c.says(pattern) for c in (self.table.column_at(0), *names)], axis=0)
        )

    def in_play(self) -> Flags:
        return np.asarray(~np.any([self.is_layout, *self.left_out.values()], axis=0))


def number(text: str) -> float:
    return float(text.replace(",", "."))


def matching(headings: Sequence[str], *patterns: str) -> str | None:
    """Give the first heading that fits the earliest of `patterns`, once it is made plain."""
    return _matching(tuple(headings), patterns)


@lru_cache(1024)
def _matching(headings: tuple[str, ...], patterns: tuple[str, ...]) -> str | None:
    for fits in (re.compile(pattern).fullmatch for pattern in patterns if pattern):
        for heading in headings:
            if fits(plain(heading)):
                return heading
    return None


def headed(pattern: str, name: str = "{name}", maximum: float | None = None) -> FindMarks:
    """Find marks by their whole heading, which has a `name` and perhaps a `maximum` or a `key`."""
    form = re.compile(pattern, re.DOTALL | re.IGNORECASE)

    def find(headings: Sequence[str]) -> dict[int, Marks]:
        fits = (form.fullmatch(narrow(heading)) for heading in headings)
        found = {place: fit.groupdict() for place, fit in enumerate(fits) if fit}
        return {
            place: Marks(
                name.format_map(parts),
                number(parts["maximum"]) if parts.get("maximum") else maximum,
                parts.get("key") or parts.get("name") or "",
            )
            for place, parts in found.items()
        }

    return find
