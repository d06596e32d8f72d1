"""Setting training learners aside, to choose a baseline's settings on."""

import numpy as np

from ebbtrace.errors import InputError
from ebbtrace.logs.log import Log


def set_aside(log: Log, seed: int) -> tuple[Log, Log]:
    """Nine tenths of the learners to train on, and the rest to validate on."""
    count = len(log.learners)
    if count < 2:
        raise InputError(
            "Best-LR and DKT need two training learners or more, to choose their settings on one. "
            "Use a larger log, or leave them out with --models."
        )
    aside = (np.random.default_rng([seed, 2]).permutation(count) < max(count // 10, 1))[log.learner]
    return log.select(~aside), log.select(aside)
