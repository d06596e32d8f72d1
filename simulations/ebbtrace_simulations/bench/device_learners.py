"""Generated learners with speeds of their own. Like the cohort, they share no code with a model."""

import numpy as np

from ebbtrace_client.device.runtime.ebbtrace_device import Answer
from ebbtrace_simulations.cohorts.generator import Cohort

_BLOCK, _SLOPE, _DIFFICULTY = 5, 5.0, -0.5


def invented_learner(
    cohort: Cohort, answers: int, rng: np.random.Generator, forgetting: float, learning: float
) -> list[Answer]:
    """Generate one more learner for `cohort`, with these multipliers on its Λ and its transfer."""
    count = len(cohort.concepts)
    concepts = rng.integers(count, size=-(-answers // _BLOCK)).repeat(_BLOCK)[:answers]
    days = rng.uniform(20, 90, answers) / 86400
    rests = days[::_BLOCK]
    rests += (rng.random(len(rests)) < 0.4) * rng.uniform(1, 10, len(rests))

    mastery, ability, history = rng.beta(4, 12, count), rng.normal(0, 0.5), []
    for concept, gap, time in zip(concepts, days, 1.8e9 + 86400 * days.cumsum(), strict=True):
        mastery = mastery * np.exp(-gap * forgetting * cohort.forgetting)
        correct = rng.logistic() < _SLOPE * (mastery[concept] - 0.5) - _DIFFICULTY + ability
        mastery = 1 - (1 - mastery) * np.exp(-learning * cohort.transfer[:, concept])
        history.append(Answer(None, (cohort.concepts[concept],), float(correct), float(time), 1))
    return history
