"""Adam with cosine decay on one flat vector. Its state is plain data, so a run can resume."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor


class AdamState(NamedTuple):
    vector: Tensor
    mean: Tensor
    square: Tensor
    step: int

    @classmethod
    def at(cls, vector: Tensor) -> "AdamState":
        return cls(vector, torch.zeros_like(vector), torch.zeros_like(vector), step=0)


@dataclass(frozen=True)
class Adam:
    rate: float | Tensor
    """One learning rate, or one for each parameter."""
    steps: int
    betas: tuple[float, float] = (0.9, 0.99)

    def apply(self, state: AdamState, gradient: Tensor) -> AdamState:
        (first, second), step = self.betas, state.step + 1
        mean = torch.lerp(gradient, state.mean, first)
        square = torch.lerp(gradient * gradient, state.square, second)
        # Gradients are sums over answers, so anything under the floor is rounding noise.
        direction = mean / (1 - first**step) / ((square / (1 - second**step)).sqrt() + 1e-3)
        decay = (1 + math.cos(math.pi * state.step / self.steps)) / 2
        return AdamState(state.vector - self.rate * decay * direction, mean, square, step)
