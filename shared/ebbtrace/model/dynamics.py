"""From free parameters to the tables that an engine runs on. Torch differentiates this part."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad, softplus

from ebbtrace.model.architecture import Architecture
from ebbtrace.model.parameters import Parameters
from ebbtrace.model.schemes import SCHEMES

CROSS_EVIDENCE_UNIT = 0.2
"""Small, because that one value acts on every pair of concepts."""


class Activities(NamedTuple):
    """The R distinct pairs of concept set and intensity among some answers."""

    concepts: Tensor
    """[C] The concepts that occur. Only their columns of A and G are ever built."""
    indicator: Tensor
    """[R, C] q: 1 where the activity includes the concept."""
    intensity: Tensor
    """[R] u."""


class Tables(NamedTuple):
    """All that the step needs, for K concepts, R activities and I items.

    Several models run in one solve when their tables are stacked along the first axis.
    """

    start: Tensor
    """[models, K] k0."""
    forgetting: Tensor
    """[models, K] Λ."""
    rest_log_keep: Tensor
    """[models, K] log m of one whole step of rest."""
    ability: Tensor
    """[models, 4] r, η∞, η0, n0."""
    weights: Tensor
    """[R, K] q / |q|, so that k̄ is a dot product. A constant: engines give it no gradient."""
    evidence: Tensor
    """[R, K] g."""
    keep: Tensor
    """[R, K] m of one time unit of practice."""
    add: Tensor
    """[R, K] c of the same."""
    slope: Tensor
    """[R] β."""
    difficulty: Tensor
    """[R] The concepts' part of δ."""
    item_slope: Tensor
    """[1 + I] A factor on β. Entry 0 is neutral, for answers with no known item."""
    item_difficulty: Tensor
    """[1 + I] The item's part of δ."""


def per_concept(parameters: Parameters, name: str) -> Tensor:
    return parameters[name] + parameters[f"{name}_by_concept"]


def positive(parameters: Parameters, name: str) -> Tensor:
    return softplus(per_concept(parameters, name))


def interference(parameters: Parameters, architecture: Architecture) -> Tensor:
    """Γ. The paper has one decay vector, for rest and practice alike."""
    return positive(parameters, "forgetting" if architecture.preset == "paper" else "interference")


def start(parameters: Parameters) -> Tensor:
    """k0."""
    return torch.sigmoid(per_concept(parameters, "start"))


def root_scale(parameters: Parameters) -> Tensor:
    """D^½. It lies in (0, 2) and is 1 at the prior's centre, so no parameter overflows A."""
    return 2 * torch.sigmoid(parameters["transfer_scale"])


def transfer(parameters: Parameters, mask: Tensor, sources: Tensor) -> Tensor:
    """Columns of A = D^½ (Q ⊙ (softplus(U Vᵀ + b) + diag d)) D^½, as rows: [sources, K]."""
    product = parameters["transfer_from"][sources] @ parameters["transfer_to"].T
    cross = softplus(product + parameters["cross_transfer"])
    direct = _one_hot(sources, cross) * positive(parameters, "direct_transfer")
    scale = root_scale(parameters)
    return scale[sources, None] * mask.T[sources] * (cross + direct) * scale


def response(gain: Tensor, intensity: Tensor | float) -> Tensor:
    """φ(u) = 1 − exp(−α u)."""
    return -torch.expm1(-gain * intensity)


def build_tables(
    parameters: Parameters, architecture: Architecture, mask: Tensor, activities: Activities
) -> Tables:
    concepts, indicator, intensity = activities
    scheme, paper = SCHEMES[architecture.scheme], architecture.preset == "paper"
    share = indicator / indicator.sum(1, keepdim=True).clamp(min=1)

    practice = indicator * response(positive(parameters, "gain")[concepts], intensity[:, None])
    acquisition = practice @ transfer(parameters, mask, concepts)
    keep, add = scheme.practise(acquisition, interference(parameters, architecture))
    forgetting = positive(parameters, "forgetting")[None]
    if paper:
        evidence, gains = torch.zeros_like(keep), keep.new_tensor([0, 0, 0, 1])
    else:
        evidence = torch.tanh(share @ _evidence(parameters, concepts))
        gains = ability(parameters)
    return Tables(
        start=start(parameters)[None],
        forgetting=forgetting,
        rest_log_keep=scheme.log_keep(architecture.rest_step * forgetting),
        ability=gains[None],
        weights=share @ _one_hot(concepts, keep),
        evidence=evidence,
        keep=keep,
        add=add,
        slope=share @ positive(parameters, "slope")[concepts],
        difficulty=share @ per_concept(parameters, "difficulty")[concepts],
        item_slope=torch.exp(pad(parameters["item_slope"], (1, 0)).clamp(max=10)),
        item_difficulty=pad(parameters["item_difficulty"], (1, 0)),
    )


def _evidence(parameters: Parameters, sources: Tensor) -> Tensor:
    """Columns of G, low rank with a positive diagonal, as rows: [sources, K]."""
    cross = parameters["evidence_from"][sources] @ parameters["evidence_to"].T
    # The diagonal is kept clear of the rest, so a right answer never lowers its own concept.
    own = _one_hot(sources, cross)
    cross = cross + CROSS_EVIDENCE_UNIT * parameters["cross_evidence"]
    return (1 - own) * cross + own * positive(parameters, "direct_evidence")


def ability(parameters: Parameters) -> Tensor:
    """r, η∞, η0, n0."""
    return torch.stack(
        [
            torch.sigmoid(parameters["ability_retention"]),
            softplus(parameters["ability_late_gain"]),
            softplus(parameters["ability_early_gain"]),
            softplus(parameters["ability_delay"]),
        ]
    )


def _one_hot(concepts: Tensor, like: Tensor) -> Tensor:
    every_concept = torch.arange(like.shape[-1], device=like.device)
    return (concepts[:, None] == every_concept).to(like.dtype)
