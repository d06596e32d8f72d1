"""Cutting histories where lessons begin, to see what was known then and what came next."""

import numpy as np

from ebbtrace.arrays import Flags
from ebbtrace.engine.encoding import gaps
from ebbtrace.lessons.chances import Chances
from ebbtrace.lessons.returns import Returns, returns_in
from ebbtrace.lessons.shown import LESSON_BREAK
from ebbtrace.logs.log import Log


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
    return returns_in(chances, chances.encode(log))
