"""Items' difficulties from noised sums, and how much of the budget they are worth.

If an item is harder by d than the schools were told, its sum of surprises is near −W d, where W is
its sum of information. The noise hides most items' W, so it is inferred beside d, from a prior over
W that is fitted to all the items. An item with no signal keeps the difficulty that it began with.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ebbtrace.arrays import Flags, Floats
from ebbtrace.storage.documents import Record

SURPRISE_CLIP = math.sqrt(0.93)
INFORMATION_CLIP = math.sqrt(1 - SURPRISE_CLIP**2)
INFORMATION_UNIT = 2 * INFORMATION_CLIP
"""A learner's information is about half as long as their surprise. This fits it to its own clip."""
_SPREAD = 1.1
"""The prior's standard deviation of a difficulty, in logits."""
_LEAST_UNKNOWN = 0.25
"""Of the prior's variance, an item that an earlier model knew keeps at least this share."""
_PRICE = 0.05
"""The variance of the difficulties, in squared logits, that is worth an e-fold of other rounds."""
_SHARES = np.linspace(0.02, 0.9, 40)
_GRID, _GRID_SPAN, _GRID_BLUR = 20, 1000, 0.15
_STEPS, _MOST_FITTED = 150, 10_000
_SURE = 1.5


class ItemBudget(Record):
    wanted: float = 0.4
    """The share of the run's budget that the items are worth. Before any sum, it is a guess."""
    spent: float = 0.0
    precision: float = 0.0
    """The sum, over the items' rounds, of one over the variance of the noise."""


class Items(NamedTuple):
    """Each has a value for every item. The last three are precision-weighted means of rounds."""

    difficulty: Tensor
    start: Tensor
    surprise: Tensor
    information: Tensor
    told: Tensor
    """The difficulties at which the sums were taken."""

    @classmethod
    def at(cls, start: Tensor) -> "Items":
        return cls(start, start, *torch.zeros(3, len(start)))


def learn(
    items: Items,
    budget: ItemBudget,
    total: Floats,
    noise: float,
    share: float,
    learners: float,
    stated: Tensor | float = 0.0,
) -> tuple[Items, ItemBudget]:
    """Take in the sums of one round, which spent `share` and came from about so many `learners`.

    An item that starts where its curriculum has `stated` is as unknown as any other.
    """
    precision, spent = budget.precision + noise**-2, budget.spent + share
    surprise, information = torch.tensor(total).to(items.start).chunk(2)
    new = surprise, information / INFORMATION_UNIT, items.difficulty
    means = (old.lerp(now, noise**-2 / precision) for old, now in zip(items[2:], new, strict=True))
    items = Items(items.difficulty, items.start, *means)

    posterior = _Posterior(items, 1 / precision, learners, (items.start != stated).numpy())
    worth = posterior.variance_found(spent / precision / _SHARES) + _PRICE * np.log1p(-_SHARES)
    budget = ItemBudget(wanted=_SHARES[worth.argmax()], spent=spent, precision=precision)
    return items._replace(difficulty=torch.tensor(posterior.mean()).to(items.start)), budget


class _Posterior:
    """Each item's difficulty and W, given its sums. W lies on a grid, which is the last axis."""

    def __init__(
        self, items: Items, noise_variance: float, learners: float, is_known: Flags
    ) -> None:
        _, start, surprise, information, told = (part.double().numpy()[:, None] for part in items)
        blur = noise_variance / INFORMATION_UNIT**2
        top = max(information.max(), blur**0.5)
        self._start, self._grid = start, np.geomspace(top / _GRID_SPAN, top, _GRID)
        # Each learner's surprises have a length of about 1, which tells how much they scatter.
        self._scatter = min(learners / max(information.sum(), 1), 1) * self._grid

        # A learner who answers listed items adds about 1 or more. A log may have none that are.
        surely = information.sum() - _SURE * (blur * len(start)) ** 0.5
        self._listed = float(np.clip(surely / learners, 0, 1))

        known = is_known[:, None]
        unknown = max(_SPREAD**2 - (known * start**2).sum() / max(known.sum(), 1), _LEAST_UNKNOWN)
        self._prior = np.where(known, unknown, _SPREAD**2)
        self._excess = self._grid * (told - start) - surprise
        self._variance = self._grid**2 * self._prior + self._scatter + noise_variance
        fits = _log_normal(self._excess, self._variance)
        fits += _log_normal(information - self._grid, blur + (_GRID_BLUR * self._grid) ** 2)
        self._fits = np.exp(fits - fits.max(1, keepdims=True))

        some, self._shares = self._fits[:: -(-len(start) // _MOST_FITTED)], np.ones(_GRID)
        for _ in range(_STEPS):  # Expectation maximisation.
            self._shares = self._shares * (1 / (some @ self._shares) @ some) / len(some) + 1e-12

    def mean(self) -> Floats:
        """Average over W, with a weight of W: an error costs more the more the item is asked."""
        weights = self._fits * self._shares * self._grid
        moves = self._grid * self._prior * self._excess / self._variance
        return np.asarray(self._start[:, 0] + (weights * moves).sum(1) / weights.sum(1))

    def variance_found(self, noise_variances: Floats) -> Floats:
        """Give how much of the variance in difficulty, over answers, each noise lets through."""
        prior, answers = self._prior.mean(), self._shares * self._grid
        signal = self._grid**2 * prior
        seen = signal / (signal + self._scatter + noise_variances[:, None])
        return np.asarray(self._listed * prior * seen @ answers / answers.sum())


def _log_normal(distance: Floats, variance: Floats) -> Floats:
    return np.asarray(-(distance**2 / variance + np.log(variance)) / 2)
