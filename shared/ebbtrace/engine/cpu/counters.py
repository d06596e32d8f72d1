"""`model.counters` for whole histories, in one compiled pass."""

import math
from typing import Any, NamedTuple

import numpy as np

from ebbtrace.arrays import Floats, Integers
from ebbtrace.engine.chunks import by_chunk
from ebbtrace.engine.cpu.compiling import called, compiled, plain
from ebbtrace.engine.cpu.lanes import accumulate, get, store
from ebbtrace.engine.protocol import Stops
from ebbtrace.model.counters import (
    DESCRIBED,
    FEATURES,
    LESSON_BREAK,
    MINUTES,
    RECENCY,
    RETRY,
    STREAKS,
    TALLY,
    TRY_RECENCY,
)
from ebbtrace.model.step import STUDY

# Here a row holds the time of its last answer in place of `idle`, which saves ageing every row.
_WIDTH = len(TALLY)
_ANSWERS, _TRIES, _STREAK, _BALANCE, _TRY_BALANCE, _LAST = range(6)
_RECENT, _TRY_RECENT, _TURN, _RETRIES, _RECALLS, _TIME = range(6, _WIDTH)
# As a plain 0, numba would compile its callees once more for that one value.
_OVERALL: Any = np.int64(0)
_LEARNER, _ITEM, _CONCEPT = range(0, RETRY, DESCRIBED)


class _Answers(NamedTuple):
    offsets: Integers
    sets: Integers
    activity: Integers
    item: Integers
    gap: Floats
    correct: Floats


def features(
    offsets: Integers,
    sets: Integers,
    activity: Integers,
    item: Integers,
    gap: Floats,
    correct: Floats,
) -> Floats:
    """Compute every answer's features. −1 pads the concepts in `sets`, and marks no `item`."""
    result, none = np.zeros((len(correct), FEATURES), dtype=np.float32), np.zeros(0, np.int64)
    answers, at = _Answers(offsets, sets, activity, item, gap, correct), Stops(none, none, none)
    _run(answers, np.zeros(0, np.float32), at, result.ravel(), np.zeros(0, np.float32))
    return result


def tallies(
    offsets: Integers,
    sets: Integers,
    activity: Integers,
    retry: Floats,
    gap: Floats,
    correct: Floats,
    at: Stops,
) -> Floats:
    """Give [stops, 2, TALLY], the learner's counters and the concept's. Stops are in order."""
    result = np.zeros((len(at.done), 2, _WIDTH), np.float32)
    answers = _Answers(offsets, sets, activity, np.full(len(gap), -1), gap, correct)
    _run(answers, retry, at, np.zeros(0, np.float32), result.ravel())
    return result


def _run(answers: _Answers, retry: Floats, at: Stops, described: Floats, counted: Floats) -> None:
    integers = (plain(column, np.int64) for column in answers[:4])
    answers = _Answers._make((*integers, *(plain(c, np.float64) for c in answers[4:])))
    at = Stops(*(plain(column, np.int64) for column in at))
    first_item = 2 + int(max(answers.sets.max(initial=0), at.concept.max(initial=0)))
    size, retry = (first_item + answers.item.max(initial=0) + 1) * _WIDTH, plain(retry, np.float32)

    def fill(first: int, last: int) -> None:
        own = answers._replace(offsets=answers.offsets[first : last + 1])
        low, high = np.searchsorted(at.learner, [first, last])
        stops = Stops(at.learner[low:high] - first, at.done[low:high], at.concept[low:high])
        _fill(own, retry, stops, np.zeros(size), first_item, described, counted[2 * _WIDTH * low :])

    list(by_chunk(fill, answers.offsets))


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
def _fill(
    answers: _Answers,
    retries: Floats,
    at: Stops,
    rows: Floats,
    first_item: int,
    described: Floats,
    counted: Floats,
) -> None:
    """Fill the result that is not empty. `rows` are the learner's, the concepts', the items'."""
    offsets, sets, activities, items, gaps, scores = answers
    most, stop, describes = sets.shape[1], 0, len(described) > 0
    for learner in range(len(offsets) - 1):
        begin, end, now, last_item = get(offsets, learner), get(offsets, learner + 1), 0.0, -1
        for n in range(begin, end + 1):
            while (
                stop < len(at.done)
                and get(at.learner, stop) == learner
                and get(at.done, stop) == n - begin
            ):
                row, own = (1 + get(at.concept, stop)) * _WIDTH, (2 * stop + 1) * _WIDTH
                for place in range(_TIME):
                    store(counted, own - _WIDTH + place, get(rows, place))
                    store(counted, own + place, get(rows, row + place))
                store(counted, own + _TIME, now - get(rows, row + _TIME))
                stop += 1
            if n == end:
                break
            now += get(gaps, n)
            item, correct, turn = get(items, n), get(scores, n), get(rows, _ANSWERS) + 1
            retry = item >= 0 and item == last_item if describes else get(retries, n) > 0
            first, out, count = get(activities, n) * most, n * FEATURES, 0
            for member in range(first, first + most):
                count += get(sets, member) >= 0
            if describes:
                _describe(rows, _OVERALL, described, out + _LEARNER, 1.0, turn, now)
                store(described, out + RETRY, retry)
                store(described, out + RETRY + 1, math.log(1 + get(rows, _RETRIES)))
            _count(rows, _OVERALL, correct, retry, turn, now)
            for member in range(first, first + most):
                row = (1 + get(sets, member)) * _WIDTH
                if row == _OVERALL:
                    continue
                if describes:
                    _describe(rows, row, described, out + _CONCEPT, 1 / count, turn, now)
                if get(rows, row + _ANSWERS) > 0 and now - get(rows, row + _TIME) > LESSON_BREAK:
                    accumulate(rows, row + _RECALLS, max(correct, 0.0))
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
