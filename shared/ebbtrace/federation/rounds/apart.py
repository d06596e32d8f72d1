"""Each learner's own vector, as their device would make it."""

from collections.abc import Iterator

import numpy as np
import torch

from ebbtrace.arrays import Floats, Integers
from ebbtrace.federation.rounds.kind import Kind, Learners
from ebbtrace.federation.rounds.mechanism import clipped_rows
from ebbtrace.federation.rounds.progress import Setting
from ebbtrace.model.model import Model

_MOST_CELLS = 1 << 21


def each_learner(
    kind: Kind,
    setting: Setting,
    models: list[Model],
    learners: Learners,
    only: Integers | None = None,
) -> Iterator[Floats]:
    """Give [learners, size] in chunks, for all the learners in order, or for `only` these.

    A row holds the kind's parts in order, each cut to its clip, in the type of the models' values.
    The rows add up to a school's update before its noise.
    """
    parts, size = kind.parts(setting), kind.sizes(setting)[1]
    chosen = np.arange(learners.histories.learners) if only is None else only
    at_once = max(_MOST_CELLS // max(size, 1), 1)
    for first in range(0, len(chosen), at_once):
        some = learners.take(chosen[first : first + at_once])
        rows = torch.zeros(some.histories.learners, size, dtype=models[0].vector.dtype)
        yield clipped_rows(parts, kind.values(setting, models, some), rows)
