"""`counters.features` for every answer of a log, in one compiled pass."""

import math

import numpy as np

from ebbtrace.arrays import Floats, Integers
from ebbtrace.engine.cpu.compiling import compiled, inlined
from ebbtrace.model.counters import (
    DESCRIBED,
    FEATURES,
    MINUTES,
    RECENCY,
    RETRY,
    STREAKS,
    TRY_RECENCY,
)
from ebbtrace.model.step import STUDY

# Here a row holds the time of its last answer, which saves ageing every concept each turn.
_WIDTH = 10
_ANSWERS, _TRIES, _STREAK, _BALANCE, _TRY_BALANCE = range(5)
_LAST, _RECENT, _TRY_RECENT, _TURN, _TIME = range(5, _WIDTH)
_LEARNER, _ITEM, _CONCEPT = range(0, RETRY, DESCRIBED)


def features(
    offsets: Integers,
    sets: Integers,
    activity: Integers,
    item: Integers,
    gap: Floats,
    correct: Floats,
) -> Floats:
    """Compute every answer's features. −1 pads the concepts in `sets`, and marks no `item`."""
    result = np.zeros((len(correct), FEATURES), dtype=np.float32)
    rows = 1 + (sets.max(initial=0) + 1) + (item.max(initial=0) + 1)
    _fill(result, np.zeros((rows, _WIDTH)), offsets, sets, activity, item, gap, correct)
    return result


@inlined
def _visit(
    out: Floats, first: int, weight: float, row: Floats, answer: tuple[int, float, float, bool]
) -> None:
    """Add the features of one row of counters to `out`, then count the answer in that row."""
    turn, now, outcome, retry = answer
    if row[_ANSWERS] > 0:
        for count in (_ANSWERS, _TRIES, _STREAK):
            out[first + count] += weight * math.log(1 + row[count]) / 2
        for balance, count in ((_BALANCE, _ANSWERS), (_TRY_BALANCE, _TRIES)):
            out[first + balance] += weight * row[balance] / (row[count] + 2)
        for place, streak in enumerate(STREAKS):
            out[first + DESCRIBED - len(STREAKS) + place] += weight * min(
                max(row[_STREAK] - streak + 1, 0), 1
            )
        for average in (_LAST, _RECENT, _TRY_RECENT):
            out[first + average] += weight * row[average]
        out[first + _TURN] += weight / (turn - row[_TURN])
        if now > row[_TIME]:
            out[first + _TIME] += weight * math.log(1 + MINUTES * (now - row[_TIME])) / 5
    row[_TIME] = now
    if outcome == 2 * STUDY - 1:
        return
    row[_ANSWERS] += 1
    row[_STREAK] = (row[_STREAK] + 1) * (outcome + 1) / 2
    row[_BALANCE] += outcome
    row[_RECENT] += RECENCY * (outcome - row[_RECENT])
    if not retry:
        row[_TRIES] += 1
        row[_TRY_BALANCE] += outcome
        row[_TRY_RECENT] += TRY_RECENCY * (outcome - row[_TRY_RECENT])
    row[_LAST], row[_TURN] = outcome, turn


@compiled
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
    """Fill `result`. `rows` holds the learner's row, the concepts', then the items' reversed."""
    for learner in range(len(offsets) - 1):
        begin, end = offsets[learner], offsets[learner + 1]
        now, retries, turn, last_item = 0.0, 0, 1, -1
        for n in range(begin, end):
            now += gap[n]
            out, concepts = result[n], sets[activity[n]]
            retry = item[n] >= 0 and item[n] == last_item
            answer = turn, now, 2 * correct[n] - 1, retry
            _visit(out, _LEARNER, 1.0, rows[0], answer)
            count = 0
            for concept in concepts:
                count += concept >= 0
            for concept in concepts:
                if concept >= 0:
                    _visit(out, _CONCEPT, 1 / count, rows[1 + concept], answer)
            if item[n] >= 0:
                _visit(out, _ITEM, 1.0, rows[-1 - item[n]], answer)
            out[RETRY], out[RETRY + 1] = retry, math.log(1 + retries)
            if correct[n] != STUDY:
                retries, turn, last_item = retries + 1 if retry else 0, turn + 1, item[n]
        for n in range(begin, end):
            for place in range(_WIDTH):
                rows[0, place] = rows[-1 - max(item[n], 0), place] = 0
                for concept in sets[activity[n]]:
                    rows[1 + concept, place] = 0
