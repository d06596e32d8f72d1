"""What a device may tune to its learner, and how cautiously."""

import torch
from torch import Tensor

from ebbtrace.model.architecture import Architecture
from ebbtrace.model.dynamics import Activities, Tables, build_tables, positive
from ebbtrace.model.parameters import Parameters

PRIOR_WIDTHS = {"forgetting": 0.5, "learning": 0.35, "start": 0.35}
"""Standard deviations of the log multipliers on Λ and on a, and of the offset to logit k0."""

TUNING = {
    "widths": PRIOR_WIDTHS,
    "least_answers": 20,
    # The share of the answers, the latest, on which values fitted to the others must gain.
    "held_out": 0.25,
    # The gain that those answers must show, in summed log loss.
    "least_gain": 0.0,
    "most_steps": 8,
    "tolerance": 0.02,
}


def personal_tables(
    personal: Tensor,
    parameters: Parameters,
    architecture: Architecture,
    mask: Tensor,
    activities: Activities,
) -> Tables:
    """Build the shared model's tables as `personal` moves them. Zeros leave them as they are."""
    forgetting, learning, start = personal.unbind()
    rate = torch.exp(forgetting) * positive(parameters, "forgetting")
    before_softplus = rate + torch.log(-torch.expm1(-rate))
    moved = {
        **parameters,
        "forgetting_by_concept": before_softplus - parameters["forgetting"],
        "start": parameters["start"] + start,
    }
    # The rate of acquisition a is linear in Q, so scaling the mask scales learning.
    return build_tables(moved, architecture, torch.exp(learning) * mask, activities)
