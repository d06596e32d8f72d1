"""The second paper's learners: one hidden skill, and a context that shifts each answer's odds."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from ebbtrace.analysis.bkt import fit_bkt
from ebbtrace.arrays import Floats
from ebbtrace.logs.reader import read_log

_ANSWERS = 30
_PRIOR, _LEARN, _GUESS, _SLIP = 0.25, 0.12, 0.2, 0.1
CONTEXT_EFFECT = "(c − ½)(1 + sin πd) − d"


class Sample(NamedTuple):
    """Every array is [learners, answers], and `features` has a last axis of four."""

    correct: Floats
    features: Floats
    """The features z are difficulty d, format c, position, and the smoothed share right so far."""
    bkt: Floats
    """Forecasts of a BKT fitted to the training learners."""
    exact: Floats
    """Forecasts of the filter that knows the generator."""


def splits(learners: int) -> tuple[slice, slice, slice]:
    """Return the slices of training, validation and test learners."""
    first, second = learners * 3 // 5, learners * 4 // 5
    return slice(first), slice(first, second), slice(second, None)


def draw_sample(seed: int, learners: int, *, context: bool) -> Sample:
    rng, shape = np.random.default_rng(seed), (learners, _ANSWERS)
    difficulty, form = rng.uniform(-1, 1, shape), rng.integers(2, size=shape)
    effect = context * ((form - 0.5) * (1 + np.sin(np.pi * difficulty)) - difficulty)
    if_unknown, if_known = expit(logit(_GUESS) + effect), expit(logit(1 - _SLIP) + effect)
    turn = np.broadcast_to(np.arange(_ANSWERS), shape)
    known_from = (rng.random(learners) >= _PRIOR) * rng.geometric(_LEARN, learners)
    chance = np.where(turn >= known_from[:, None], if_known, if_unknown)
    correct = (rng.random(shape) < chance).astype(float)
    share_right = (1 + correct.cumsum(1) - correct) / (turn + 2)
    features = np.stack([difficulty, form, turn / (_ANSWERS - 1), share_right], axis=-1)
    return Sample(correct, features, _bkt(correct), _exact(correct, if_unknown, if_known))


def _bkt(correct: Floats) -> Floats:
    learner = np.arange(len(correct)).repeat(_ANSWERS)
    log = read_log(
        pd.DataFrame({"learner": learner, "concept": "skill", "correct": correct.ravel()})
    )
    training, _, _ = splits(len(correct))
    chance = np.empty(correct.size)
    chance[log.row] = fit_bkt(log.select(learner[log.row] < training.stop)).chances(log)
    return chance.reshape(correct.shape)


def _exact(correct: Floats, if_unknown: Floats, if_known: Floats) -> Floats:
    chance, known = np.empty_like(correct), np.full(len(correct), _PRIOR)
    for turn in range(_ANSWERS):
        right = known * if_known[:, turn]
        chance[:, turn] = total = right + (1 - known) * if_unknown[:, turn]
        seen = np.where(correct[:, turn], right / total, (known - right) / (1 - total))
        known = seen + (1 - seen) * _LEARN
    return chance
