"""`model.counters` for whole histories, in one compiled pass."""

import math
from typing import Any, NamedTuple

import numpy as np

from ebbtrace.arrays import Floats, Integers
from ebbtrace.engine import written_for
from ebbtrace.engine.chunks import by_chunk
from ebbtrace.engine.cpu.compiling import called, compiled, plain
from ebbtrace.engine.cpu.lanes import accumulate, get, store
from ebbtrace.model import counters
from ebbtrace.model.counters import MINUTES, RECENCY, STREAKS, TRY_RECENCY
from ebbtrace.model.step import STUDY

# Here a row holds the time of its last answer in place of `idle`, which saves ageing every row.
_TALLY = (
    *("answers", "tries", "streak", "balance", "try_balance", "last"),
    *("recent", "try_recent", "turn", "retries", "idle"),
)
_WIDTH = len(_TALLY)
_ANSWERS, _TRIES, _STREAK, _BALANCE, _TRY_BALANCE, _LAST = range(6)
_RECENT, _TRY_RECENT, _TURN, _RETRIES, _TIME = range(6, _WIDTH)
# As a plain 0, numba would compile its callees once more for that one value.
_OVERALL: Any = np.int64(0)
_DESCRIBED = 10 + len(STREAKS)
_LEARNER, _ITEM, _CONCEPT, _RETRY = range(0, 4 * _DESCRIBED, _DESCRIBED)
_FEATURES = _RETRY + 2


class _Answers(NamedTuple):
    offsets: Integers
    sets: Integers
    activity: Integers
    item: Integers
    gap: Floats
    correct: Floats


def changes() -> list[str]:
    """Name the counters and features that the kernel was not written for."""
    size = [] if counters.FEATURES == _FEATURES else ["this size of FEATURES"]
    return written_for.moves("the counter ", _TALLY, counters.TALLY) + size


def features(
    offsets: Integers,
    sets: Integers,
    activity: Integers,
    item: Integers,
    gap: Floats,
    correct: Floats,
) -> Floats:
    """Compute every answer's features. −1 pads the concepts in `sets`, and marks no `item`."""
    integers = (plain(column, np.int64) for column in (offsets, sets, activity, item))
    answers = _Answers._make((*integers, plain(gap, np.float64), plain(correct, np.float64)))
    result, first_item = (
        np.zeros((len(correct), _FEATURES), np.float32),
        2 + int(sets.max(initial=0)),
    )
    size = (first_item + item.max(initial=0) + 1) * _WIDTH

    def fill(first: int, last: int) -> None:
        own = answers._replace(offsets=answers.offsets[first : last + 1])
        _fill(own, np.zeros(size), first_item, result.ravel())

    list(by_chunk(fill, answers.offsets))
    return result


@called
def _describe(
    rows: Floats, row: int, out: Floats, first: int, weight: float, turn: float, now: float
) -> None:
    """Add the features of the counters that begin at `row` to `out`."""
    if get(rows, row + _ANSWERS) == 0:
        return
    for count in range(_BALANCE):
        accumulate(out, first + count, weight * math.log(1 + get(rows, row + count)) / 2)
    for count in range(_STREAK):
        balance = get(rows, row + _BALANCE + count) / (get(rows, row + count) + 2)
        accumulate(out, first + _BALANCE + count, weight * balance)
    for average in range(_LAST, _TURN):
        accumulate(out, first + average, weight * get(rows, row + average))
    accumulate(out, first + _TURN, weight / (turn - get(rows, row + _TURN)))
    if now > get(rows, row + _TIME):
        idle = now - get(rows, row + _TIME)
        accumulate(out, first + _TURN + 1, weight * math.log(1 + MINUTES * idle) / 5)
    for place in range(len(STREAKS)):
        reached = min(max(get(rows, row + _STREAK) - STREAKS[place] + 1, 0.0), 1.0)
        accumulate(out, first + _TURN + 2 + place, weight * reached)


@called
def _count(rows: Floats, row: int, correct: float, retry: bool, turn: float, now: float) -> None:
    store(rows, row + _TIME, now)
    if correct == STUDY:
        return
    outcome = 2 * correct - 1
    accumulate(rows, row + _ANSWERS, 1)
    store(rows, row + _STREAK, (get(rows, row + _STREAK) + 1) * correct)
    accumulate(rows, row + _BALANCE, outcome)
    accumulate(rows, row + _RECENT, RECENCY * (outcome - get(rows, row + _RECENT)))
    if not retry:
        accumulate(rows, row + _TRIES, 1)
        accumulate(rows, row + _TRY_BALANCE, outcome)
        change = TRY_RECENCY * (outcome - get(rows, row + _TRY_RECENT))
        accumulate(rows, row + _TRY_RECENT, change)
    store(rows, row + _RETRIES, (get(rows, row + _RETRIES) + 1) * retry)
    store(rows, row + _LAST, outcome)
    store(rows, row + _TURN, turn)


@compiled
def _fill(answers: _Answers, rows: Floats, first_item: int, described: Floats) -> None:
    """Fill in the features. `rows` are the learner's, then the concepts', then the items'."""
    offsets, sets, activities, items, gaps, scores = answers
    most = sets.shape[1]
    for learner in range(len(offsets) - 1):
        begin, end, now, last_item = get(offsets, learner), get(offsets, learner + 1), 0.0, -1
        for n in range(begin, end):
            now += get(gaps, n)
            item, correct, turn = get(items, n), get(scores, n), get(rows, _ANSWERS) + 1
            retry = item >= 0 and item == last_item
            first, out, count = get(activities, n) * most, n * _FEATURES, 0
            for member in range(first, first + most):
                count += get(sets, member) >= 0
            _describe(rows, _OVERALL, described, out + _LEARNER, 1.0, turn, now)
            store(described, out + _RETRY, retry)
            store(described, out + _RETRY + 1, math.log(1 + get(rows, _RETRIES)))
            _count(rows, _OVERALL, correct, retry, turn, now)
            for member in range(first, first + most):
                row = (1 + get(sets, member)) * _WIDTH
                if row == _OVERALL:
                    continue
                _describe(rows, row, described, out + _CONCEPT, 1 / count, turn, now)
                _count(rows, row, correct, retry, turn, now)
            if item >= 0:
                row = (first_item + item) * _WIDTH
                _describe(rows, row, described, out + _ITEM, 1.0, turn, now)
                _count(rows, row, correct, retry, turn, now)
            if correct != STUDY:
                last_item = item
        for n in range(begin, end):
            for place in range(_WIDTH):
                store(rows, place, 0)
                store(rows, (first_item + max(get(items, n), 0)) * _WIDTH + place, 0)
                for member in range(get(activities, n) * most, (get(activities, n) + 1) * most):
                    store(rows, (1 + get(sets, member)) * _WIDTH + place, 0)
