"""Letting the log decide how tightly the prior should hold.

No one strength serves: on ASSISTments a class of 25 does best when held tight, and a school of
250 when let go. So the prior is loosened in steps, for as long as held-out learners gain.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from torch import Tensor

from ebbtrace.arrays import Floats
from ebbtrace.engine.histories import Histories
from ebbtrace.model.model import Model
from ebbtrace.progress import stage
from ebbtrace.training.loop import Schedule, train
from ebbtrace.training.metrics import is_scored, log_losses
from ebbtrace.training.objective import Prior, forecast

_TRIAL = Schedule(epochs=3, least_steps=40)
_LEAST_LEARNERS = 8


class Ladder(NamedTuple):
    factor: Tensor
    """The factor by which one rung tightens each parameter's penalty."""
    rungs: int


@stage("Choosing how closely to follow the log")
def loosen(
    model: Model, histories: Histories, loosest: Prior, ladders: Sequence[Ladder], seed: int
) -> Prior:
    """Weaken the prior one ladder at a time, each until held-out learners no longer gain."""
    prior = loosest
    for factor, rungs in ladders:
        prior = replace(prior, penalty=prior.penalty * factor**rungs)
    if not (loss_under := trial_of(model, histories, seed)):
        return prior
    least = loss_under(prior).sum()
    for factor, rungs in ladders:
        for _ in range(rungs):
            looser = replace(prior, penalty=prior.penalty / factor)
            if (loss := loss_under(looser).sum()) >= least:
                break
            prior, least = looser, loss
    return prior


def trial_of(
    model: Model, histories: Histories, seed: int, schedule: Schedule = _TRIAL
) -> Callable[[Prior], Floats] | None:
    """Give each held-out learner's loss as a function of the prior, unless they are too few."""
    answering = np.unique(histories.learner[is_scored(histories.correct)])
    if len(answering) < _LEAST_LEARNERS:
        return None
    order = np.random.default_rng(seed).permutation(answering)
    check, rest = map(histories.take, np.split(order, [len(order) // 4]))

    def loss_under(prior: Prior) -> Floats:
        # Each trial starts afresh: a tight prior shrinks factors to 0, where they have no gradient.
        chance = forecast(train(model, rest, prior, schedule, seed), check).numpy()
        return np.bincount(check.learner, log_losses(check.correct, chance)).astype(np.float64)

    return loss_under
