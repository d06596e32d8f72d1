"""Adam on the sum of the schools' gradients.

Averaging locally trained models fails when schools cover different concepts. A sum of gradients
is the pooled gradient however the learners are divided, and it can be masked and noised.
"""

from dataclasses import replace

import numpy as np
import torch

from ebbtrace.adam import Adam, AdamState
from ebbtrace.arrays import Floats
from ebbtrace.messages import Plan, Update
from ebbtrace.model import Model
from ebbtrace.objective import Prior
from ebbtrace.parameters import Kind

_RATES: dict[Kind, float] = {"shared": 0.3, "concept": 0.15, "factor": 0.1, "item": 0.15}
_BETAS = (0.7, 0.8)


class Coordinator:
    def __init__(self, start: Model, rounds: int) -> None:
        self.plan = Plan(curriculum=start.curriculum.fingerprint(), architecture=start.architecture)
        self.rounds = rounds
        self.state = AdamState.at(start.vector)
        self._start = start
        self._prior = Prior.default(start)
        self._adam = Adam(start.layout.spread(lambda block: _RATES[block.kind]), rounds, _BETAS)

    @property
    def model(self) -> Model:
        return replace(self._start, vector=self.state.vector)

    @property
    def parameters(self) -> Floats:
        return np.asarray(self.state.vector.numpy())

    def apply(self, total: Update) -> None:
        gradient = torch.tensor(total.gradient).to(self.state.vector)
        self.state = self._adam.apply(
            self.state, gradient + self._prior.gradient(self.state.vector)
        )
