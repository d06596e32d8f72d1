"""Fitting a model's readout to the first answers of lessons, within what common sense allows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy import optimize, sparse
from scipy.special import expit

from ebbtrace.arrays import Floats
from ebbtrace.lessons.cuts import cuts_to_learn_from, sample
from ebbtrace.lessons.outlook import Concepts, Outlook
from ebbtrace.logs.log import Log
from ebbtrace.model.model import Model
from ebbtrace.model.readout import SIGNS, Readout

# A few weights need no more than this, and histories are replayed an answer at a time.
_MOST_TURNS, _MOST_ANSWERS = 1500, 150_000
# Penalties on the squared distance from the usual weights, and on each concept's offsets.
_WEIGHT_PENALTY, _SHARED_PENALTY, _OFFSET_PENALTY = 3.0, 0.5, 2.0
_RULE_PENALTY = 300.0
_MINUTE, _WEEK = 1 / 1440, 7.0


def with_readout(model: Model, log: Log, seed: int) -> Model:
    return replace(model, readout=fit_readout(model, log, seed))


def fit_readout(model: Model, log: Log | None = None, seed: int = 0) -> Readout:
    """Fit a logistic regression on the signs. Without a log, only the prior and the rules count."""
    names = model.curriculum.concepts
    concepts = Concepts.of(model, len(names))
    rules, margins = _rules(concepts)
    rows, correct = rules[:0], margins[:0]
    if log is not None:
        sampled = sample(concepts, log, _MOST_TURNS, _MOST_ANSWERS, seed)
        cuts = cuts_to_learn_from(concepts, log.select(sampled))
        rows, correct = _design(cuts.outlook, cuts.days), cuts.correct
    centre = np.concatenate([list(SIGNS.values()), np.zeros(2 + 2 * len(names))])
    penalty = np.repeat(
        [_WEIGHT_PENALTY, _SHARED_PENALTY, _OFFSET_PENALTY], [len(SIGNS), 2, 2 * len(names)]
    )
    # In units of each value's own curvature, or the search would crawl.
    unit = (2 * penalty + 0.2 * rows.power(2).sum(0)) ** -0.5

    def objective(point: Floats) -> tuple[float, Floats]:
        values = point * unit
        logit, short = rows @ values, np.maximum(margins - rules @ values, 0)
        loss = (np.logaddexp(0, logit) - correct * logit).sum() + _RULE_PENALTY * short @ short
        slope = (expit(logit) - correct) @ rows - 2 * _RULE_PENALTY * short @ rules
        away = values - centre
        return loss + penalty @ away**2, (slope + 2 * penalty * away) * unit

    least = np.where(np.arange(len(centre)) < len(SIGNS), 0, -np.inf)
    found = optimize.minimize(objective, centre / unit, jac=True, bounds=optimize.Bounds(least))
    weights, shared, own = np.split(found.x * unit, [len(SIGNS), len(SIGNS) + 2])
    offsets = (shared + own.reshape(-1, 2)).tolist()
    return Readout(
        weights=dict(zip(SIGNS, weights.tolist(), strict=True)),
        offsets=dict(zip(names, offsets, strict=True)),
    )


def _design(outlook: Outlook, days: Floats) -> sparse.csr_array:
    """Give a row for each pair: its signs, then marks for the shared offset and its concept's."""
    is_met, count = outlook.tally("answers") > 0, len(outlook.concepts.is_known)
    marks = sparse.eye_array(2, format="csr")[is_met.astype(int)]
    own = sparse.eye_array(2 * count, format="csr")[2 * outlook.concept.numpy() + is_met]
    return sparse.hstack([sparse.csr_array(outlook.signs(days)), marks, own], format="csr")


def _rules(concepts: Concepts) -> tuple[sparse.csr_array, Floats]:
    """Give rows whose logits must reach their margins, from invented learners of each concept.

    Few real learners get ten in a row wrong, so the data alone say little of what that should show.
    The margins leave room for questions that are harder or easier than the typical one.
    """
    count = len(concepts.is_known)

    def runs(correct: float, days: float, lengths: Sequence[int]) -> list[Outlook]:
        outlook, found = Outlook.fresh(concepts, torch.arange(count)), []
        for turn in range(max(lengths)):
            outlook = outlook.after(np.full(count, correct), np.full(count, days * (turn > 0)))
            found += [outlook] * (turn + 1 in lengths)
        return found

    def read(outlook: Outlook, days: float) -> sparse.csr_array:
        return _design(outlook, np.full(count, days))

    rules = []
    for pace in (_MINUTE, 1.0):
        (one, ten), (five, twenty) = runs(0, pace, (1, 10)), runs(1, pace, (5, 20))
        for wait in (0, _WEEK):
            rules += [(-read(ten, wait), 0.4), (read(one, wait) - read(ten, wait), 0.2)]
            rules += [(read(twenty, wait) - read(five, wait), 0.1)]
    if concepts.fades.any():
        (crammed,) = runs(1, _MINUTE, [12])
        for (spaced,) in (runs(1, pace, [12]) for pace in (1, 3, 14)):
            rules += [(read(spaced, w) - read(crammed, w), 0.15) for w in (1, _WEEK, 60)]
    rows, margins = zip(*rules, strict=True)
    return sparse.vstack(rows, format="csr"), np.repeat(margins, count)
