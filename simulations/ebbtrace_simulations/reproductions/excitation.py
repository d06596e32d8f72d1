"""One learner on the theorem's schedule: a rest, then each concept alone at two intensities."""

import numpy as np

from ebbtrace.arrays import Floats
from ebbtrace_simulations.reproductions.identification import Practice, Rates, Rest

_REST, _BLOCK = 5.0, 1.0
_INTENSITIES = (0.5, 2.0)


def random_rates(concepts: int, rng: np.random.Generator) -> Rates:
    """Draw true rates. Every entry is positive, so that each has a relative error."""
    transfer = rng.uniform(0.05, 0.2, (concepts, concepts))
    np.fill_diagonal(transfer, rng.uniform(0.3, 0.6, concepts))
    return Rates(rng.uniform(0.05, 0.2, concepts), rng.uniform(0.5, 1.5, concepts), transfer)


def observe(rates: Rates) -> tuple[Rest, Practice, Practice]:
    """Observe the exact state after each block. A rest comes before each concept's two blocks."""
    concepts = len(rates.gain)
    start: Floats = np.full(concepts, 0.6)
    kept = np.exp(-rates.forgetting * _REST)
    light, heavy = (
        Practice(np.full(concepts, intensity), *np.empty((2, concepts, concepts)))
        for intensity in _INTENSITIES
    )
    mastery = start
    for concept in range(concepts):
        mastery = mastery * kept
        for practice in (light, heavy):
            response = -np.expm1(-rates.gain[concept] * practice.intensity[concept])
            acquisition = rates.transfer[:, concept] * response
            speed = acquisition + rates.forgetting
            settled = acquisition / speed
            mastery = settled + (mastery - settled) * np.exp(-speed * _BLOCK)
            practice.mastery[:, concept] = mastery
            practice.velocity[:, concept] = speed * (settled - mastery)
    return Rest(start, start * kept, _REST), light, heavy


def relative_errors(found: Rates, truth: Rates) -> list[float]:
    """Return the largest relative error in each of Λ, α and A."""
    return [float(np.abs(ours / true - 1).max()) for ours, true in zip(found, truth, strict=True)]
