"""Each learner's own vector, as their device would make it."""

from collections.abc import Iterator

import numpy as np
import torch

from ebbtrace import limits
from ebbtrace.arrays import Floats, Integers
from ebbtrace.federation.rounds.items import ItemSums
from ebbtrace.federation.rounds.kind import Kind, Learners
from ebbtrace.federation.rounds.mechanism import clipped_rows
from ebbtrace.federation.rounds.progress import Setting
from ebbtrace.federation.rounds.schedule import rounds_of
from ebbtrace.model.model import Model
from ebbtrace.reports.signs import MOST_BITS

_MOST_CELLS = 1 << 21


def refuse_long_reports(setting: Setting, otherwise: str) -> None:
    """Within this limit, even the judge's three models fit in a gateway's reply to a device."""
    for kind in dict.fromkeys(rounds_of(setting)):
        limits.refuse_over(
            MOST_BITS,
            kind.sizes(setting)[1],
            f"For this curriculum, a device's report of {kind.task!r}",
            "entries",
            f"Use fewer {'items' if isinstance(kind, ItemSums) else 'concepts'}, or {otherwise}.",
        )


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
