"""`counters.features` for every answer of a log, in one compiled pass."""

import math

import numpy as np
from numba import njit

from ebbtrace.arrays import Floats, Integers
from ebbtrace.counters import FEATURES, MINUTES, RECENCY

# Here a row holds the time of its last answer, which saves ageing every concept each turn.
_ANSWERS, _BALANCE, _LAST, _RECENT, _TURN, _TIME = range(6)
_LEARNER, _CONCEPT, _ITEM, _RETRY = 0, 5, 11, 17


def features(
    offsets: Integers,
    sets: Integers,
    activity: Integers,
    item: Integers,
    gap: Floats,
    correct: Floats,
) -> Floats:
    """`sets` holds each activity's concepts, padded with −1. `item` is −1 where there is none."""
    result = np.zeros((len(correct), FEATURES), dtype=np.float32)
    rows = 1 + (sets.max(initial=0) + 1) + (item.max(initial=0) + 1)
    _fill(result, np.zeros((rows, 6)), offsets, sets, activity, item, gap, correct)
    return result


@njit(inline="always", error_model="numpy")  # type: ignore[untyped-decorator]
def _visit(
    out: Floats, first: int, weight: float, row: Floats, turn: int, now: float, outcome: float
) -> None:
    """Describe a row into `out`, then count the answer in it."""
    if row[_ANSWERS] > 0:
        out[first] += weight * math.log1p(row[_ANSWERS]) / 2
        out[first + 1] += weight * row[_BALANCE] / (row[_ANSWERS] + 2)
        out[first + 2] += weight * row[_LAST]
        out[first + 3] += weight * row[_RECENT]
        if now > row[_TIME]:
            out[first + 4] += weight * math.log1p(MINUTES * (now - row[_TIME])) / 5
        if first != _LEARNER:
            out[first + 5] += weight / (turn - row[_TURN])
    row[_ANSWERS] += 1
    row[_BALANCE] += outcome
    row[_RECENT] += RECENCY * (outcome - row[_RECENT])
    row[_LAST], row[_TURN], row[_TIME] = outcome, turn, now


@njit(cache=True, nogil=True, error_model="numpy", _nrt=False)  # type: ignore[untyped-decorator]
def _fill(
    result: Floats,
    rows: Floats,
    offsets: Integers,
    sets: Integers,
    activity: Integers,
    item: Integers,
    gap: Floats,
    correct: Floats,
) -> None:
    """`rows` has the learner's first, concepts after it, and items counted from the end."""
    for learner in range(len(offsets) - 1):
        begin, end = offsets[learner], offsets[learner + 1]
        now, retries = 0.0, 0
        for n in range(begin, end):
            now += gap[n]
            out, turn, outcome, concepts = (
                result[n],
                n - begin + 1,
                2 * correct[n] - 1,
                sets[activity[n]],
            )
            _visit(out, _LEARNER, 1.0, rows[0], turn, now, outcome)
            count = 0
            for concept in concepts:
                count += concept >= 0
            for concept in concepts:
                if concept >= 0:
                    _visit(out, _CONCEPT, 1 / count, rows[1 + concept], turn, now, outcome)
            if item[n] >= 0:
                _visit(out, _ITEM, 1.0, rows[-1 - item[n]], turn, now, outcome)
            if n > begin and item[n] >= 0 and item[n] == item[n - 1]:
                out[_RETRY] = 1 + math.log1p(retries)
                retries += 1
            else:
                retries = 0
        for n in range(begin, end):
            for place in range(6):
                rows[0, place] = rows[-1 - max(item[n], 0), place] = 0
                for concept in sets[activity[n]]:
                    rows[1 + concept, place] = 0
