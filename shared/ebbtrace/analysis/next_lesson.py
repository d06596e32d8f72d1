"""Scoring `chance` against the next lesson, beside the regression that an analyst would write."""

from typing import TypedDict

import numpy as np
from scipy import sparse

from ebbtrace.arrays import Flags, Floats
from ebbtrace.lessons.chances import Chances
from ebbtrace.lessons.cuts import Cuts, cut, lesson_starts, sample
from ebbtrace.logs.log import Log
from ebbtrace.model.counters import TALLY
from ebbtrace.model.model import Model
from ebbtrace.training.metrics import auc, log_losses

_FOLDS = 5
# The regression would be slow on more, and no more exact.
_MOST_TURNS, _MOST_ANSWERS = 20_000, 1_000_000
_LONG_DELAY = 2


class LessonScores(TypedDict):
    answers: int
    log_loss: float
    auc: float | None
    mean_chance: float
    share_right: float
    regression_log_loss: float | None
    """None where there are too few learners to fit it."""
    bias_within_two_days: float | None
    """The mean chance less the share right, after the shorter rests."""
    bias_after_two_days: float | None


def next_lesson(model: Model, log: Log, is_test: Flags | None = None) -> LessonScores | None:
    """Score the first answers of lessons on practised concepts. None if the log has no such answer.

    The regression is fitted to the answers outside `is_test`. Without that, it is scored on each
    fifth of the learners in turn, after a fit to the others.
    """
    if not lesson_starts(log).any():
        return None
    chances = Chances.of(model, log.concepts)
    sampled = sample(log, _MOST_TURNS, _MOST_ANSWERS)
    log, is_test = log.select(sampled), None if is_test is None else is_test[sampled]
    cuts = cut(chances.concepts, log, lesson_starts(log)).practised()
    fold = cuts.learner % _FOLDS if is_test is None else is_test[cuts.answer]
    scored = np.full(len(fold), True) if is_test is None else is_test[cuts.answer]
    if not scored.any():
        return None
    features, rival = _features(cuts), np.full(len(fold), np.nan)
    for held_out in (fold == each for each in np.unique(fold[scored])):
        if not held_out.all():
            rival[held_out] = _regression(features, cuts.correct, held_out)
    chance, correct = chances.chance(cuts.outlook, cuts.days)[scored], cuts.correct[scored]
    is_long, rival_loss = cuts.days[scored] > _LONG_DELAY, log_losses(correct, rival[scored]).mean()

    def bias(among: Flags) -> float | None:
        return float((chance - correct)[among].mean()) if among.any() else None

    return LessonScores(
        answers=len(correct),
        log_loss=float(log_losses(correct, chance).mean()),
        auc=auc(correct, chance),
        mean_chance=float(chance.mean()),
        share_right=float(correct.mean()),
        regression_log_loss=None if np.isnan(rival_loss) else float(rival_loss),
        bias_within_two_days=bias(~is_long),
        bias_after_two_days=bias(is_long),
    )


def _features(cuts: Cuts) -> sparse.csr_array:
    """Give the concept, the record on it and overall, the last answer, and the days since."""
    own, overall = (
        dict(zip(TALLY, rows.T.numpy(), strict=True))
        for rows in (cuts.outlook.counters.concept[:, 0], cuts.outlook.counters.learner)
    )
    columns = [own["last"], np.log(own["idle"] + cuts.days), np.log(cuts.days)]
    for row in (own, overall):
        right, wrong = ((row["answers"] + side * row["balance"]) / 2 for side in (1, -1))
        columns += [np.log((right + 1) / (wrong + 1)), np.log(row["answers"])]
    concept = sparse.eye_array(len(cuts.outlook.apart.fades), format="csr")
    numbers = np.stack(columns, axis=1)
    scaled = (numbers - numbers.mean(0)) / numbers.std(0).clip(min=1e-6)
    return sparse.hstack(
        [concept[cuts.outlook.concept.numpy()], sparse.csr_array(scaled)], format="csr"
    )


def _regression(features: sparse.csr_array, correct: Floats, held_out: Flags) -> Floats:
    from sklearn.linear_model import LogisticRegression  # Half a second, which `predict` is spared.

    # Each answer is partly right and partly wrong, so that partial credit counts.
    rows, score = features[~held_out], correct[~held_out]
    outcome, weight = np.repeat([1, 0], len(score)), np.concatenate([score, 1 - score]) + 1e-9
    fitted = LogisticRegression(max_iter=1000).fit(sparse.vstack([rows, rows]), outcome, weight)
    return np.asarray(fitted.predict_proba(features[held_out])[:, 1])
