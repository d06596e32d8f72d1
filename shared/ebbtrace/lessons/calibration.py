"""Fitting a model's readout: to the marks, and then to the lessons that return to a concept."""

import hashlib
from dataclasses import replace

import numpy as np
import torch
from scipy import optimize
from torch.nn.functional import binary_cross_entropy_with_logits

from ebbtrace.arrays import Floats
from ebbtrace.lessons.chances import Chances
from ebbtrace.lessons.cuts import returns, sample
from ebbtrace.lessons.ease import fit_eases
from ebbtrace.logs.log import Log
from ebbtrace.model.model import Model
from ebbtrace.model.readout import UNSEEN_DOUBT, Readout, Weights, usual_topic
from ebbtrace.progress import stage

_MOST_ANSWERS = 1_000_000
_UNKNOWN = usual_topic(0.0, UNSEEN_DOUBT)
# Penalties on the squared distance from the usual weights, and on the offsets. What one topic
# shows on its return says little of the others, so the offset that they share is held firmly.
_WEIGHT_PENALTY, _SHARED_PENALTY, _OFFSET_PENALTY = 3.0, 50.0, 8.0
_FEW_RETURNS = 50
_LEAST = Weights(own=0.25, others=0.1, lapse=0.25, forgotten=0.25, recalls=0, transfer=0.1, study=0)
"""The marks always count, and so do forgetting and transfer where the verdict supports them."""


@stage("Fitting the chances that people are shown")
def with_readout(
    model: Model, log: Log, seed: int, start: Readout | None = None, *, is_vouched_for: bool = False
) -> Model:
    """Fit the readout to `log`. It leans to a `start`, if one is given.

    `is_vouched_for` says that the verdict on forgetting comes from other learners than the log's.
    """
    answered, known = log.answered(), start or Readout(concepts={}, typical=_UNKNOWN, items={})
    some = answered.select(sample(answered, _MOST_ANSWERS, _MOST_ANSWERS, seed))
    readout = fit_eases(Chances.of(model, (), known), some)
    readout = readout.model_copy(update={"fitted_to": _checksum(log), "is_tuned": bool(start)})
    chances, lessons = Chances.of(model, (), readout), log.select(sample(log, seed=seed))
    return replace(model, readout=_fit_returns(chances, lessons, is_vouched_for))


def as_it_was(chances: Chances, log: Log, earlier: Log) -> Chances:
    """If the readout was fitted to `log`, fit it again to that `earlier` part of it.

    What a tuned one began from is not kept, so it starts with its weights, and with no eases.
    """
    readout = chances.readout
    if readout.fitted_to != _checksum(log) or not earlier.is_answer.any():
        return chances
    start = readout.model_copy(update={"concepts": {}, "items": {}}) if readout.is_tuned else None
    then = with_readout(chances.model, earlier, 0, start, is_vouched_for=readout.is_tuned)
    return Chances.of(then, ())


def _checksum(log: Log) -> str:
    sums = len(log), np.nansum(log.correct), 0 if log.time is None else log.time.sum()
    summary = repr((log.concepts, np.array(sums).round(3).tolist()))
    return hashlib.sha256(summary.encode()).hexdigest()[:16]


def _fading(weights: Weights, factor: float) -> Weights:
    scaled = {"lapse": factor * weights.lapse, "forgotten": factor * weights.forgotten}
    return weights.model_copy(update=scaled)


def _fit_returns(chances: Chances, log: Log, is_vouched_for: bool) -> Readout:
    """Fit the weights and the offsets.

    Each answer is scored on its own question, so a hard first question is not taken for a loss.
    """
    found, course, readout = returns(chances, log), chances.course, chances.readout
    # A verdict can be wrong by luck. Without returns, nothing in a log shows what is forgotten.
    seen = 1 if is_vouched_for else len(found.correct) / (len(found.correct) + _FEW_RETURNS)
    usual, least = (_fading(weights, seen) for weights in (readout.weights, _LEAST))
    if not len(found.correct):
        return readout.model_copy(update={"weights": usual})
    days, correct, ease = (
        torch.as_tensor(c).double() for c in (found.days, found.correct, found.ease)
    )
    count, concepts = len(course.weights), len(course.offset)
    centre = np.concatenate([[*usual.model_dump().values()], np.zeros(1 + concepts)])
    penalty = np.repeat([_WEIGHT_PENALTY, _SHARED_PENALTY, _OFFSET_PENALTY], [count, 1, concepts])
    # In units of each value's own curvature, or the search would crawl.
    by_concept = np.bincount(found.outlook.concept, minlength=concepts)
    answers = np.concatenate([np.full(count, len(days) / 20), [len(days)], by_concept])
    unit = (2 * penalty + 0.2 * answers) ** -0.5

    def objective(point: Floats) -> tuple[float, Floats]:
        values = torch.tensor(point * unit, requires_grad=True)
        weights, shared, own = values.split([count, 1, concepts])
        shown = chances.with_course(weights=weights, offset=shared + own).shown(found.outlook)
        logit = shown.standing(days) + ease
        loss = binary_cross_entropy_with_logits(logit, correct, reduction="sum")
        (slope,), away = torch.autograd.grad(loss, values), point * unit - centre
        return loss.item() + penalty @ away**2, (slope.numpy() + 2 * penalty * away) * unit

    lowest = np.concatenate([[*least.model_dump().values()], np.full(1 + concepts, -np.inf)])
    bounds = optimize.Bounds(lowest / unit)
    best = optimize.minimize(objective, centre / unit, jac=True, bounds=bounds, tol=1e-6).x * unit
    shifts = best[count] + best[count + 1 :] + found.trend
    offsets = dict(zip(chances.model.curriculum.concepts, shifts, strict=True))
    topics = {
        name: topic.model_copy(update={"offset": float(offsets[name])})
        for name, topic in readout.concepts.items()
    }
    weights = Weights(**dict(zip(Weights.model_fields, best[:count].tolist(), strict=True)))
    return readout.model_copy(update={"concepts": topics, "weights": weights})
