"""Letting the log decide how tightly the prior should hold.

No one strength serves: on ASSISTments a class of 25 does best when held tight, and a school of
250 when let go. So the prior is loosened in steps, for as long as held-out learners gain.
"""

from collections.abc import Sequence

import numpy as np

from ebbtrace.histories import Histories
from ebbtrace.metrics import log_loss_gain
from ebbtrace.model import Model
from ebbtrace.objective import Prior, forecast
from ebbtrace.training import Schedule, train

_TRIAL = Schedule(epochs=3, least_steps=40)
_LEAST_LEARNERS = 8


def loosen(
    model: Model, histories: Histories, priors: Sequence[Prior], seed: int
) -> tuple[Model, Prior]:
    """The loosest of `priors` that pays, and `model` roughly fitted under it. Tightest first."""
    if histories.learners < _LEAST_LEARNERS:
        return model, priors[0]
    order = np.random.default_rng(seed).permutation(histories.learners)
    check, rest = map(histories.take, np.split(order, [len(order) // 4]))

    best = train(model, rest, priors[0], _TRIAL, seed), priors[0]
    for prior in priors[1:]:
        looser = train(best[0], rest, prior, _TRIAL, seed)
        before, after = (forecast(each, check).numpy() for each in (best[0], looser))
        gain = log_loss_gain(check.correct, before, after, check.learner)
        # About one standard error, so that a few learners' luck does not decide.
        if gain.mean <= (gain.mean - gain.low) / 2:
            break
        best = looser, prior
    return best
