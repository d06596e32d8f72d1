"""Cutting histories where lessons begin, to see what was known then and what came next."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ebbtrace.arrays import Flags, Floats, Integers
from ebbtrace.engine.encoding import gaps
from ebbtrace.lessons.chances import Chances
from ebbtrace.lessons.shown import LESSON_BREAK, Outlook
from ebbtrace.logs.log import Log

_RETURN_WEIGHT = 3.0
"""New questions that go better may be easier, or the class may have learnt. So they count more."""


class Returns(NamedTuple):
    """Each lesson's first answers on each practised concept, with the learner as they were before.

    Answers that share a time are all first.
    """

    outlook: Outlook
    days: Floats
    """The days of rest before the lesson."""
    correct: Floats
    ease: Floats
    """The ease of the question that was asked."""
    learner: Integers
    answer: Integers
    """The answer's place in the log."""
    begin: Integers
    """The place of the lesson's first row."""
    last: Integers
    """The place of the learner's last answer on the concept before the lesson."""
    trend: Floats
    """[K] How much a concept's ease rises when the answers of such lessons count more."""


def lesson_starts(log: Log) -> Flags:
    """Mark each answer that follows a rest of over six hours."""
    return gaps(log, "days") > LESSON_BREAK


def sample(log: Log, turns: int = 1500, answers: int = 150_000, seed: int = 0) -> Flags:
    """Mark the first `turns` answers of as many learners, drawn at random, as `answers` allows.

    A few weights or bins need no more than this.
    """
    lengths = np.bincount(log.learner)
    turn = np.arange(len(log)) - (lengths.cumsum() - lengths)[log.learner]
    order = np.random.default_rng(seed).permutation(len(lengths))
    is_chosen = np.empty(len(lengths), dtype=bool)
    is_chosen[order] = lengths.clip(max=turns)[order].cumsum() <= answers
    return np.asarray(is_chosen[log.learner] & (turn < turns))


def returns(chances: Chances, log: Log) -> Returns:
    """Find where a lesson comes back to a concept that the learner answered in an earlier one."""
    answers = chances.encode(log)
    begins = np.flatnonzero(lesson_starts(log) | (np.diff(log.learner, prepend=-1) != 0))
    answer, concept = answers.entries()
    pair = log.learner[answer].astype(np.int64) * len(chances.is_known) + concept
    order = np.argsort(pair, kind="stable")
    answer, concept, pair = answer[order], concept[order], pair[order]
    begin = begins[np.searchsorted(begins, answer, "right") - 1]

    is_new_pair = np.diff(pair, prepend=-1) != 0
    opens = is_new_pair | (np.diff(begin, prepend=-1) != 0)
    first = np.maximum.accumulate(opens * np.arange(len(opens)))
    moment = np.cumsum(answers.pause != 0)[answer]
    is_return = ~is_new_pair[first]
    typical, count = expit(answers.ease[answer]), len(chances.is_known)

    def mean_ease(weights: Floats) -> Floats:
        right, wrong = (np.bincount(concept, weights * p, count) for p in (typical, 1 - typical))
        return np.asarray(np.log((right + 1) / (wrong + 1)))

    trend = mean_ease(np.where(is_return, _RETURN_WEIGHT, 1)) - mean_ease(np.ones(len(answer)))
    kept = is_return & (moment == moment[first])
    last, answer, begin = answer[first[kept] - 1], answer[kept], begin[kept]

    learner = log.learner[answer]
    outlook = chances.outlook(answers, learner, begin - answers.offsets[learner], concept[kept])
    return Returns(
        outlook,
        answers.pause[begin],
        log.correct[answer],
        answers.ease[answer],
        learner,
        answer,
        begin,
        last,
        trend,
    )
