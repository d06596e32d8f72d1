"""A model's parameters, in the units in which they mean something."""

from typing import Any, TypedDict

from torch import Tensor

from ebbtrace.keywords import checking_keywords
from ebbtrace.model import dynamics
from ebbtrace.model.file import ModelSource, load_model
from ebbtrace.model.intervals import LEAST_LEARNERS, MOST_CONCEPTS
from ebbtrace.model.model import Model
from ebbtrace.model.transfer import edges, unit_transfer


class Inspection(TypedDict):
    concepts: list[str]
    transfer: list[list[float]] | None
    """A φ(1): the rate at which the row's concept gains from an answer on the column's.
    This and the other rates are None in a model that holds no data."""
    edges: list[tuple[str, str]]
    """(practised, gains) for each pair whose transfer matters, largest first. Empty unless the
    verdict is that the data support transfer."""
    edge_intervals: list[list[float]] | None
    """An 80% interval, [low, high], for the transfer of each of `edges`."""
    forgetting: list[float] | None
    """The one daily rate that leaves as much of a gain after a week. None without real time."""
    forgetting_interval: list[list[float]] | None
    """An 80% interval, [low, high], for each rate. Low is 0 unless forgetting is supported."""
    rates_differ: bool | None
    """Whether the data tell any concept's forgetting from the others'. None without intervals."""
    intervals_note: str | None
    """Why `forgetting_interval` is None, and `edge_intervals` if it is too."""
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
    found = inspection_of(model, transfer := unit_transfer(model))
    found["transfer"] = None if model.privacy.kind == "no-data" else transfer.tolist()
    return found


def inspection_of(model: Model, transfer: Tensor) -> Inspection:
    """Give all but the model's `transfer`, which as lists is a Python float for every pair."""
    names = model.curriculum.concepts
    forgetting = dynamics.weekly_forgetting(model.parameters, model.architecture)
    if found := model.intervals:
        # Rounding on another machine could change which edges there are, or their order.
        pairs = [[target, source] for target, source, _ in found.edges]
    else:
        pairs = edges(transfer) if model.support("transfer").supported else []
    has_data, is_timed = model.privacy.kind != "no-data", model.architecture.clock == "days"
    of_rates = found if is_timed else None
    return Inspection(
        concepts=list(names),
        transfer=None,
        edges=[(names[source], names[target]) for target, source in pairs],
        edge_intervals=[list(ends) for *_, ends in found.edges] if found else None,
        forgetting=forgetting.tolist() if has_data and is_timed else None,
        forgetting_interval=[list(ends) for ends in of_rates.forgetting] if of_rates else None,
        rates_differ=of_rates.rates_differ if of_rates else None,
        intervals_note=None if of_rates else _why_no_intervals(model),
        interference=dynamics.interference(model.parameters).tolist() if has_data else None,
        assumed_half_lives=dict(model.curriculum.stated.half_lives),
        privacy=model.privacy.model_dump(),
        verdict=model.verdict.model_dump() if model.verdict else None,
        architecture=model.architecture.model_dump(),
        items=len(model.curriculum.items),
    )


def _why_no_intervals(model: Model) -> str:
    if model.privacy.kind == "no-data":
        return "The model has no intervals, as it holds nobody's data."
    if model.privacy.kind == "private":
        return "A private model has no intervals, so how far noise has moved its rates is unknown."
    if model.architecture.preset == "paper":
        return "The model has no intervals, as they need the prior that the paper's preset lacks."
    if model.architecture.clock != "days":
        return "Forgetting has no intervals, as the model was not trained on real time."
    if len(model.curriculum.concepts) > MOST_CONCEPTS:
        return f"The model has no intervals, as it has over {MOST_CONCEPTS} concepts."
    return (
        "The model has no intervals, so differences between its rates may be luck: they come only "
        f"from `ebbtrace fit`, on {LEAST_LEARNERS} learners or more."
    )
