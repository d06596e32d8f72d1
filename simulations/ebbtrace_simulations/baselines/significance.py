"""Whether one model's forecasts beat another's on the same answers by more than chance.

As in `ebbtrace.training.metrics`, a score of 0.6 is 0.6 of a right answer and 0.4 of a wrong one.
Given each answer's `fold`, an AUC is the mean of the folds' own.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from ebbtrace.arrays import Floats, Integers
from ebbtrace.training.metrics import is_scored, log_losses, without_study

DRAWS = 2000
LEAST_LEARNERS = 10
"""Resampling fewer learners says little about others: two who agree would give p = 0.001."""


class Difference(NamedTuple):
    """The first model's figure less the second's, its 95% interval and its two-sided p-value."""

    difference: float
    low: float
    high: float
    p: float


def delong(
    correct: Floats, first: Floats, second: Floats, fold: Integers | None = None
) -> Difference | None:
    """DeLong's test of two AUCs, in O(n log n). It takes all answers to be independent.

    The two parts of a partial score stay one observation. The result is None unless each fold that
    has an AUC has two answers' worth each of right and wrong.
    """
    by_fold = [_delong(correct[own], first[own], second[own]) for own in _folds(correct, fold)]
    found = [each for each in by_fold if each]
    if not found or len(found) < len(by_fold):
        return None
    differences, errors = np.array(found).T
    difference, error = float(differences.mean()), float(np.linalg.norm(errors) / len(errors))
    p = float(2 * ndtr(-abs(difference) / error)) if error else float(difference == 0)
    margin = float(ndtri(0.975)) * error
    return Difference(difference, difference - margin, difference + margin, p)


def _folds(correct: Floats, fold: Integers | None) -> list[Integers]:
    """Give the places of each fold's answers, unless they are all alike and so have no AUC."""
    answers = np.flatnonzero(is_scored(correct))
    parts = [answers] if fold is None else [answers[fold[answers] == n] for n in np.unique(fold)]
    return [own for own in parts if len(own) and np.ptp(correct[own])]


def _delong(correct: Floats, first: Floats, second: Floats) -> tuple[float, float] | None:
    """Give the difference of one fold's AUCs, and its standard error."""
    wrong = 1 - correct
    rights, wrongs = float(correct.sum()), float(wrong.sum())
    if min(rights, wrongs) < 2:
        return None
    one, other = _Ranking(first), _Ranking(second)
    # The gap between the models in the share of wrong answers that an answer outranks,
    # and in the share of right answers that outrank it.
    as_right = (one.below(wrong) - other.below(wrong)) / wrongs
    as_wrong = (other.below(correct) - one.below(correct)) / rights
    difference = float(correct @ as_right / rights)
    influence = correct * (as_right - difference) / np.sqrt(rights * (rights - 1))
    influence += wrong * (as_wrong - difference) / np.sqrt(wrongs * (wrongs - 1))
    return difference, float(np.linalg.norm(influence))


def bootstrap(
    correct: Floats,
    first: Floats,
    second: Floats,
    learner: Integers,
    seed: int,
    draws: int = DRAWS,
    fold: Integers | None = None,
) -> dict[str, Difference | None]:
    """Differences in `auc` and `log_loss`, with percentile intervals from resampling learners.

    Each draw scores both models. A figure is None if learners are too few, or it is undefined.
    """
    names, learner = np.unique(learner[is_scored(correct)], return_inverse=True)
    fold = None if fold is None else fold[is_scored(correct)]
    correct, first, second = without_study(correct, first, second)
    count, rng = len(names), np.random.default_rng(seed)
    if count < LEAST_LEARNERS:
        return {"auc": None, "log_loss": None}
    folds = [
        (learner[own], correct[own], _Ranking(first[own]), _Ranking(second[own]))
        for own in _folds(correct, fold)
    ]
    losses = np.bincount(learner, log_losses(correct, first) - log_losses(correct, second))
    lengths = np.bincount(learner)

    def differences(copies: Integers) -> tuple[float, float]:
        aucs = []
        for learners, scores, one, other in folds:
            weight = copies[learners]
            right = weight * scores
            aucs.append(one.auc(right, weight - right) - other.auc(right, weight - right))
        defined = [auc for auc in aucs if not np.isnan(auc)] or [np.nan]
        return float(np.mean(defined)), float(copies @ losses / (copies @ lengths))

    auc, log_loss = differences(np.ones(count, dtype=int))
    resamples = (rng.integers(count, size=count) for _ in range(draws))
    drawn = np.array([differences(np.bincount(draw, minlength=count)) for draw in resamples])
    return {
        "auc": _percentiles(auc, drawn[:, 0]) if folds else None,
        "log_loss": _percentiles(log_loss, drawn[:, 1]),
    }


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values by Holm's method, which limits the chance of any false finding among them."""
    order = np.argsort(p_values)
    stepped = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return [float(p) for p in np.minimum(stepped, 1)[np.argsort(order)]]


def _percentiles(difference: float, drawn: Floats) -> Difference:
    drawn = drawn[~np.isnan(drawn)]
    low, high = np.quantile(drawn, [0.025, 0.975])
    beyond = min(np.sum(drawn <= 0), np.sum(drawn >= 0))
    p = min(2 * (beyond + 1) / (len(drawn) + 1), 1)
    return Difference(difference, float(low), float(high), float(p))


class _Ranking:
    """Forecasts sorted once, so that each weighting of the answers takes linear time."""

    def __init__(self, chance: Floats) -> None:
        self.rank = np.unique(chance, return_inverse=True)[1]

    def below(self, weight: Floats) -> Floats:
        """Sum, for each answer, the weights of those with a lower forecast. Ties count half."""
        return self._below_each_rank(weight)[self.rank]

    def auc(self, right: Floats, wrong: Floats) -> float:
        pairs = right.sum() * wrong.sum()
        wins = np.bincount(self.rank, right) @ self._below_each_rank(wrong)
        return float(wins / pairs) if pairs else np.nan

    def _below_each_rank(self, weight: Floats) -> Floats:
        tied = np.bincount(self.rank, weight)
        return np.cumsum(tied) - tied / 2
