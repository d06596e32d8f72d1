"""What a device may tune to its learner, and how cautiously."""

import torch
from torch import Tensor

from ebbtrace.lessons.shown import LESSON_BREAK
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.dynamics import Activities, Mask, Tables, build_tables, positive
from ebbtrace.model.parameters import Parameters

PRIOR_WIDTHS = {
    "forgetting": 0.7,
    "learning": 0.5,
    "start": 1.0,
    "slope": 0.7,
    "interference": 3.0,
    "transfer": 2.0,
    "knack": 1.5,
    "aptitude": 1.5,
    "correction": 0.5,
}
"""The prior's standard deviations. The first two are of the log multipliers on Λ and on a."""

_OFFSETS = {
    **{name: name for name in ("start", "slope", "interference")},
    **{"transfer": "cross_transfer", "knack": "knack_gain", "aptitude": "aptitude_gain"},
}
"""These are offsets, each to this shared free parameter."""

TUNING = {
    "widths": PRIOR_WIDTHS,
    "least_answers": 20,
    # In summed log loss. On the model's own course, a smaller gain is found by luck.
    "least_gain": 8.0,
    "most_steps": 20,
    "tolerance": 0.3,
    # In the bounds on what the values may claim, a shared figure weighs as much as so many answers.
    "weight": 4,
    "rest_days": LESSON_BREAK,
}


def trust(personal: Tensor) -> Tensor:
    """Give the multiplier on the output of the correction, which another course may not suit."""
    return 1 + personal[list(PRIOR_WIDTHS).index("correction")]


def personal_parameters(personal: Tensor, parameters: Parameters) -> Parameters:
    """Move the shared parameters by the personal values that act on them. Zeros move nothing."""
    own = dict(zip(PRIOR_WIDTHS, personal.unbind(), strict=True))
    rate = torch.exp(own["forgetting"]) * positive(parameters, "forgetting")
    before_softplus = rate + torch.log(-torch.expm1(-rate))
    offsets = {block: own[name] for name, block in _OFFSETS.items() if block in parameters}
    return {
        **parameters,
        **{block: parameters[block] + offset for block, offset in offsets.items()},
        "forgetting_by_concept": before_softplus - parameters["forgetting"],
    }


def personal_tables(
    personal: Tensor,
    parameters: Parameters,
    architecture: Architecture,
    mask: Mask,
    activities: Activities,
) -> Tables:
    # The rate of acquisition a is linear in Q, so scaling the mask scales learning.
    pace = torch.exp(personal[list(PRIOR_WIDTHS).index("learning")])
    moved = personal_parameters(personal, parameters)
    return build_tables(moved, architecture, lambda sources: pace * mask(sources), activities)
