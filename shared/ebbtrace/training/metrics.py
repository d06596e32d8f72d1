"""How good forecasts are. A score of 0.6 counts as 0.6 of a right answer and 0.4 of a wrong one.

A study row has no score, and counts in none of these figures.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypedDict

import numpy as np
from scipy.special import stdtrit, xlogy

from ebbtrace.arrays import Flags, Floats, Integers

_CALIBRATION_BINS = 10
SUREST = 1e-7


class Scores(TypedDict):
    auc: float | None
    """The area under the ROC curve, or None when all answers have the same score."""
    log_loss: float
    brier: float
    ece: float
    answers: int


def is_scored(correct: Floats) -> Flags:
    """Mark the answers. A study row is NaN in a log and STUDY, which is negative, in histories."""
    return correct >= 0


def without_study(correct: Floats, *columns: Floats) -> tuple[Floats, ...]:
    """Leave the study rows out of `correct`, and out of each column beside it."""
    keep = is_scored(correct)
    return tuple(column[keep] for column in (correct, *columns))


def score(correct: Floats, chance: Floats) -> Scores:
    correct, chance = without_study(correct, chance)
    return Scores(
        auc=auc(correct, chance),
        log_loss=float(log_losses(correct, chance).mean()),
        brier=float(np.mean((correct - chance) ** 2)),
        ece=calibration_error(correct, chance),
        answers=len(correct),
    )


def score_folds(correct: Sequence[Floats], chances: Sequence[Floats]) -> Scores:
    """Score the forecasts of all folds together, but take the mean of the folds' own AUCs.

    A fold of easy answers leaves hard ones to train on, so ranks across folds would run backwards.
    """
    aucs = [found for found in map(auc, correct, chances) if found is not None]
    together = score(np.concatenate(correct), np.concatenate(chances))
    together["auc"] = float(np.mean(aucs)) if aucs else None
    return together


def auc(correct: Floats, chance: Floats) -> float | None:
    correct, chance = without_study(correct, chance)
    if not len(correct) or np.ptp(correct) == 0:
        return None
    tie = np.unique(chance, return_inverse=True)[1]
    right, wrong = np.bincount(tie, correct), np.bincount(tie, 1 - correct)
    return float(right @ (wrong.cumsum() - wrong / 2) / (right.sum() * wrong.sum()))


def log_losses(correct: Floats, chance: Floats) -> Floats:
    """Give each row's log loss, which is 0 for a study row."""
    chance = np.clip(chance, SUREST, 1 - SUREST)
    return np.where(is_scored(correct), -xlogy(correct, chance) - xlogy(1 - correct, 1 - chance), 0)


class Gain(NamedTuple):
    """A mean per answer, such as a fall in log loss, with its 95% interval."""

    mean: float
    low: float
    high: float


def log_loss_gain(correct: Floats, before: Floats, after: Floats, learner: Integers) -> Gain:
    """Measure the fall in log loss. The interval treats learners, not answers, as independent."""
    learner = learner[is_scored(correct)]
    correct, before, after = without_study(correct, before, after)
    return mean_gain(log_losses(correct, before) - log_losses(correct, after), learner)


def mean_gain(gains: Floats, learner: Integers) -> Gain:
    """Average each answer's gain, with an interval whose independent units are the learners."""
    mean, count = float(gains.mean()), len(np.unique(learner))
    if count < 2:
        return Gain(mean, -np.inf, np.inf)
    spread = np.sum(np.bincount(learner, gains - mean) ** 2) * count / (count - 1)
    margin = float(stdtrit(count - 1, 0.975) * np.sqrt(spread) / len(gains))
    return Gain(mean, mean - margin, mean + margin)


def calibration_error(correct: Floats, chance: Floats) -> float:
    """Give the expected calibration error (ECE), over bins of equal width."""
    correct, chance = without_study(correct, chance)
    errors = np.bincount(calibration_bins(chance), weights=correct - chance)
    return float(np.abs(errors).sum() / len(correct))


def calibration_bins(chance: Floats) -> Integers:
    """Put each forecast in one of the bins, which are of equal width."""
    return np.minimum(chance * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(np.int64)
