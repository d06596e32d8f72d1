"""An update's layout, and the public units in which one learner's part has length at most 1."""

import math
from typing import NamedTuple

import numpy as np
from torch import Tensor

from ebbtrace.arrays import Floats, Integers
from ebbtrace.federation.terms import Task
from ebbtrace.model.model import Model
from ebbtrace.model.parameters import Kind, Layout
from ebbtrace.model.verdict import CONTROLS, Margins

RESTED = 0.2
"""What a learner with any time between answers adds to `Update.rested`."""
GRADIENT_CLIP = math.sqrt(1 - RESTED**2)
LARGEST_PARAMETER = 50.0
"""No fit comes near this limit. Much larger values overflow the tables that all learners share."""

# Blocks with large gradients and little to say would otherwise use up the clip.
_WEIGHTS: dict[Kind, float] = {
    "shared": 0.5,
    "concept": 1.0,
    "factor": 0.2,
    "item": 0.0,
    "network": 0.3,
}
_CLIP_IN_LOSS_UNITS = 3.0

_GAIN_WEIGHT, _SQUARE_WEIGHT = math.sqrt(0.9 / CONTROLS), math.sqrt(0.1 / CONTROLS)


class Update(NamedTuple):
    """A school's sums over its learners. Updates add, so the coordinator needs only a total."""

    gradient: Floats
    rested: float
    """RESTED for each learner with a gap. It shows whether any data back the forgetting rates."""
    item_learners: Floats | Integers
    """How many learners answered each shared item. Under noise no item is shared."""

    def to_vector(self) -> Floats:
        return np.concatenate([self.gradient, [self.rested], self.item_learners], dtype=np.float64)

    @classmethod
    def from_vector(cls, vector: Floats, parameters: int) -> "Update":
        return cls(vector[:parameters], float(vector[parameters]), vector[parameters + 1 :])


def sizes(task: Task, model: Model) -> tuple[int, int]:
    """Give the lengths of a request and its update. A model is judged with its two refits."""
    if task is Task.JUDGE:
        return 3 * model.layout.size, 2 * CONTROLS
    return model.layout.size, model.layout.size + 1 + len(model.curriculum.items)


def write_margins(gains: Floats) -> Floats:
    """Sum the learners' gains and their squares. Gains within ±1 give a length of at most 1."""
    return np.concatenate([_GAIN_WEIGHT * gains.sum(0), _SQUARE_WEIGHT * (gains**2).sum(0)])


def read_margins(vector: Floats, noise: float) -> Margins:
    total, squares = vector[:CONTROLS] / _GAIN_WEIGHT, vector[CONTROLS:] / _SQUARE_WEIGHT
    return Margins(total, np.maximum(squares, 0) + (noise / _GAIN_WEIGHT) ** 2)


def units(layout: Layout) -> Tensor:
    """What each entry of a learner's gradient is multiplied by before it is clipped."""
    return layout.by_kind(_WEIGHTS) / _CLIP_IN_LOSS_UNITS
