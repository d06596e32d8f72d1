"""Minibatch training on histories that are all in one place."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch

from ebbtrace.arrays import Integers
from ebbtrace.engine.histories import Histories
from ebbtrace.errors import InputError
from ebbtrace.model.model import Model
from ebbtrace.progress import track
from ebbtrace.training.adam import Adam, AdamState
from ebbtrace.training.objective import Prior, loss_gradient

_BETAS = (0.7, 0.93)
_MOST_BATCHES = 80
"""Batches are capped, as each step costs time for every parameter, however few its answers."""


@dataclass(frozen=True)
class Schedule:
    epochs: int = 8
    least_steps: int = 100
    """The fewest steps to take. A small log is one batch, and needs more epochs to converge."""
    rate: float = 0.04
    most_answers: float = 10e6
    """The most answers over all epochs. A huge log gets fewer epochs, down to `least_steps`."""
    batch_answers: int = 16_000

    def plan(self, histories: Histories) -> tuple[int, int]:
        """Give the number of batches in an epoch, and the number of steps in all."""
        batches = min(
            math.ceil(len(histories) / self.batch_answers), _MOST_BATCHES, histories.learners
        )
        epochs = min(self.epochs, self.most_answers / len(histories))
        return batches, max(int(epochs) * batches, self.least_steps)


def train(
    model: Model,
    histories: Histories,
    prior: Prior,
    schedule: Schedule,
    seed: int,
    description: str | None = None,
) -> Model:
    """Train `model` towards the posterior's mode. With a `description`, show progress."""
    per_epoch, steps = schedule.plan(histories)
    adam, state = _optimiser(model, schedule.rate, steps), AdamState.at(model.vector)
    batches = itertools.islice(_batches(histories, per_epoch, seed), steps)
    for batch in track(batches, description, steps) if description else batches:
        gradient = loss_gradient(model, state.vector, histories, batch)
        state = adam.apply(state, prior.gradient(state.vector).add_(gradient, alpha=per_epoch))
    if not state.vector.isfinite().all():
        scheme = model.architecture.scheme
        advice = " The semi-implicit one is stable for any gap: use --scheme semi-implicit."
        raise InputError(
            f"Training diverged under the {scheme} scheme.{advice * (scheme == 'rk4')}"
        )
    return replace(model, vector=state.vector)


def _optimiser(model: Model, rate: float, steps: int) -> Adam:
    layout = model.layout
    if model.architecture.preset == "default":
        groups = [places.to(model.vector.device) for places in layout.entangled().values()]
        return Adam(rate * layout.paces().to(model.vector), steps, _BETAS, groups)
    # RK4 does not survive long strides. And the paper's β and δ belong to items, if there are any.
    rates = torch.full_like(model.vector, rate)
    if model.curriculum.items:
        for name in ("slope_by_concept", "difficulty_by_concept"):
            layout.unpack(rates)[name].zero_()
    return Adam(rates, steps, cooling=1)


def _batches(histories: Histories, per_epoch: int, seed: int) -> Iterator[Integers | None]:
    if per_epoch == 1:
        yield from itertools.repeat(None)
    rng = np.random.default_rng(seed)
    while True:
        yield from np.array_split(rng.permutation(histories.learners), per_epoch)
