"""An update's layout, and the public units in which one learner's part has length at most 1."""

import math
from typing import NamedTuple

import numpy as np
from torch import Tensor

from ebbtrace.arrays import Floats, Integers
from ebbtrace.federation.terms import Task, Terms
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.model.model import Model
from ebbtrace.model.parameters import Layout
from ebbtrace.model.verdict import CONTROLS, Margins

COUNTED = 0.2
"""What each learner adds to one of the two counts in `Update.learners`."""
PRACTISED = 0.15
"""What each learner shares out among the concepts of `Update.practice`."""
GRADIENT_CLIP = math.sqrt(1 - COUNTED**2 - PRACTISED**2)
LARGEST_PARAMETER = 50.0
"""No fit comes near this limit. Much larger values overflow the tables that all learners share."""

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

_GAIN_WEIGHT, _SQUARE_WEIGHT = math.sqrt(0.9 / CONTROLS), math.sqrt(0.1 / CONTROLS)

SURPRISE_CLIP = math.sqrt(0.93)
INFORMATION_CLIP = math.sqrt(1 - SURPRISE_CLIP**2)
INFORMATION_UNIT = 2 * INFORMATION_CLIP
"""A learner's information is about half as long as their surprise. This fits it to its own clip."""


class Update(NamedTuple):
    """A school's sums over its learners. Updates add, so the coordinator needs only a total."""

    gradient: Floats
    learners: Floats
    """COUNTED for each learner: first for those with time between answers, then for the others."""
    practice: Floats | Integers
    """Under noise, each concept's part of the learners' practice, which says how much can be
    learned of it. Without noise, how many learners answered each item."""

    def to_vector(self) -> Floats:
        return np.concatenate(self, dtype=np.float64)

    @classmethod
    def from_vector(cls, vector: Floats, parameters: int) -> "Update":
        return cls(*np.split(vector, [parameters, parameters + 2]))


def stepped_part(model: Model, terms: Terms) -> Model:
    """Give the part that gradients move. Under noise, items have rounds of their own."""
    return model.with_only(()) if terms.budget else model


def items_apart(curriculum: Curriculum, terms: Terms) -> tuple[str, ...]:
    return curriculum.items if terms.budget else ()


def with_difficulties(stepped: Model, items: tuple[str, ...], difficulties: Tensor) -> Model:
    model = stepped.including((), items)
    model.parameters["item_difficulty"].copy_(difficulties)
    return model


def sizes(task: Task, stepped: Model, curriculum: Curriculum, terms: Terms) -> tuple[int, int]:
    """Give the lengths of a request and its update.

    A request holds the stepped part, with its two refits if it is to be judged, and then the
    difficulties of the items that are kept apart from it.
    """
    size, apart = stepped.layout.size, len(items_apart(curriculum, terms))
    if task is Task.JUDGE:
        return 3 * size + apart, 2 * CONTROLS
    if task is Task.ITEMS:
        return size + apart, 2 * apart
    return size + apart, size + 2 + stepped.curriculum.sizes[0 if terms.budget else 1]


def write_margins(gains: Floats) -> Floats:
    """Sum the learners' gains and their squares. Gains within ±1 give a length of at most 1."""
    return np.concatenate([_GAIN_WEIGHT * gains.sum(0), _SQUARE_WEIGHT * (gains**2).sum(0)])


def read_margins(vector: Floats, noise: float) -> Margins:
    total, squares = vector[:CONTROLS] / _GAIN_WEIGHT, vector[CONTROLS:] / _SQUARE_WEIGHT
    return Margins(total, np.maximum(squares, 0) + (noise / _GAIN_WEIGHT) ** 2)


def units(layout: Layout) -> Tensor:
    """What each entry of a learner's gradient is multiplied by before it is clipped."""
    return layout.look_up(_WEIGHTS) / _CLIP_IN_LOSS_UNITS
