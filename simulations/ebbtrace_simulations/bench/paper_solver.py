"""The paper's solver: RK4 on a [learners, K] state, differentiated by plain autograd.

It is given every advantage that the paper allows: the answer-count clock, so no steps for
rests; no evidence step; and one product with A for each answer instead of one for each stage.
"""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from ebbtrace.model import dynamics
from ebbtrace.model.model import Model

_STEP = 0.25


def logits(model: Model, vector: Tensor, concept: Tensor) -> Tensor:
    """Forecast the answers on `concept` [learners, answers], with time counted in answers."""
    parameters = model.layout.unpack(vector)
    one_hot = torch.eye(len(model.curriculum.concepts)).to(vector)
    transfer = dynamics.transfer(parameters, model.mask, torch.arange(len(one_hot)).to(concept))
    response = dynamics.response(dynamics.positive(parameters, "gain"), one_hot)
    decay = dynamics.positive(parameters, "forgetting")
    mastery = dynamics.start(parameters).expand(len(concept), -1)
    levels = []
    for practised in concept.T:
        levels.append(mastery.gather(1, practised[:, None]))
        acquisition = response.index_select(0, practised) @ transfer
        for _ in range(round(1 / _STEP)):
            mastery = _rk4(mastery, acquisition, decay)
    slope = dynamics.positive(parameters, "slope")[concept]
    difficulty = dynamics.per_concept(parameters, "difficulty")[concept]
    return slope * (torch.cat(levels, 1) - 0.5) - difficulty


def gradient(model: Model, concept: Tensor, correct: Tensor, batch: int) -> Tensor:
    vector = model.vector.clone().requires_grad_()
    for concepts, scores in zip(concept.split(batch), correct.split(batch), strict=True):
        forecasts = logits(model, vector, concepts)
        binary_cross_entropy_with_logits(forecasts, scores, reduction="sum").backward()
    assert vector.grad is not None
    return vector.grad


def _rk4(mastery: Tensor, acquisition: Tensor, decay: Tensor) -> Tensor:
    def rate(k: Tensor) -> Tensor:
        return acquisition * (1 - k) - decay * k

    first = rate(mastery)
    second = rate(mastery + _STEP / 2 * first)
    third = rate(mastery + _STEP / 2 * second)
    fourth = rate(mastery + _STEP * third)
    return mastery + _STEP / 6 * (first + 2 * (second + third) + fourth)
