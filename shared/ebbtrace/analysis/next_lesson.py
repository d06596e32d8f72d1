"""Scoring `chance` against the next lesson, beside the regression that an analyst would write."""

from typing import NamedTuple, TypedDict

import numpy as np
from scipy import sparse

from ebbtrace.arrays import Flags, Floats, Integers
from ebbtrace.lessons.chances import Chances, linked_by
from ebbtrace.lessons.cuts import lesson_starts, returns, sample
from ebbtrace.lessons.returns import Returns
from ebbtrace.logs.log import DAY, Log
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


class Lessons(NamedTuple):
    """The answers that are scored, each with the chance that was shown and the regression's."""

    correct: Floats
    chance: Floats
    regression: Floats
    learner: Integers
    days: Floats

    def scores(self) -> LessonScores:
        correct, chance, is_long = self.correct, self.chance, self.days > _LONG_DELAY
        rival_loss = log_losses(correct, self.regression).mean()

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


def next_lesson(model: Model, log: Log, is_test: Flags | None = None) -> LessonScores | None:
    found = lessons_of(model, log, is_test)
    return found.scores() if found else None


def lessons_of(model: Model, log: Log, is_test: Flags | None = None) -> Lessons | None:
    """Forecast the first answers of lessons on practised concepts. None if there are none.

    The regression is fitted to the answers outside `is_test`. Without that, it is scored on each
    fifth of the learners in turn, after a fit to the others.
    """
    if not lesson_starts(log).any():
        return None
    chances = Chances.of(linked_by(model, log), log.concepts)
    sampled = sample(log, _MOST_TURNS, _MOST_ANSWERS)
    log, is_test = log.select(sampled), None if is_test is None else is_test[sampled]
    cuts = returns(chances, log)
    fold = cuts.learner % _FOLDS if is_test is None else is_test[cuts.answer]
    scored = np.full(len(fold), True) if is_test is None else is_test[cuts.answer]
    if not scored.any():
        return None
    features, rival = _features(cuts, log), np.full(len(fold), np.nan)
    for held_out in (fold == each for each in np.unique(fold[scored])):
        if not held_out.all():
            rival[held_out] = _regression(features, cuts.correct, held_out)
    chance = chances.chance(cuts.outlook, cuts.days)
    columns = cuts.correct, chance, rival, cuts.learner, cuts.days
    return Lessons._make(column[scored] for column in columns)


def _features(cuts: Returns, log: Log) -> sparse.csr_array:
    """Give the concept, the record on it and overall, the last answer, and the days since."""
    assert log.time is not None
    first = np.searchsorted(log.learner, cuts.learner)
    totals = (np.append(0, np.nancumsum(column)) for column in (log.is_answer, log.correct))
    overall = [total[cuts.begin] - total[first] for total in totals]
    own = [cuts.outlook.counted(name).numpy() for name in ("answers", "right")]
    idle = (log.time[cuts.begin] - log.time[cuts.last]) / DAY
    columns = [log.correct[cuts.last], np.log(idle), np.log(cuts.days)]
    for answers, right in (own, overall):
        columns += [np.log((right + 1) / (answers - right + 1)), np.log(answers)]
    places = cuts.outlook.concept.numpy()
    concept = sparse.eye_array(places.max() + 1, format="csr")[places]
    numbers = np.stack(columns, axis=1)
    scaled = (numbers - numbers.mean(0)) / numbers.std(0).clip(min=1e-6)
    return sparse.hstack([concept, sparse.csr_array(scaled)], format="csr")


def _regression(features: sparse.csr_array, correct: Floats, held_out: Flags) -> Floats:
    from sklearn.linear_model import LogisticRegression  # Half a second, which `predict` is spared.

    # Each answer is partly right and partly wrong, so that partial credit counts.
    rows, score = features[~held_out], correct[~held_out]
    outcome, weight = np.repeat([1, 0], len(score)), np.concatenate([score, 1 - score]) + 1e-9
    fitted = LogisticRegression(max_iter=1000).fit(sparse.vstack([rows, rows]), outcome, weight)
    return np.asarray(fitted.predict_proba(features[held_out])[:, 1])
