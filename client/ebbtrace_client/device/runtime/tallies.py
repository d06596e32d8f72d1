"""The correction's counters as rows of one table, which graphs take a segment at a time."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from .arguments import Answer
from .bundle import Values
from .history import History, Vector, segments_of

_NO_ROW, _LEARNER_ROW = 0, 1


class Tallied(NamedTuple):
    rows: list[int]
    """An answer's rows of counters, for the learner, the item and each concept."""
    idle: list[float]
    """The time from each row's last use to the answer before this one."""


def tallied(
    answers: Iterable[Answer], gaps: Iterable[float], places: dict[str, int]
) -> Iterator[Tallied]:
    item_rows: dict[str, int] = {}
    last_used: dict[int, float] = {}
    reading = 0.0
    for (item, concepts, *_), gap in zip(answers, gaps, strict=True):
        new_row = _first_item_row(places) + len(item_rows)
        rows = [_LEARNER_ROW, _NO_ROW if item is None else item_rows.setdefault(item, new_row)]
        rows += [2 + places[name] for name in concepts]
        yield Tallied(rows, [reading - last_used.get(row, reading) for row in rows])
        reading += gap
        last_used |= dict.fromkeys(rows, reading)


def tally_values(segment: Sequence[Tallied]) -> Values:
    used = {_NO_ROW: 0}
    own = np.zeros((len(segment), max(len(each.rows) for each in segment)), np.int64)
    idle = np.zeros(own.shape, np.float32)
    for turn, each in enumerate(segment):
        own[turn, : len(each.rows)] = [used.setdefault(row, len(used)) for row in each.rows]
        idle[turn, : len(each.rows)] = each.idle
    return {"used": np.array(list(used), np.int64), "own": own, "idle": idle}


def network_outputs(history: History, shared: Vector, items: int, width: int) -> list[float]:
    """Give the correction's output for each answer. They are to so many `items`."""
    table = np.zeros((_first_item_row(history.places) + items, width), np.float32)
    each, outputs = tallied(history.answers, history.gaps, history.places), []
    for segment in segments_of(len(history.answers)):
        values = history.inputs(segment, shared)
        values |= tally_values(list(islice(each, segment.stop - segment.start)))
        values |= {"waited": values["gap"], "in_use": table[values["used"]][None]}
        values |= history.bundle.run("count", values)
        table[values["used"]] = values["next_in_use"][0]
        outputs += history.bundle.run("network", values)["network"].tolist()
    return outputs


def _first_item_row(places: dict[str, int]) -> int:
    # A learner's places may skip the spare one.
    return 2 + len(places) + 1
