"""A model's parameters, in the units in which they mean something."""

from typing import Any, TypedDict

import torch

from ebbtrace.keywords import checking_keywords
from ebbtrace.model import dynamics
from ebbtrace.model.file import ModelSource, load_model
from ebbtrace.model.transfer import edges, unit_transfer

_WEEK = 7


class Inspection(TypedDict):
    concepts: list[str]
    transfer: list[list[float]] | None
    """A φ(1): the rate at which the row's concept gains from an answer on the column's.
    This and the other rates are None in a model that holds no data."""
    edges: list[tuple[str, str]]
    """(practised, gains) for each pair whose transfer matters, largest first. Empty unless the
    verdict is that the data support transfer."""
    forgetting: list[float] | None
    """The one daily rate that leaves as much of a gain after a week. None without real time."""
    interference: list[float] | None
    """Γ, the rate at which each concept fades with every answer."""
    assumed_half_lives: dict[str, float]
    """The days that the curriculum states. They were not measured, and move none of the rates."""
    privacy: dict[str, Any]
    verdict: dict[str, Any] | None
    architecture: dict[str, Any]
    items: int


@checking_keywords
def inspect(model: ModelSource) -> Inspection:
    """Report what a model says about its concepts. Lists follow the order of `concepts`."""
    model = load_model(model)
    names, transfer = model.curriculum.concepts, unit_transfer(model)
    share, rate, _ = dynamics.passing(model.parameters, model.architecture)
    passed = torch.log1p(share * torch.expm1(-_WEEK * rate)) / _WEEK
    forgetting = dynamics.positive(model.parameters, "forgetting") - passed
    pairs = edges(transfer) if model.support("transfer").supported else []
    has_data, is_timed = model.privacy.kind != "no-data", model.architecture.clock == "days"
    return Inspection(
        concepts=list(names),
        transfer=transfer.tolist() if has_data else None,
        edges=[(names[source], names[target]) for target, source in pairs],
        forgetting=forgetting.tolist() if has_data and is_timed else None,
        interference=dynamics.interference(model.parameters).tolist() if has_data else None,
        assumed_half_lives=dict(model.curriculum.stated.half_lives),
        privacy=model.privacy.model_dump(),
        verdict=model.verdict.model_dump() if model.verdict else None,
        architecture=model.architecture.model_dump(),
        items=len(model.curriculum.items),
    )
