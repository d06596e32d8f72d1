"""Catching a model whose forecast of an answer depends on that answer, or on later ones.

Both tests replace answers by tosses of a coin, and ask whether the forecasts foretell them. No
honest model can, even if it is random, learns as it goes, or remembers its earlier calls. So it is
accused only by luck, less than once in a million times.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from ebbtrace.arrays import Floats

Forecaster = Callable[[pd.DataFrame], Floats]

_ROUNDING = 1e-5
"""A smaller change is no evidence: a running sum less the answer itself leaves some."""
_CUTS = (0.3, 0.6, 0.9)
_TOSSES = 24
_SUSPICION, _PROOF = 2, 7
"""The standard errors of agreement from which the tosses go on, and from which they accuse."""


def what_it_peeks_at(
    forecast: Forecaster, table: pd.DataFrame, given: Floats, seed: int
) -> str | None:
    """Say what the forecasts use that they may not, if anything. `given` are those of `table`."""
    rng = np.random.default_rng([seed, 4])
    if what := _follows_coins(forecast, table, given, rng):
        return what
    cuts = {int(share * len(table)) for share in _CUTS}
    if any(_foretells(forecast, table, cut, rng) for cut in sorted(cuts)):
        return "that answer itself, or on later ones"
    return None


def _follows_coins(
    forecast: Forecaster, table: pd.DataFrame, given: Floats, rng: np.random.Generator
) -> str | None:
    """Toss a coin for each answer, and see if forecasts move with their own or the next one."""
    learner = pd.factorize(table["learner"])[0]
    total, squares = np.zeros(2), np.zeros(2)
    for _ in range(_TOSSES):
        coins = rng.choice([-1.0, 1.0], len(table))
        following = pd.Series(coins).groupby(learner).shift(-1, fill_value=0).to_numpy()
        moved = _beyond_rounding(forecast(table.assign(correct=(coins + 1) / 2)) - given)
        total += np.stack([coins, following]) @ moved
        squares += np.stack([coins, following]) ** 2 @ moved**2
        errors = np.abs(total) / np.sqrt(squares).clip(min=_ROUNDING)
        if errors.max() > _PROOF:
            return "that answer itself" if errors[0] > _PROOF else "the learner's next answer"
        if errors.max() < _SUSPICION:
            break
    return None


def _foretells(
    forecast: Forecaster, table: pd.DataFrame, cut: int, rng: np.random.Generator
) -> bool:
    """Make all answers from row `cut` on right or wrong, and try to tell which from up to there."""
    row = np.arange(len(table))

    def up_to_cut(later: float) -> Floats:
        return forecast(table.assign(correct=table["correct"].mask(row >= cut, later)))[: cut + 1]

    wrong, right = up_to_cut(0), up_to_cut(1)
    # In a random model, the noise of many rows would drown a leak into a few.
    is_own = (table["learner"] == table["learner"].iloc[cut]).to_numpy()
    witnesses = np.stack([row >= 0, is_own, row == cut])[:, : cut + 1]
    signs = witnesses * _beyond_rounding(right - wrong)
    always_right = np.asarray(signs.any(axis=1))
    for is_right in rng.random(_TOSSES) < 0.5:
        if not always_right.any():
            break
        guesses = signs @ (up_to_cut(float(is_right)) - (right + wrong) / 2) > 0
        always_right &= guesses == is_right
    return bool(always_right.any())


def _beyond_rounding(change: Floats) -> Floats:
    return np.where(np.abs(change) > _ROUNDING, change, 0)
