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
from ebbtrace.progress import stage

# Penalties on the squared distance from the usual weights, and on each concept's offsets.
_WEIGHT_PENALTY, _SHARED_PENALTY, _OFFSET_PENALTY = 3.0, 0.5, 15.0
_RULE_PENALTY = 300.0
_MINUTE, _WEEK = 1 / 1440, 7.0


@stage("Fitting the chances that people are shown")
def with_readout(model: Model, log: Log, seed: int) -> Model:
    return replace(model, readout=fit_readout(model, log, seed))


def fit_readout(model: Model, log: Log | None = None, seed: int = 0) -> Readout:
    """Fit a logistic regression on the signs. Without a log, only the prior and the rules count."""
    names = model.curriculum.concepts
    concepts = Concepts.of(model, len(names))
    rules, margins = _rules(concepts)
    rows, correct = rules[:0], margins[:0]
    ease = np.zeros(len(names)) if log is None else _ease(log, names)
    if log is not None:
        cuts = cuts_to_learn_from(concepts, log.select(sample(log, seed=seed)))
        rows, correct = _design(cuts.outlook, cuts.days), cuts.correct
    # Lessons' first answers are few. So an offset is mostly a line in the concept's ease, which all
    # its answers tell, and only a little its own.
    line = sparse.kron(np.stack([np.ones(len(names)), ease], axis=1), sparse.eye_array(2))
    by_concept = sparse.hstack([line, sparse.eye_array(2 * len(names))])
    expand = sparse.block_diag([sparse.eye_array(len(SIGNS)), by_concept], format="csr")
    rows, rules, sizes = rows @ expand, rules @ expand, [len(SIGNS), 4, 2 * len(names)]
    centre = np.concatenate([list(SIGNS.values()), np.zeros(sum(sizes[1:]))])
    penalty = np.repeat([_WEIGHT_PENALTY, _SHARED_PENALTY, _OFFSET_PENALTY], sizes)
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
    weights, offsets = np.split(expand @ (found.x * unit), [len(SIGNS)])
    return Readout(
        weights=dict(zip(SIGNS, weights.tolist(), strict=True)),
        offsets=dict(zip(names, offsets.reshape(-1, 2).tolist(), strict=True)),
    )


def _ease(log: Log, names: tuple[str, ...]) -> Floats:
    """Give the log-odds of a right answer on each concept, less those of the whole log."""
    log, place = log.answered(), {name: index for index, name in enumerate(names)}
    by_set = [np.bincount(log.concept_set, side) for side in (log.correct, 1 - log.correct)]
    overall = np.sum(by_set, axis=1) + 1
    # Ten answers at the log's own rate steady a rare concept.
    counts = np.tile(10 * overall / overall.sum(), (len(names), 1))
    for members, found in zip(log.concept_sets, np.transpose(by_set), strict=True):
        counts[[place[log.concepts[member]] for member in members]] += found
    return np.asarray(np.log(counts / overall) @ [1, -1])


def _design(outlook: Outlook, days: Floats) -> sparse.csr_array:
    """Give a row for each pair: its signs, then a mark for the offset that applies to it."""
    is_met, count = outlook.tally("answers") > 0, len(outlook.apart.fades)
    own = sparse.eye_array(2 * count, format="csr")[2 * outlook.concept.numpy() + is_met]
    signs = torch.cat(outlook.signs(days), dim=1).double().numpy()
    return sparse.hstack([sparse.csr_array(signs), own], format="csr")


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
            rules += [(read(spaced, w) - read(crammed, w), 0.3) for w in (1, _WEEK, 60)]
    rows, margins = zip(*rules, strict=True)
    return sparse.vstack(rows, format="csr"), np.repeat(margins, count)
