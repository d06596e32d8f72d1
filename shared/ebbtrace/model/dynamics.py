"""From free parameters to the tables that an engine runs on. Torch differentiates this part."""

from collections.abc import Callable
from typing import Annotated, NamedTuple, get_args

import torch
from torch import Tensor
from torch.nn.functional import pad, softplus

from ebbtrace.model.architecture import Architecture
from ebbtrace.model.parameters import Parameters
from ebbtrace.model.schemes import SCHEMES

CROSS_EVIDENCE_UNIT = 0.2
"""This unit is small, because the one value that it scales acts on every pair of concepts."""

LARGEST_ITEM_SLOPE = 10
"""The free value stops here, so that its exponential cannot overflow."""

_WEEK = 7

Mask = Callable[[Tensor], Tensor]
"""Gives Q's columns for some concepts, as rows: 1 for each concept that they may teach."""


class Activities(NamedTuple):
    """The R distinct pairs of concept set and intensity among some answers."""

    concepts: Tensor
    """[C] The concepts that occur. Only their columns of A and G are ever built."""
    indicator: Tensor
    """[R, C] q: 1 where the activity includes the concept."""
    intensity: Tensor
    """[R] u, the intensity of each activity's practice."""


# The type of a table names its first axes. Devices and stacks of models lay it out by them.
ByModel = Annotated[Tensor, "model"]
ByModelAndConcept = Annotated[Tensor, "model", "concept"]
ByActivity = Annotated[Tensor, "activity"]
ByActivityAndConcept = Annotated[Tensor, "activity", "concept"]
ByItem = Annotated[Tensor, "item"]


def axes_of(fields: type) -> dict[str, tuple[str, ...]]:
    """The named axes of each field of `Tables`, `State` or `Network`."""
    return {name: get_args(kind)[1:] for name, kind in fields.__annotations__.items()}


class Tables(NamedTuple):
    """All that the step needs, for K concepts, R activities and I items.

    Several models run in one solve when their tables are stacked along the first axis.
    A table whose name begins with `start` is read only by `initial_state`.
    """

    start: ByModelAndConcept
    """k0, the level that a learner starts from."""
    forgetting: ByModelAndConcept
    """Λ, the rate at which the level fades during rest."""
    rest_log_keep: ByModelAndConcept
    """log m, where m is the share of the level that one whole step of rest keeps."""
    form_retention: ByModel
    """r, the share of form that one answer keeps."""
    form_late_gain: ByModel
    """η∞, the gain of form on a surprise, late in a history."""
    form_early_gain: ByModel
    """η0, which adds η0 / (n + n0) to that gain on the n-th answer."""
    form_delay: ByModel
    """n0."""
    aptitude_gain: ByModel
    """η1. The gain of aptitude on the n-th answer is η1 / (n + n1)."""
    aptitude_delay: ByModel
    """n1."""
    knack_gain: ByModel
    """κ, the gain of knack on a surprise."""
    passing_share: ByModel
    """s, the share of what practice adds that will pass."""
    passing_rate: ByModel
    """Φ, the extra rate at which that part fades."""
    passing_log_keep: ByModel
    """log m of one whole step of rest at Φ."""
    weights: ByActivityAndConcept
    """q / |q|, so that k̄ is a dot product. It is a constant, and gets no gradient."""
    evidence: ByActivityAndConcept
    """g, how far a surprising answer moves each concept's level."""
    keep: ByActivityAndConcept
    """m, where one answer's practice takes the level from k to m k + c."""
    add: ByActivityAndConcept
    """c, what one answer's practice adds in that same map."""
    slope: ByActivity
    """β, how steeply the forecast rises with the level."""
    difficulty: ByActivity
    """The concepts' part of δ."""
    item_slope: ByItem
    """A factor on β. Entry 0 is neutral, for answers with no known item."""
    item_difficulty: ByItem
    """The item's part of δ."""


def per_concept(parameters: Parameters, name: str) -> Tensor:
    return parameters[name] + parameters[f"{name}_by_concept"]


def positive(parameters: Parameters, name: str) -> Tensor:
    return softplus(per_concept(parameters, name))


def interference(parameters: Parameters) -> Tensor:
    """Give Γ. The paper preset has none of its own: one decay serves both rest and practice."""
    return positive(parameters, "interference" if "interference" in parameters else "forgetting")


def start(parameters: Parameters) -> Tensor:
    """Give k0, the level of each concept that a learner starts from."""
    return torch.sigmoid(per_concept(parameters, "start"))


def root_scale(parameters: Parameters) -> Tensor:
    """Give D^½. It lies in (0, 2) and is 1 at the prior's centre, so A cannot overflow."""
    return 2 * torch.sigmoid(parameters["transfer_scale"])


def transfer(parameters: Parameters, mask: Mask, sources: Tensor) -> Tensor:
    """Columns of A = D^½ (Q ⊙ (softplus(U Vᵀ + b) + diag d)) D^½, as rows: [sources, K]."""
    product = _rows(parameters["transfer_from"], sources) @ parameters["transfer_to"].T
    cross = softplus(product + parameters["cross_transfer"])
    direct = _one_hot(sources, cross) * positive(parameters, "direct_transfer")
    scale = root_scale(parameters)
    return _rows(scale, sources)[:, None] * mask(sources) * (cross + direct) * scale


