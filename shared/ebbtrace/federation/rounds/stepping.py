"""Adam on the sum of the schools' gradients.

Averaging locally trained models fails when schools cover different concepts. A sum of gradients
is the pooled gradient however the learners are divided, and it can be masked and noised.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from ebbtrace.arrays import Floats
from ebbtrace.federation.rounds.kind import LARGEST_PARAMETER
from ebbtrace.federation.rounds.tether import Tether
from ebbtrace.model.parameters import Layout
from ebbtrace.training.adam import Adam, AdamState
from ebbtrace.training.objective import Prior

# A block's weight decides how much of the clip it takes. Traits would take most of it, and say
# little. Transfer starts near nothing, where its gradient is tiny and needs a large weight. So
# does the passing share: if noise holds it at its start, the forgetting rates come out too high.
_WEIGHTS = {
    "shared": 0.5,
    "concept": 1.3,
    "factor": 0.2,
    "item": 0.0,
    "network": 0.7,
    "concept_traits": 0.0,
    "output_weights": 0.1,
    "passing_share": 3.0,
    "cross_transfer": 1.0,
    "transfer_to": 6.0,
    "transfer_from": 6.0,
}
_CLIP_IN_LOSS_UNITS = 3.0

_RATE, _BETAS, _NOISY_BETAS = 0.08, (0.5, 0.8), (0.6, 0.9)
# Under noise, what has the weakest signal takes the shortest steps.
_NOISY_PACES = {
    "shared": 2.0,
    "concept": 0.65,
    "factor": 0.5,
    "item": 0.0,
    "network": 0.55,
    "concept_traits": 0.0,
    "transfer_to": 3.0,
    "transfer_from": 3.0,
}
# The extra penalty for each unit of the noise that is left in the mean of the run's gradients.
# It holds still what the data cannot move, and fades beside the gradient as learners are added.
_SHRINKAGE = {
    "shared": 0.13,
    "concept": 0.7,
    "factor": 4.5,
    "item": 0.0,
    "network": 0.3,
    "transfer_to": 0.7,
    "transfer_from": 0.7,
}
_ENOUGH_SIGNAL = 50.0
"""With this many learners for each unit of that noise, a concept's transfer moves at half pace."""


class Step(NamedTuple):
    state: AdamState
    gradient: Tensor
    layout: Layout
    prior: Prior
    steps: int
    """How many steps the stage takes in all."""
    pace: Tensor
    presence: float = 1
    """A round that few came to counts for this much less, with its prior, and moves less far."""


def units(layout: Layout) -> Tensor:
    """What each entry of a learner's gradient is multiplied by before it is clipped."""
    return layout.look_up(_WEIGHTS) / _CLIP_IN_LOSS_UNITS


def plain_step(step: Step) -> AdamState:
    state, gradient, layout, prior, steps, pace, _ = step
    optimiser = Adam(pace * _RATE * layout.paces(), steps, _BETAS, [*layout.entangled().values()])
    return _within_range(optimiser.apply(state, gradient + prior.gradient(state.vector)))


def noisy_step(
    step: Step, noise: float, concept_learners: Floats, tether: Tether | None = None
) -> AdamState:
    """Step on a sum of clipped gradients, in which each entry has this much `noise`.

    A run with devices has a `tether`.
    """
    state, clipped, layout, prior, steps, pace, presence = step
    unit, noise_left = units(layout), presence * noise / math.sqrt(steps)
    per_unit = torch.where(unit > 0, 1 / unit, 0)
    freedom = tether.freedom(state.vector, layout) if tether else 1
    extra = noise_left * per_unit * layout.look_up(_SHRINKAGE) / freedom
    prior = replace(prior, penalty=prior.penalty + extra)
    rate = presence * pace * _RATE * layout.paces() * layout.look_up(_NOISY_PACES) * freedom
    # Transfer starts at a saddle. Long steps leave it, but under too much noise they invent edges.
    signal = torch.tensor(concept_learners / noise_left).to(rate)[:, None] ** 2
    for factor in ("transfer_to", "transfer_from"):
        layout.unpack(rate)[factor].mul_(signal / (signal + _ENOUGH_SIGNAL**2))
    optimiser = Adam(rate, steps, _NOISY_BETAS, [*layout.entangled().values()])
    gradient = clipped * per_unit + prior.gradient(state.vector)
    state = optimiser.apply(state, presence * gradient)
    if tether:
        state = state._replace(vector=tether.pulled(state.vector, rate, layout))
    return _within_range(state)


def _within_range(state: AdamState) -> AdamState:
    return state._replace(vector=state.vector.clamp(-LARGEST_PARAMETER, LARGEST_PARAMETER))
