"""Fitting a model's readout: to the marks, and then to the lessons that return to a concept."""

from dataclasses import replace

import numpy as np
import torch
from scipy import optimize
from torch.nn.functional import binary_cross_entropy

from ebbtrace.arrays import Floats
from ebbtrace.lessons.chances import Chances
from ebbtrace.lessons.cuts import lesson_starts, returns, sample
from ebbtrace.lessons.ease import fit_eases
from ebbtrace.logs.log import Log
from ebbtrace.model.model import Model
from ebbtrace.model.readout import Readout, Weights
from ebbtrace.progress import stage

_MOST_ANSWERS = 1_000_000
# Penalties on the squared distance from the usual weights, and on the offsets. One topic that
# returns with a harder quiz must not move the others, so the offset that they share is held firmly.
_WEIGHT_PENALTY, _SHARED_PENALTY, _OFFSET_PENALTY = 3.0, 50.0, 8.0
_LEAST = Weights(own=0.25, others=0.1, lapse=0.25, forgotten=0.25, recalls=0, transfer=0.1, study=0)
"""The marks always count, and so do forgetting and transfer where the verdict supports them."""


@stage("Fitting the chances that people are shown")
def with_readout(model: Model, log: Log, seed: int, earlier: Model | None = None) -> Model:
    """Fit the readout to `log`. It leans to that of an `earlier` model, if one is given."""
    answered = log.answered()
    some = answered.select(sample(answered, _MOST_ANSWERS, _MOST_ANSWERS, seed))
    readout = fit_eases(Chances.of(earlier or model, log.concepts), some, afresh=not earlier)
    if not earlier:
        readout = readout.model_copy(update={"answers": len(answered)})
    if lesson_starts(log).any():
        readout = _fit_returns(Chances.of(model, (), readout), log.select(sample(log, seed=seed)))
    return replace(model, readout=readout)


def _fit_returns(chances: Chances, log: Log) -> Readout:
    """Fit the weights and the offsets. Without returns, they stay as they are."""
    found, course, readout = returns(chances, log), chances.course, chances.readout
    if not len(found.correct):
        return readout
    days, correct = torch.as_tensor(found.days), torch.as_tensor(found.correct).double()
    count, concepts = len(course.weights), len(course.offset)
    centre = np.concatenate([course.weights, np.zeros(1 + concepts)])
    penalty = np.repeat([_WEIGHT_PENALTY, _SHARED_PENALTY, _OFFSET_PENALTY], [count, 1, concepts])
    # In units of each value's own curvature, or the search would crawl.
    by_concept = np.bincount(found.outlook.concept, minlength=concepts)
    answers = np.concatenate([np.full(count, len(days) / 20), [len(days)], by_concept])
    unit = (2 * penalty + 0.2 * answers) ** -0.5

    def objective(point: Floats) -> tuple[float, Floats]:
        values = torch.tensor(point * unit, requires_grad=True)
        weights, shared, own = values.split([count, 1, concepts])
        shown = chances.with_course(weights=weights, offset=shared + own).shown(found.outlook)
        loss = binary_cross_entropy(shown.chance(days), correct, reduction="sum")
        (slope,), away = torch.autograd.grad(loss, values), point * unit - centre
        return loss.item() + penalty @ away**2, (slope.numpy() + 2 * penalty * away) * unit

    least = np.concatenate([[*_LEAST.model_dump().values()], np.full(1 + concepts, -np.inf)])
    bounds = optimize.Bounds(least / unit)
    best = optimize.minimize(objective, centre / unit, jac=True, bounds=bounds, tol=1e-6).x * unit
    offsets = dict(
        zip(chances.model.curriculum.concepts, best[count] + best[count + 1 :], strict=True)
    )
    topics = {
        name: topic.model_copy(update={"offset": float(offsets[name])})
        for name, topic in readout.concepts.items()
    }
    weights = Weights(**dict(zip(Weights.model_fields, best[:count].tolist(), strict=True)))
    return readout.model_copy(update={"concepts": topics, "weights": weights})
