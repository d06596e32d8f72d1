"""A logistic model with random effects: the yardstick for a class that has answered little.

The logit of an answer is an intercept, plus an effect each for its learner, its item, its concept
and the pair of learner and concept. An answer with several concepts takes the mean of their
effects. It shares no code with the model that it is compared with.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit

from ebbtrace.arrays import Floats

SPREADS = {"learner": 0.9, "concept": 0.8, "item": 1.0, "pair": 0.5}
"""The standard deviation of each kind of effect, in logits."""


@dataclass(frozen=True, eq=False)
class RandomEffects:
    intercept: float
    effects: dict[str, dict[object, float]]
    """The posterior mode of each kind of effect, by name. One that is not listed is 0."""
    asked: dict[str, Floats]
    """For each concept, what the item and its concepts added to the logit of each answer."""

    def chance(self, learner: str, concept: str) -> float:
        """Give the mean forecast over the concept's items, weighted by their answers."""
        own = self.effects["learner"].get(learner, 0)
        own += self.effects["pair"].get((learner, concept), 0)
        return float(expit(self.intercept + own + self.asked.get(concept, 0)).mean())


def fit_random_effects(answers: pd.DataFrame) -> RandomEffects:
    """Find the posterior mode. `answers` has a `learner`, a `concept` and a score in `correct`.

    Several concepts are given as a list. An answer's `item` may be missing, and so may that column.
    """
    answers = answers.reset_index(drop=True)
    links = answers.explode("concept")
    links["pair"] = list(zip(links["learner"], links["concept"], strict=True))
    row = links.index.to_numpy()
    share = 1 / np.bincount(row)[row]

    names, designs = {}, {}
    for kind in SPREADS:
        code, names[kind] = pd.factorize(links.reindex(columns=[kind])[kind])
        named = code >= 0
        designs[kind] = sparse.csr_array(
            (share[named], (row[named], code[named])), shape=(len(answers), len(names[kind]))
        )
    # In units of its own spread each effect has the same prior, which conditions the search well.
    scaled = sparse.hstack([SPREADS[kind] * designs[kind] for kind in SPREADS], format="csr")
    intercept, mode = _mode(scaled, answers["correct"].to_numpy(float))
    parts = np.split(mode, np.cumsum([len(each) for each in names.values()])[:-1])
    found = {kind: SPREADS[kind] * part for kind, part in zip(SPREADS, parts, strict=True)}

    ease = designs["item"] @ found["item"] + designs["concept"] @ found["concept"]
    return RandomEffects(
        intercept,
        {kind: dict(zip(names[kind], found[kind], strict=True)) for kind in SPREADS},
        {str(name): ease[own.index] for name, own in links.groupby("concept")},
    )


def _mode(design: sparse.csr_array, correct: Floats) -> tuple[float, Floats]:
    """Fit a free intercept, and weights whose prior is a standard normal."""

    def loss(point: Floats) -> tuple[float, Floats]:
        weights = point[1:]
        logit = point[0] + design @ weights
        error = expit(logit) - correct
        value = np.logaddexp(0, logit).sum() - correct @ logit + weights @ weights / 2
        return value, np.append(error.sum(), error @ design + weights)

    start = np.zeros(design.shape[1] + 1)
    options = {"ftol": 1e-14, "gtol": 1e-6}
    point = minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x
    return float(point[0]), point[1:]
