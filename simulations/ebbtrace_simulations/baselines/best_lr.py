"""Best-LR (Gervet et al. 2020): logistic regression on the question and on earlier answers.

Its features are the item, the concepts, and log(1 + n) of the learner's right and wrong answers
so far: on each of those concepts, on the item, and in all.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from ebbtrace.arrays import Floats, Integers
from ebbtrace.engine.threads import keeping_cores
from ebbtrace.logs.log import NO_ITEM, Log
from ebbtrace.training.metrics import log_losses
from ebbtrace_simulations.baselines.history import log_counts
from ebbtrace_simulations.baselines.vocabulary import UNKNOWN, Vocabulary
from ebbtrace_simulations.cohorts.partitions import set_aside

_PENALTIES = (100.0, 30.0, 10.0, 3.0, 1.0, 0.3, 0.1)


@dataclass(frozen=True, eq=False)
class BestLr:
    vocabulary: Vocabulary
    weights: Floats
    intercept: float
    penalty: float
    """The penalty multiplies half the sum of squared weights. It is scikit-learn's 1 / C."""

    def chances(self, log: Log) -> Floats:
        return np.asarray(expit(features(log, self.vocabulary) @ self.weights + self.intercept))


@keeping_cores()
def fit_best_lr(log: Log, seed: int = 0) -> BestLr:
    """Lighten the penalty for as long as validation improves, then train on every learner."""
    vocabulary = Vocabulary(log.concepts, log.items)
    training, validation = set_aside(log, seed)
    examples, checks = _examples(training, vocabulary), features(validation, vocabulary)
    regression = LogisticRegression(solver="newton-cg", tol=1e-5, warm_start=True)
    least, chosen = np.inf, _PENALTIES[0]
    for penalty in _PENALTIES:
        regression.set_params(C=1 / penalty).fit(*examples)
        loss = log_losses(validation.correct, regression.predict_proba(checks)[:, 1]).mean()
        if loss >= least:
            break
        least, chosen = loss, penalty
    regression.set_params(C=1 / chosen).fit(*_examples(log, vocabulary))
    return BestLr(vocabulary, regression.coef_[0], float(regression.intercept_[0]), chosen)


def features(log: Log, vocabulary: Vocabulary) -> Any:
    """Build a sparse matrix of features, with a row for each answer."""
    codes, item = vocabulary.concept_codes(log), vocabulary.item_codes(log)
    answer, concept = np.nonzero(codes != UNKNOWN)[0], codes[codes != UNKNOWN] - 1
    on_concept = log_counts(log.correct[answer], log.learner[answer], concept)
    # This uses the log's own item codes, so that the history of a new item counts too.
    on_item = log_counts(log.correct, log.learner, log.item) * (log.item != NO_ITEM)[:, None]
    known = np.flatnonzero(item != UNKNOWN)

    def block(values: Floats, rows: Integers, columns: Integers, width: int) -> Any:
        return sparse.coo_array((values, (rows, columns)), shape=(len(log), width))

    return sparse.hstack(
        [
            block(np.ones(len(known)), known, item[known] - 1, len(vocabulary.items)),
            *(
                block(values, answer, concept, len(vocabulary.concepts))
                for values in (np.ones(len(answer)), *on_concept.T)
            ),
            sparse.coo_array(np.hstack([on_item, log_counts(log.correct, log.learner)])),
        ],
        format="csr",
    )


def _examples(log: Log, vocabulary: Vocabulary) -> tuple[Any, Floats, Floats]:
    """Return rows, labels and weights. Partial credit is split into a right and a wrong row."""
    rows = features(log, vocabulary)
    # Add a featureless half-right answer, so that both labels occur in any log.
    rows = sparse.vstack([rows, sparse.csr_array((1, rows.shape[1]))], format="csr")
    correct = np.append(log.correct, 0.5)
    weights = np.column_stack([1 - correct, correct])
    answer, label = np.nonzero(weights)
    return rows[answer], label.astype(np.float64), weights[answer, label]
