"""The values of a model that holds no data, and how its first learners' answers replace them."""

from dataclasses import replace

from torch import Tensor

from ebbtrace.model.model import Model
from ebbtrace.training.objective import Prior

_FIRST_DAY = {
    "start": -0.2,
    "slope": 2.0,
    "difficulty": -0.2,
    "direct_transfer": -0.7,
    "forgetting": -5.5,
    "passing_share": 0.3,
    "ability_late_gain": -1.5,
    "aptitude_gain": 3.0,
    "knack_gain": -1.0,
}
"""The priors' centres are made for a course that is about to be measured. On one that is unknown,
a forecast must expect less of practice, and follow the learner's own answers more closely."""

_ENOUGH_LEARNERS = 25
_FIRMEST = 20
"""The factor on the shared values' penalty where there is next to nobody."""


def first_values(model: Model) -> Tensor:
    vector = model.centre()
    for name, value in _FIRST_DAY.items():
        model.layout.unpack(vector)[name].fill_(value)
    return vector


def leaning(untrained: Model, usual: Prior, first: Model, learners: int) -> tuple[Model, Prior]:
    """Draw the start and the prior towards `first`, less with each learner, and then not at all.

    Under the usual prior, a few learners' answers give a worse model than none.
    """
    weight, layout = max(1 - learners / _ENOUGH_LEARNERS, 0), untrained.layout
    is_shared = layout.spread(lambda block: block.kind == "shared")
    shift = weight * is_shared * (first.laid_out_as(untrained.curriculum).vector - usual.centre)
    penalty = usual.penalty * (1 + (_FIRMEST - 1) * weight**2 * is_shared)
    return replace(untrained, vector=untrained.vector + shift), Prior(usual.centre + shift, penalty)
