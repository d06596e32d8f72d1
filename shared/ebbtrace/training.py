"""Minibatch training on histories that are all in one place."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ebbtrace.adam import Adam, AdamState
from ebbtrace.errors import InputError
from ebbtrace.histories import Histories
from ebbtrace.model import Model
from ebbtrace.objective import Prior, loss_and_gradient
from ebbtrace.parameters import Kind
from ebbtrace.progress import track

# Start, difficulty and forgetting trade off along a long ridge, and have the furthest to go.
_PACE: dict[Kind, float] = {"shared": 2.5, "concept": 2, "factor": 1, "item": 1, "network": 1}
_MOST_BATCHES = 80
"""Every batch builds its tables anew, which costs K² however few its answers."""


@dataclass(frozen=True)
class Schedule:
    epochs: int = 15
    least_steps: int = 200
    """A small log is one batch, and needs more epochs to converge."""
    rate: float = 0.04
    most_answers: float = 15e6
    """Over all epochs. A very large log needs fewer, though never under `least_steps`."""
    batch_answers: int = 16_000

    def plan(self, histories: Histories) -> tuple[int, int]:
        """Batches in an epoch, and epochs."""
        batches = min(
            math.ceil(len(histories) / self.batch_answers), _MOST_BATCHES, histories.learners
        )
        epochs = min(self.epochs, self.most_answers / len(histories))
        return batches, max(int(epochs), math.ceil(self.least_steps / batches))


def train(
    model: Model,
    histories: Histories,
    prior: Prior,
    schedule: Schedule,
    seed: int,
    description: str | None = None,
) -> Model:
    """`model`, moved to the mode of the posterior. With a `description`, progress is shown."""
    per_epoch, epochs = schedule.plan(histories)
    steps = per_epoch * epochs
    rates = schedule.rate * _paces(model).to(model.vector)
    adam, state = Adam(rates, steps), AdamState.at(model.vector)
    batches = itertools.islice(_batches(histories, per_epoch, seed), steps)
    for batch in track(batches, description, steps) if description else batches:
        gradient = per_epoch * loss_and_gradient(model, state.vector, batch)[1]
        state = adam.apply(state, gradient + prior.gradient(state.vector))
    if not state.vector.isfinite().all():
        raise InputError(
            f"Training diverged under the {model.architecture.scheme} scheme. "
            "The semi-implicit one is stable for any gap: use --scheme semi-implicit."
        )
    return replace(model, vector=state.vector)


def _paces(model: Model) -> Tensor:
    if model.architecture.preset == "default":
        return model.layout.by_kind(_PACE)
    # RK4 does not survive long strides. And the paper's β and δ belong to items, if there are any.
    paces = torch.ones(model.layout.size)
    if model.curriculum.items:
        for name in ("slope_by_concept", "difficulty_by_concept"):
            model.layout.unpack(paces)[name].zero_()
    return paces


def _batches(histories: Histories, per_epoch: int, seed: int) -> Iterator[Histories]:
    if per_epoch == 1:
        yield from itertools.repeat(histories)
    rng = np.random.default_rng(seed)
    while True:
        yield from map(
            histories.take, np.array_split(rng.permutation(histories.learners), per_epoch)
        )
