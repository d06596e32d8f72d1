"""Fitting a learner's personal values, and deciding whether their answers bear them out."""

import math
from collections.abc import Callable, Mapping
from itertools import compress
from typing import Any

import numpy as np

from .arguments import STUDY, Answer
from .history import History, Vector
from .own import Own

_WORTH_A_CHANGE = 1.0


def tuned(history: History, own: Own) -> tuple[str, float | None, Vector]:
    """Give the outcome, the gain over the shared values, and the values to use from now on."""
    settings, earlier = history.bundle.manifest["tuning"], own.personal
    scores = [float(answer.correct) for answer in history.answers if answer.correct != STUDY]
    if len(scores) < settings["least_answers"]:
        return "too few answers", None, earlier
    widths = np.array(list(settings["widths"].values()))
    shared = np.zeros_like(earlier)
    losses = history.run_through(shared)[0]
    history.counted = _are_movable(history.answers)
    overall, untuned = sum(losses), sum(compress(losses, history.counted))

    def objective(point: Vector) -> tuple[float, Vector]:
        """The loss and the prior's penalty, in units of the prior."""
        acting = own.acting(point * widths)
        loss, gradient = history.loss_and_gradient(acting, len(history.answers))
        # Beyond what rests can show, `forgetting` moves nothing.
        gradient[own.forgetting_at] *= abs(acting[own.forgetting_at]) < own.claims().most_forgetting
        return loss + float(point @ point) / 2, gradient * widths + point

    point, before, after = _minimise(objective, earlier / widths, settings)
    # A model that a weighted coin beats has found out nothing about how this learner learns.
    # The answers that do not count keep their shared forecasts, whose loss is taken off the coin's.
    coin = _loss_of_a_coin(scores) - (overall - untuned)
    # On concepts that the model does not know, the shared values have little to speak for them.
    known = [history.bundle.places.keys() >= set(answer.concepts) for answer in history.answers]
    least_gain = settings["least_gain"] if np.mean(known) > 0.5 else 0
    if after < min(untuned - least_gain, coin, before - _WORTH_A_CHANGE):
        return "tuned", untuned - after, own.acting(point * widths)
    if earlier.any() and before < min(untuned, coin):
        return "kept", untuned - before, earlier
    return "dropped" if earlier.any() else "no gain", untuned - after, shared


def _are_movable(answers: list[Answer]) -> list[bool]:
    """Find the answers whose forecasts the values may move: those on concepts answered before."""
    answered, movable = set[str](), []
    for answer in answers:
        movable.append(answer.correct != STUDY and answered.issuperset(answer.concepts))
        answered.update(() if answer.correct == STUDY else answer.concepts)
    return movable


def _loss_of_a_coin(scores: list[float]) -> float:
    right = sum(scores)
    return -sum(n * math.log(n / len(scores)) for n in (right, len(scores) - right) if n > 0)


def _minimise(
    objective: Callable[[Vector], tuple[float, Vector]], point: Vector, settings: Mapping[str, Any]
) -> tuple[Vector, float, float]:
    """Minimise by BFGS in a trust region. Gives the point, and the first and last value."""
    (value, gradient), radius = objective(point), 1.0
    first, inverse_hessian = value, np.eye(len(point))
    for _ in range(settings["most_steps"]):
        step = -inverse_hessian @ gradient
        if not -gradient @ step > settings["tolerance"]:
            break
        step *= min(1, radius / math.hypot(*step))
        new_value, new_gradient = objective(point + step)
        if (bend := step @ (change := new_gradient - gradient)) > 0:
            shear = np.eye(len(point)) - np.outer(step, change) / bend
            inverse_hessian = shear @ inverse_hessian @ shear.T + np.outer(step, step) / bend
        if new_value < value:
            point, value, gradient = point + step, new_value, new_gradient
        else:
            radius = math.hypot(*step) / 2
    return point, first, value
