"""The identifiability theorem as an estimator: Λ, α and A from observed mastery.

The paper proves it for two concepts. Each row of dk/dt = A φ(p) (1 − k) − Λ k involves one
component of k alone, so the same steps serve for any number.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from ebbtrace.arrays import Floats
from ebbtrace.errors import InputError

# At these doses the ratio of responses is exactly r and exactly 1 in float64.
_LEAST_DOSE, _MOST_DOSE = 2.0**-100, 64.0


class Rest(NamedTuple):
    """Mastery [K] at the two ends of a time without practice."""

    before: Floats
    after: Floats
    duration: float


class Practice(NamedTuple):
    """Each concept is observed at one instant. Column j is seen while j alone is practised."""

    intensity: Floats
    """[K] The intensity p of each concept's practice."""
    mastery: Floats
    """[K, K] The mastery k at that instant."""
    velocity: Floats
    """[K, K] The rate of change of mastery, dk/dt."""


class Rates(NamedTuple):
    forgetting: Floats
    """[K] The forgetting rates Λ."""
    gain: Floats
    """[K] The gains α, which set how soon more intense practice stops helping."""
    transfer: Floats
    """[K, K] The transfer A. The row's concept gains from practice on the column's."""


class NoGainError(InputError):
    """No α explains how the response grew between the two intensities."""


def recover(rest: Rest, light: Practice, heavy: Practice) -> Rates:
    """The rates that a rest, and each concept's practice at two intensities, determine."""
    _check(rest, light, heavy)
    forgetting = np.log(rest.before / rest.after) / rest.duration
    slow, fast = (_acquisition(practice, forgetting) for practice in (light, heavy))
    doses = [
        _dose(concept, slow[concept, concept], fast[concept, concept], step_up)
        for concept, step_up in enumerate(heavy.intensity / light.intensity)
    ]
    gain = np.array(doses) / light.intensity
    # Either instant gives A. The heavier has the larger signal.
    return Rates(forgetting, gain, fast / -np.expm1(-gain * heavy.intensity))


def _acquisition(practice: Practice, forgetting: Floats) -> Floats:
    """Solve the ODE for the rate of acquisition, A[i, j] φ(p_j)."""
    return (practice.velocity + forgetting[:, None] * practice.mastery) / (1 - practice.mastery)


def _dose(concept: int, slow: float, fast: float, step_up: float) -> float:
    """Find the lighter dose u = α p. φ(r u) / φ(u) falls strictly from r to 1 as u grows."""
    ratio = fast / slow if slow > 0 else np.nan
    if not 1 < ratio < step_up:
        raise NoGainError(
            f"Concept {concept} is acquired at {slow:.4g} and then {fast:.4g} when practice is "
            f"r = {step_up:.4g} times as intense, but both must be positive with a ratio inside "
            "(1, r). Average more observations, or set the two intensities further apart."
        )

    def excess(dose: float) -> float:
        return float(np.expm1(-step_up * dose) / np.expm1(-dose) - ratio)

    return float(brentq(excess, _LEAST_DOSE, _MOST_DOSE, xtol=_LEAST_DOSE, maxiter=500))


def _check(rest: Rest, light: Practice, heavy: Practice) -> None:
    count = np.size(rest.before)
    vectors = (rest.before, rest.after, light.intensity, heavy.intensity)
    matrices = (light.mastery, light.velocity, heavy.mastery, heavy.velocity)
    if [np.shape(part) for part in (*vectors, *matrices)] != 4 * [(count,)] + 4 * [(count, count)]:
        raise InputError(
            f"The shapes disagree. Give {count} values for each end of the rest and each "
            f"intensity, and {count} × {count} for each mastery and velocity in practice."
        )
    if not 0 < rest.duration < np.inf:
        raise InputError(f"The rest lasts {rest.duration}. Give one of positive length.")
    if not np.all((light.intensity > 0) & (light.intensity < heavy.intensity)):
        raise InputError(
            "One intensity cannot tell gain from transfer. "
            "Practise each concept at two above 0, and give the lighter first."
        )
    levels = (rest.before, rest.after, light.mastery, heavy.mastery)
    if not all(np.all((level > 0) & (level < 1)) for level in levels):
        raise InputError("Mastery is not strictly between 0 and 1. Observe it away from the ends.")
    if not np.isfinite([light.velocity, heavy.velocity]).all():
        raise InputError("A velocity is missing or infinite. Give dk/dt for every concept.")
