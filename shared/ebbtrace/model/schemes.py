"""Schemes for dk/dt = a (1 − k) − λ k. With constant input, every step is k' = m k + c."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Scheme:
    """One step of length h, as two functions of z = h (a + λ)."""

    log_keep: Callable[[Tensor], Tensor]
    """Gives log m, because m itself is too near 1 for float32 to raise it to a power."""
    inflow: Callable[[Tensor], Tensor]
    """Gives c / (h a), the share of the step's acquisition that reaches the level."""
    practice_steps: int = 1
    """The number of steps in one time unit of practice."""
    most_acquisition: float | None = None
    """A cap on the rate of practice, for a scheme that cannot follow a faster one."""

    def affine(
        self, acquisition: Tensor, decay: Tensor, step: float, count: int
    ) -> tuple[Tensor, Tensor]:
        """Give m and c of the map k' = m k + c that `count` steps of length `step` make."""
        z = step * (acquisition + decay)
        keep_once, add_once = torch.exp(self.log_keep(z)), step * acquisition * self.inflow(z)
        keep, add = keep_once, add_once
        for _ in range(count - 1):
            keep, add = keep_once * keep, keep_once * add + add_once
        return keep, add

    def practise(self, acquisition: Tensor, decay: Tensor) -> tuple[Tensor, Tensor]:
        """Give m and c of the map k' = m k + c that one time unit of practice makes."""
        if self.most_acquisition is not None:
            acquisition = acquisition.clamp(max=self.most_acquisition)
        return self.affine(acquisition, decay, 1 / self.practice_steps, self.practice_steps)


def _taylor_inflow(z: Tensor) -> Tensor:
    return 1 - z / 2 * (1 - z / 3 * (1 - z / 4))


def _exact_inflow(z: Tensor) -> Tensor:
    # (1 − exp(−z)) / z. Near 0 its gradient cancels to noise, so the series takes over.
    small = z < 1e-3
    large_z = torch.where(small, 1.0, z)
    series = _taylor_inflow(torch.where(small, z, 0.0))
    return torch.where(small, series, -torch.expm1(-large_z) / large_z)


SCHEMES = {
    "semi-implicit": Scheme(lambda z: -torch.log1p(z), lambda z: 1 / (1 + z)),
    "exact": Scheme(lambda z: -z, _exact_inflow),
    # At a rate of 6, one answer closes 99.5% of the gap. Past it RK4 closes less, then blows up.
    "rk4": Scheme(
        lambda z: torch.log1p(-z * _taylor_inflow(z)),
        _taylor_inflow,
        practice_steps=4,
        most_acquisition=6,
    ),
}
