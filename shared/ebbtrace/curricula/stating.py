"""What a curriculum's table states beyond names: order, difficulties, half-lives and wording."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from ebbtrace.curricula.scales import days_in, logits_in
from ebbtrace.errors import InputError
from ebbtrace.logs.formats.column import Column
from ebbtrace.logs.formats.roles import best_matches, plain
from ebbtrace.model.curriculum import Stated, Wording
from ebbtrace.progress import logger
from ebbtrace.storage.outputs import as_before_writing

HEADINGS = {
    "text": "(question|item)?text|prompt",
    "answer": "(correct|right|accepted)?answers?",
    "difficulty": r"(question|item)?difficulty(level|rating)?(\d|to)*(higheris(hard|easi)er)?",
    "half_life": "halflife(in)?(d|(minute|hour|day|week|month|year)s?)?",
}
"""Patterns for `plain` headings. They are no roles of a log, whose `answer` is a learner's own."""

_BAR = re.compile(r"(?<!\\)\|")
_MONTHS = "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec"
_MADE_A_DATE = rf"\d{{4}}-\d\d-\d\d( 00:00:00)?|\d\d?-({_MONTHS})"

_Value = TypeVar("_Value")


class About(NamedTuple):
    """The names that one row is about, in the order in which it gives them."""

    concepts: tuple[str, ...]
    items: tuple[str, ...]
    is_concepts_own: bool
    """Whether the row is about its concepts as a whole, and not about a quiz or some items."""
    school: str


def stating_headings(source: str, headings: Sequence[str], item: str | None) -> dict[str, str]:
    """Find the headings that state something. `item` is the one that names the items.

    A `question` is a name if it stands alone, and a text if it has an item or an answer beside it.
    """
    found: dict[str, str] = {}
    for role, pattern in HEADINGS.items():
        matches = [heading for heading in headings if re.fullmatch(pattern, plain(heading))]
        if matches[1:]:
            raise InputError(
                f"{source}: both {matches[0]!r} and {matches[1]!r} could be {role}. Rename one."
            )
        if matches:
            found[role] = matches[0]
    asked = [h for h in best_matches("item", [h for h in headings if h != item]) if _asks(h)]
    asked += [item] if item and _asks(item) and "answer" in found else []
    return ({"text": asked[0]} if asked else {}) | found


def _asks(heading: str) -> bool:
    return plain(heading) in ("question", "problem")


def stated_in(columns: Mapping[str, Column], rows: Mapping[int, About]) -> Stated:
    """Gather what `columns` say in `rows`, which are keyed by their position."""
    stated = Stated(
        concepts=tuple(dict.fromkeys(name for row in rows.values() for name in row.concepts)),
        items=tuple(dict.fromkeys(name for row in rows.values() for name in row.items)),
    )
    concepts = {at: row.concepts for at, row in rows.items()}
    # A school's own questions are in no shared model, and two schools may give theirs one name.
    rows = {at: row for at, row in rows.items() if not row.school}
    items = {at: row.items for at, row in rows.items()}
    found: dict[str, object] = {}
    if column := columns.get("difficulty"):
        logits = _known(logits_in(column))
        whole = {at: row.concepts for at, row in rows.items() if row.is_concepts_own}
        found["difficulties"] = _agreed(column, items, logits)
        found["concept_difficulties"] = _agreed(column, whole, logits)
    if column := columns.get("half_life"):
        found["half_lives"] = _agreed(column, concepts, _known(days_in(column)))
    texts = _agreed(column, items, _texts(column, items)) if (column := columns.get("text")) else {}
    keys = {}
    if column := columns.get("answer"):
        _refuse_unasked(column, items, texts)
        keys = _agreed(column, items, _answers(column))
    found["wording"] = {i: Wording(text=text, answers=keys.get(i, ())) for i, text in texts.items()}
    return stated.model_copy(update=found)


def _known(values: Iterable[float]) -> list[float | None]:
    return [None if math.isnan(value) else float(value) for value in values]


def _agreed(
    column: Column, names: Mapping[int, Sequence[str]], values: Sequence[_Value | None]
) -> dict[str, _Value]:
    """Give each name the value of its rows. Those that state one must state the same."""
    first: dict[str, tuple[int, _Value]] = {}
    for position, own in names.items():
        if (value := values[position]) is not None:
            for name in own:
                other, earlier = first.setdefault(name, (position, value))
                if earlier != value:
                    column.fail(
                        position,
                        f"differs from what row {column.rows[other]} says of {name!r}. "
                        "Keep one of them, or give the two rows different names.",
                    )
    return {name: value for name, (_, value) in first.items()}


def _texts(column: Column, items: Mapping[int, Sequence[str]]) -> list[str | None]:
    texts = [as_before_writing(text) or None for text in column.by_row().tolist()]
    for position, own in items.items():
        if texts[position] and len(own) != 1:
            lack = f"is on a row of {len(own)} items" if own else "has no item"
            column.fail(position, f"{lack}. Give each question a row and a name of its own.")
    return texts


def _answers(column: Column) -> list[tuple[str, ...] | None]:
    cells = [as_before_writing(text) for text in column.texts.tolist()]
    lists = [[part.strip() for part in _BAR.split(cell)] if cell else [] for cell in cells]
    column.refuse(
        np.array([_is_cut_apart(parts) for parts in lists], dtype=bool),
        r"seems to have a | within an answer. Write that as \|, as a bare | joins several answers.",
    )
    if (is_date := column.says(_MADE_A_DATE)).any():
        logger.warning(
            "%s, row %d: the answer is a date. If a spreadsheet made that of a fraction, format "
            "the column as text, and type it again.",
            *(column.source, column.rows[is_date.argmax()]),
        )
    keys = [tuple(dict.fromkeys(part.replace(r"\|", "|") for part in parts)) for parts in lists]
    return [keys[code] or None for code in column.codes]


def _is_cut_apart(parts: Sequence[str]) -> bool:
    """Say whether the bars are more likely those of `|x|` or `P(A|B)`."""
    unclosed = (sum(map(part.count, "([{")) > sum(map(part.count, ")]}")) for part in parts[:-1])
    return not all(parts) or any(unclosed)


def _refuse_unasked(
    column: Column, items: Mapping[int, Sequence[str]], worded: Mapping[str, str]
) -> None:
    is_empty = column.is_empty()
    for position, own in items.items():
        if not (is_empty[position] or (own and all(item in worded for item in own))):
            column.fail(position, "answers no question. Put that in a column named `text`.")
