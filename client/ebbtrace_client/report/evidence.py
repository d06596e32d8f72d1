"""The page's two figures on the model itself: transfer and calibration."""

from typing import NamedTuple

import numpy as np

from ebbtrace.lessons.cuts import returns, sample
from ebbtrace.model.transfer import edges, unit_transfer
from ebbtrace.training.metrics import calibration_bins, calibration_error
from ebbtrace_client.mastery.standing import Standing

_MOST_EDGES = 15


class Edge(NamedTuple):
    source: str
    target: str
    share: float
    """The transfer, as a share of what practising the target itself gives it."""


class Graph(NamedTuple):
    edges: list[Edge]
    """The strongest edges, out of `total`."""
    total: int


def transfer_graph(standing: Standing) -> Graph:
    """The model's edges between concepts of this log, if the data support any."""
    if not standing.transfer.supported:
        return Graph([], 0)
    names, taught = standing.concepts, set(standing.log.concepts) - set(standing.unknown)
    gains = unit_transfer(standing.model)
    pairs = [(i, j) for i, j in edges(gains) if {names[i], names[j]} <= taught]
    strongest = pairs[:_MOST_EDGES]
    return Graph(
        [Edge(names[j], names[i], float(gains[i, j] / gains[i, i])) for i, j in strongest],
        len(pairs),
    )


class Bin(NamedTuple):
    forecast: float
    correct: float
    answers: int


class Calibration(NamedTuple):
    bins: list[Bin]
    error: float
    """The expected calibration error (ECE)."""
    by_luck: float
    """The ECE that perfect forecasts would have on average, with this few answers."""


def calibration(standing: Standing) -> Calibration:
    """Check the page's own percentages against the first answers of later lessons."""
    cuts = returns(standing.chances, standing.log.select(sample(standing.log)))
    if not len(cuts.correct):
        return Calibration([], error=0, by_luck=1)
    correct, chance = cuts.correct, standing.chances.chance(cuts.outlook, cuts.days)
    place = calibration_bins(chance)
    bins = [
        Bin(float(chance[inside].mean()), float(correct[inside].mean()), int(inside.sum()))
        for inside in (place == used for used in np.unique(place))
    ]
    # E|x| = σ √(2/π) for each bin's normal sum of errors.
    luck = np.sqrt(2 / np.pi * np.bincount(place, chance * (1 - chance))).sum() / len(chance)
    return Calibration(bins, calibration_error(correct, chance), float(luck))
