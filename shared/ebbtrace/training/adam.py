"""Adam on one flat vector. Its state is plain data, so a run can resume.

Adam scales each parameter alone, and crawls along a ridge where several trade off. So within a
group of such parameters, it divides by the root of their gradients' whole covariance instead.
That takes nothing but gradients, so a coordinator can do it with masked and noised sums.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

# Gradients are sums over answers, so anything under the floor is rounding noise.
_FLOOR = 1e-3
# This share of a covariance's diagonal is added to it, to bound how far rounding is magnified.
_DAMPING = 1e-3


class AdamState(NamedTuple):
    vector: Tensor
    mean: Tensor
    square: Tensor
    """The mean square of each entry, then each group's covariance."""
    step: int

    @classmethod
    def at(cls, vector: Tensor) -> "AdamState":
        return cls(vector, torch.zeros_like(vector), vector.new_zeros(1), step=0)


@dataclass(frozen=True)
class Adam:
    rate: float | Tensor
    """One learning rate, or one for each parameter."""
    steps: int
    betas: tuple[float, float] = (0.9, 0.99)
    groups: Sequence[Tensor] = ()
    """Each group's places, [rows, columns]. Its covariance is between rows, over all columns."""
    cooling: float = 0.6
    """The share of the steps over which the rate falls to 0."""

    def apply(self, state: AdamState, gradient: Tensor) -> AdamState:
        (first, second), step = self.betas, state.step + 1
        grouped = [gradient[places] for places in self.groups]
        products = [gradient * gradient, *(g @ g.T / g.shape[1] for g in grouped)]
        mean = torch.lerp(gradient, state.mean, first)
        square = torch.cat([each.flatten() for each in products]).lerp_(state.square, second)

        squares, covariances = (square / (1 - second**step)).tensor_split([len(gradient)])
        direction = mean / squares.sqrt_().add_(_FLOOR)
        # All the covariances leave a GPU together, since each copy waits for it.
        on_cpu = covariances.cpu().split([len(places) ** 2 for places in self.groups])
        for places, covariance in zip(self.groups, on_cpu, strict=True):
            root = _inverse_root(covariance.view(len(places), -1))
            direction[places] = root.to(mean.device, non_blocking=True) @ mean[places]
        pace = min((1 - state.step / self.steps) / self.cooling, 1) / (1 - first**step)
        vector = state.vector.add(direction.mul_(self.rate), alpha=-pace)
        return AdamState(vector, mean, square, step)


def _inverse_root(covariance: Tensor) -> Tensor:
    matrix = covariance.double()
    if not matrix.isfinite().all():
        # Training has diverged, and the caller looks for that in the vector.
        return covariance * torch.nan
    values, axes = torch.linalg.eigh(matrix + _DAMPING * matrix.diag().diag())
    root: Tensor = axes / (values.clamp(min=0).sqrt() + _FLOOR) @ axes.T
    # What has no gradient must not move even by rounding: tuning tells by that what was learned.
    return (root * (matrix.diag() > 0)[:, None]).to(covariance)
