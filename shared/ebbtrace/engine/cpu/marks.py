"""`model.marks` for whole histories, in one compiled pass. An answer costs only its concepts."""

import math

import numpy as np

from ebbtrace.arrays import Floats
from ebbtrace.engine import written_for
from ebbtrace.engine.chunks import by_chunk
from ebbtrace.engine.cpu.compiling import called, compiled, plain
from ebbtrace.engine.marked import Marked, Stops
from ebbtrace.model import marks as definition
from ebbtrace.model.marks import FRESH_DAYS, MEMORY

_MARKS = (
    *("for", "against", "latest_for", "latest_against", "answers", "right", "studied"),
    *("recalls", "age", "lasting_age", "since"),
)

# Here a row holds the time of its last right answer in place of each age, which saves ageing
# every row, and in place of `since` the number of the moment of its latest evidence.
_FOR, _AGAINST, _LATEST_FOR, _LATEST_AGAINST, _ANSWERS, _RIGHT, _STUDIED = range(7)
_RECALLS, _TIME, _LASTING_TIME, _MOMENT = range(7, len(_MARKS))


def changes() -> list[str]:
    """Name the marks that the kernel was not written for."""
    return written_for.moves("the mark ", _MARKS, definition.MARKS)


def replay(answers: Marked, firmness: Floats, lifetime: Floats, at: Stops) -> tuple[Floats, Floats]:
    """Implement `marked.replay`."""
    marks, pooled = np.zeros((*at.concepts.shape, len(_MARKS))), np.zeros((len(at.done), 2))
    integers, floats = (plain(c, np.int64) for c in answers[:3]), answers[3:]
    answers = Marked._make((*integers, *(plain(column, np.float64) for column in floats)))
    at = Stops(*(plain(column, np.int64) for column in at))
    firmness, lifetime = plain(firmness, np.float64), plain(lifetime, np.float64)

    def fill(first: int, last: int) -> None:
        own = slice(*np.searchsorted(at.learner, [first, last]))
        stops, rows = Stops(*(column[own] for column in at)), np.zeros((len(firmness), len(_MARKS)))
        _fill(answers, firmness, lifetime, stops, rows, marks[own], pooled[own])

    list(by_chunk(fill, answers.offsets))
    return marks, pooled


@called
def _evidence(row: Floats) -> tuple[float, float]:
    kept = 1 / (1 + (row[_LATEST_FOR] + row[_LATEST_AGAINST]) / MEMORY)
    return (row[_FOR] + row[_LATEST_FOR]) * kept, (row[_AGAINST] + row[_LATEST_AGAINST]) * kept


@called
def _passed_on(row: Floats, firmness: float) -> tuple[float, float]:
    good, bad = _evidence(row)
    passed = 1 / (1 + (good + bad) / (2 * firmness))
    return good * passed, bad * passed


@called
def _take(
    row: Floats, lifetime: float, share: float, ease: float, score: float, moment: int, now: float
) -> None:
    if score < 0:
        row[_STUDIED] += 1
        return
    if row[_MOMENT] != moment:
        row[_FOR], row[_AGAINST] = _evidence(row)
        row[_LATEST_FOR], row[_LATEST_AGAINST], row[_MOMENT] = 0, 0, moment
    typical = 1 / (1 + math.exp(-ease))
    row[_LATEST_FOR] += share * score * (1 - typical)
    row[_LATEST_AGAINST] += share * (1 - score) * typical
    row[_ANSWERS] += 1
    row[_RIGHT] += score
    had_right = row[_RECALLS] > 0
    for place, days in ((_TIME, FRESH_DAYS), (_LASTING_TIME, lifetime)):
        fresh = math.exp((row[place] - now) / days) if had_right else 0.0
        renewed = score * (2 - score) * (1 - fresh)
        if renewed > 0:
            row[_RECALLS] += renewed * (place == _TIME)
            row[place] = now + days * math.log(fresh + renewed)


@compiled
def _fill(
    answers: Marked,
    firmness: Floats,
    lifetime: Floats,
    at: Stops,
    rows: Floats,
    marks: Floats,
    pooled: Floats,
) -> None:
    offsets, sets, activities, eases, pauses, scores = answers
    begin, n, moment, now, good, bad = 0, 0, 0, 0.0, 0.0, 0.0
    for stop in range(len(at.done)):
        if stop == 0 or at.learner[stop] != at.learner[stop - 1]:
            for earlier in range(begin, n):
                for member in range(sets.shape[1]):
                    for place in range(rows.shape[1]):
                        rows[max(sets[activities[earlier], member], 0), place] = 0
            begin = n = offsets[at.learner[stop]]
            now, good, bad = 0.0, 0.0, 0.0
        while n < begin + at.done[stop]:
            moment += pauses[n] != 0
            now += max(pauses[n], 0.0)
            count = 0
            for member in range(sets.shape[1]):
                count += sets[activities[n], member] >= 0
            for member in range(sets.shape[1]):
                concept = sets[activities[n], member]
                if concept >= 0:
                    before = _passed_on(rows[concept], firmness[concept])
                    share, days = 1 / math.sqrt(count), lifetime[concept]
                    _take(rows[concept], days, share, eases[n], scores[n], moment, now)
                    after = _passed_on(rows[concept], firmness[concept])
                    good, bad = good + (after[0] - before[0]), bad + (after[1] - before[1])
            n += 1
        pooled[stop, 0], pooled[stop, 1] = good, bad
        for wanted in range(at.concepts.shape[1]):
            row = rows[at.concepts[stop, wanted]]
            for place in range(_MOMENT):
                marks[stop, wanted, place] = row[place] if place < _TIME else now - row[place]
            marks[stop, wanted, _MOMENT] = moment - row[_MOMENT]
