"""Clipping each learner's parts, summing them and adding noise, for every kind of round.

The clips of a round's parts have squares that sum to at most 1. So adding or removing a learner
moves the sum by at most 1, which is the unit of the noise.
"""

import math
import os
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import ndtri
from torch import Tensor

from ebbtrace.arrays import Floats, Integers

Entropy = Callable[[int], bytes]


class Part(NamedTuple):
    """A named stretch of an update."""

    size: int
    clip: float
    """The greatest length that one learner's values for it may have."""


class Dense(NamedTuple):
    """A row of values for each of some learners."""

    rows: Tensor
    learner: Integers | slice = slice(None)
    """Whose rows they are."""

    def write(self, part: Part, into: Tensor) -> None:
        lengths = torch.linalg.vector_norm(self.rows, dim=1, keepdim=True, dtype=torch.float64)
        factors = (part.clip / lengths.clamp(min=part.clip)).to(self.rows)
        into[self.learner] = (factors * self.rows).nan_to_num_(0, 0, 0).to(into)

    def summed(self, part: Part, is_clipped: bool) -> Tensor:
        rows = self.rows.double()
        lengths = rows.norm(dim=1)
        # A learner whose values overflow adds nothing. To refuse would give them away.
        rows = rows.masked_fill_(~lengths.isfinite()[:, None], 0)
        if not is_clipped:
            return rows.sum(0)
        return torch.as_tensor((part.clip / lengths.nan_to_num().clamp(min=part.clip)) @ rows)


class Sparse(NamedTuple):
    """Some learners' values, each with its place in the part."""

    learner: Integers
    place: Integers
    values: Floats
    has_repeats: bool = True
    """Whether a learner may have several values for one place. They then count by their sum."""

    def factors(self, clip: float) -> Floats:
        """Give what each value is multiplied by, to cut its learner's values to `clip`."""
        if self.has_repeats:
            lengths = np.bincount(self.learner, np.abs(self.values))
        else:
            lengths = np.sqrt(np.bincount(self.learner, self.values**2))
        return np.asarray(clip / lengths.clip(min=clip)[self.learner])

    def write(self, part: Part, into: Tensor) -> None:
        values = np.nan_to_num(self.factors(part.clip) * self.values, posinf=0, neginf=0)
        places = torch.from_numpy(self.learner).long(), torch.from_numpy(self.place).long()
        into.index_put_(places, torch.from_numpy(values).to(into), accumulate=True)

    def summed(self, part: Part, is_clipped: bool) -> Tensor:
        values = self.factors(part.clip) * self.values if is_clipped else self.values
        values = np.nan_to_num(values, posinf=0, neginf=0)
        return torch.from_numpy(np.bincount(self.place, values, part.size).astype(np.float64))


class Pooled(NamedTuple):
    """A sum over learners that was never taken apart. Only a run without noise can use it."""

    total: Tensor

    def write(self, part: Part, into: Tensor) -> None:
        raise ValueError("a sum over learners cannot be taken apart")

    def summed(self, part: Part, is_clipped: bool) -> Tensor:
        if is_clipped:
            raise ValueError("a sum over learners cannot be clipped for each of them")
        return self.total.double()


class Unchanging:
    """Values that are the same in every round of a run, and so are made and summed once."""

    def __init__(self, make: Callable[[], Dense | Sparse | Pooled]) -> None:
        self._make, self._sums = make, dict[tuple[Part, bool], Tensor]()

    def write(self, part: Part, into: Tensor) -> None:
        self._make().write(part, into)

    def summed(self, part: Part, is_clipped: bool) -> Tensor:
        if (part, is_clipped) not in self._sums:
            self._sums[part, is_clipped] = self._make().summed(part, is_clipped)
        return self._sums[part, is_clipped]


Values = tuple[str, Dense | Sparse | Pooled | Unchanging]
"""Some learners' values for the part of that name. No learner is given twice for one part."""


def noised_sum(
    parts: Mapping[str, Part],
    values: Iterable[Values],
    deviation: float | None,
    entropy: Entropy = os.urandom,
) -> Floats:
    """Clip each learner's values, sum them and add noise. With no `deviation`, only sum them."""
    if deviation is not None and not math.fsum(p.clip**2 for p in parts.values()) <= 1 + 1e-12:
        raise ValueError("the parts' clips let one learner move the sum by more than 1")
    sums: dict[str, Tensor] = {}
    for name, some in values:
        found = some.summed(parts[name], is_clipped=deviation is not None)
        sums[name] = sums[name] + found.to(sums[name]) if name in sums else found
    stretches = (
        sums[name].cpu().numpy().reshape(part.size) if name in sums else np.zeros(part.size)
        for name, part in parts.items()
    )
    total = np.concatenate(list(stretches))
    return total if deviation is None else total + gaussian_noise(len(total), deviation, entropy)


def clipped_rows(parts: Mapping[str, Part], values: Iterable[Values], rows: Tensor) -> Floats:
    """Write into `rows` of zeros, one for each learner, what each adds to a noised sum."""
    stretches = dict(zip(parts, rows.split([p.size for p in parts.values()], 1), strict=True))
    for name, some in values:
        some.write(parts[name], stretches[name])
    return np.asarray(rows.numpy())


def gaussian_noise(size: int, deviation: float, entropy: Entropy = os.urandom) -> Floats:
    """Draw Gaussian noise, each value straight from `entropy`, so that none predicts another."""
    bits = np.frombuffer(entropy(8 * size), np.uint64) >> np.uint64(12)
    return np.asarray(deviation * ndtri((bits + 0.5) / 2**52))


def by_name(parts: Mapping[str, Part], vector: Floats) -> dict[str, Floats]:
    ends = np.cumsum([part.size for part in parts.values()])
    return dict(zip(parts, np.split(vector, ends[:-1]), strict=True))
