"""Adam on one flat vector. Its state is plain data, so a run can resume.

Adam scales each parameter alone, and crawls along a ridge where several trade off. So within a
group of such parameters, it divides by the root of their gradients' whole covariance instead.
That takes nothing but gradients, so a coordinator can do it with masked and noised sums.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from scipy.linalg.lapack import dsyevd
from torch import Tensor

from ebbtrace.arrays import Floats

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
        grouped = [gradient.take(places) for places in self.groups]
        products = [gradient * gradient, *((g @ g.T).view(-1) / g.shape[1] for g in grouped)]
        mean = torch.lerp(gradient, state.mean, first)
        square = torch.cat(products).lerp_(state.square, second)

        # Each pass over a large model's items costs time, so the start's bias is undone in scalars.
        (squares, covariances), seen = square.tensor_split([len(gradient)]), 1 - second**step
        scale = squares.sqrt().add_(_FLOOR * seen**0.5)
        direction = torch.div(mean, scale, out=scale)
        # All the covariances leave a GPU together, since each copy waits for it.
        left = covariances.cpu().numpy()
        for places in self.groups:
            rows = len(places)
            own, left = left[: rows**2].reshape(rows, rows), left[rows**2 :]
            root = torch.from_numpy(_inverse_root(own / seen) / seen**0.5).to(
                mean.device, non_blocking=True
            )
            direction[places] = root @ mean.take(places)
        pace = min((1 - state.step / self.steps) / self.cooling, 1) / (1 - first**step)
        rate = torch.as_tensor(self.rate, dtype=mean.dtype, device=mean.device)
        vector = torch.addcmul(state.vector, direction, rate, value=-pace * seen**0.5)
        return AdamState(vector, mean, square, step)


def _inverse_root(covariance: Floats) -> Floats:
    """This is in numpy, since on so small a matrix torch's calls cost more than their work."""
    if not np.isfinite(covariance).all():
        # Training has diverged, and the caller looks for that in the vector.
        return np.full_like(covariance, np.nan)
    matrix = covariance.astype(np.float64)
    matrix.flat[:: len(matrix) + 1] *= 1 + _DAMPING
    values, axes, _ = dsyevd(matrix)
    root = axes / (np.sqrt(np.maximum(values, 0)) + _FLOOR) @ axes.T
    # What has no gradient must not move even by rounding: tuning tells by that what was learned.
    return np.asarray(root * (matrix.diagonal() > 0)[:, None], covariance.dtype)
