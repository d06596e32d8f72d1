"""The Gaussian mechanism's privacy. Releases compose exactly: their 1/multiplier² add up.

That sum is what a share of the budget is a share of. The bound on it holds even if each release's
share is chosen from the releases before it (Smith and Thakurta, 2022).
"""

import math
from collections.abc import Iterable
from functools import cache, lru_cache

from pydantic import Field

from ebbtrace.choices import DEFAULT_DELTA, DEFAULT_EPSILON
from ebbtrace.storage.documents import Record


class Budget(Record):
    """A privacy budget (ε, δ), for adding or removing one learner with all their answers."""

    epsilon: float = Field(default=DEFAULT_EPSILON, ge=0.01, le=100)
    delta: float = Field(default=DEFAULT_DELTA, ge=1e-12, le=0.01)


@cache
def noise_multiplier(budget: Budget) -> float:
    """Find the noise per unit of clip at which one sum stays just inside `budget`."""
    # The margin keeps the last release from being refused over a rounding error.
    return multiplier_spending(budget.epsilon, budget.delta) * (1 + 1e-6)


def multiplier_spending(epsilon: float, delta: float) -> float:
    import dp_accounting

    return float(dp_accounting.get_sigma_gaussian(epsilon, delta))


def epsilon_spent(multipliers: Iterable[float], delta: float) -> float:
    """Give the ε that these releases spend together. One without noise makes it infinite."""
    precision = sum(multiplier**-2 if multiplier else math.inf for multiplier in multipliers)
    if precision in (0, math.inf):
        return precision
    return _epsilon_of(precision**-0.5, delta)


@lru_cache(1024)
def _epsilon_of(multiplier: float, delta: float) -> float:
    """It takes a search, and a ledger asks again at every line, though most lines spend nothing."""
    import dp_accounting

    return float(dp_accounting.get_epsilon_gaussian(multiplier, delta))


def delta_at(multipliers: Iterable[float], epsilon: float) -> float:
    """The δ at which releases with these multipliers together spend `epsilon`."""
    from dp_accounting.pld.privacy_loss_mechanism import GaussianPrivacyLoss

    deviation = sum(multiplier**-2 for multiplier in multipliers) ** -0.5
    return float(GaussianPrivacyLoss(deviation).get_delta_for_epsilon(epsilon))