def response(gain: Tensor, intensity: Tensor | float) -> Tensor:
    """Give φ(u) = 1 − exp(−α u), the response to practice of intensity u."""
    return -torch.expm1(-gain * intensity)


def build_tables(
    parameters: Parameters, architecture: Architecture, mask: Mask, activities: Activities
) -> Tables:
    concepts, indicator, intensity = activities
    share = indicator / indicator.sum(1, keepdim=True).clamp(min=1)
    gain = _rows(positive(parameters, "gain"), concepts)
    practice = indicator * response(gain, intensity[:, None])
    acquisition = practice @ transfer(parameters, mask, concepts)
    keep, add = SCHEMES[architecture.scheme].practise(acquisition, interference(parameters))
    if "direct_evidence" in parameters:
        evidence = torch.tanh(share @ _evidence(parameters, concepts))
    else:
        evidence = torch.zeros_like(keep)
    forgetting = positive(parameters, "forgetting")[None]
    passing_share, passing_rate, passing_log_keep = passing(parameters, architecture)[:, None]
    return Tables(
        start=start(parameters)[None],
        forgetting=forgetting,
        rest_log_keep=SCHEMES[architecture.scheme].log_keep(architecture.rest_step * forgetting),
        passing_share=passing_share,
        passing_rate=passing_rate,
        passing_log_keep=passing_log_keep,
        weights=share @ _one_hot(concepts, parameters["start_by_concept"]),
        evidence=evidence,
        keep=keep,
        add=add,
        slope=share @ _rows(positive(parameters, "slope"), concepts),
        difficulty=share @ _rows(per_concept(parameters, "difficulty"), concepts),
        **_offset_tables(parameters),
        **item_tables(parameters),
    )


def item_tables(parameters: Parameters) -> dict[str, Tensor]:
    return {
        "item_slope": torch.exp(
            pad(parameters["item_slope"], (1, 0)).clamp(max=LARGEST_ITEM_SLOPE)
        ),
        "item_difficulty": pad(parameters["item_difficulty"], (1, 0)),
    }


def _evidence(parameters: Parameters, sources: Tensor) -> Tensor:
    """Columns of G, low rank with a positive diagonal, as rows: [sources, K]."""
    cross = _rows(parameters["evidence_from"], sources) @ parameters["evidence_to"].T
    # The diagonal is kept clear of the rest, so a right answer never lowers its own concept.
    own = _one_hot(sources, cross)
    cross = cross + CROSS_EVIDENCE_UNIT * parameters["cross_evidence"]
    return (1 - own) * cross + own * positive(parameters, "direct_evidence")


def _offset_tables(parameters: Parameters) -> dict[str, Tensor]:
    """Give the rates of form, aptitude and knack. Under the paper preset these never move."""

    def rate(block: str, link: Callable[[Tensor], Tensor] = softplus, absent: int = 0) -> Tensor:
        if block not in parameters:
            return parameters["start"].new_zeros(1) + absent
        return link(parameters[block])[None]

    # In the names of stored blocks, form is called ability.
    return {
        "form_retention": rate("ability_retention", torch.sigmoid),
        "form_late_gain": rate("ability_late_gain"),
        "form_early_gain": rate("ability_early_gain"),
        "form_delay": rate("ability_delay", absent=1),
        "aptitude_gain": rate("aptitude_gain"),
        "aptitude_delay": rate("aptitude_delay", absent=1),
        "knack_gain": rate("knack_gain"),
    }


def passing(parameters: Parameters, architecture: Architecture) -> Tensor:
    """Give s, Φ, and log m of a whole step at Φ. Under the paper preset nothing passes."""
    if "passing_share" not in parameters:
        return parameters["start"].new_zeros(3)
    share, rate = torch.sigmoid(parameters["passing_share"]), softplus(parameters["passing_rate"])
    log_keep = SCHEMES[architecture.scheme].log_keep(architecture.rest_step * rate)
    return torch.stack([share, rate, log_keep])


def weekly_forgetting(parameters: Parameters, architecture: Architecture) -> Tensor:
    """Give the one daily rate that leaves as much of a fresh gain after a week as Λ, s and Φ do."""
    share, rate, _ = passing(parameters, architecture)
    passed = torch.log1p(share * torch.expm1(-_WEEK * rate)) / _WEEK
    return positive(parameters, "forgetting") - passed


def _rows(block: Tensor, concepts: Tensor) -> Tensor:
    # On a GPU the gradient of plain indexing sorts, which distinct concepts have no need of.
    return block.index_select(0, concepts)


def _one_hot(concepts: Tensor, like: Tensor) -> Tensor:
    every_concept = torch.arange(like.shape[-1], device=like.device)
    return (concepts[:, None] == every_concept).to(like.dtype)
