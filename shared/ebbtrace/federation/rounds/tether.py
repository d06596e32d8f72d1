"""What keeps a run with devices near the model that they have, where their answers say little.

A school joins with a log. An app may have few learners yet, or few answers from each, and it takes
up whatever model the run ends with. So such a run starts from `ebbtrace new`'s values, and leaves
them only as far as the census shows learners beside the noise.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from ebbtrace.model.model import Model
from ebbtrace.model.parameters import Layout
from ebbtrace.training.first_day import first_values

_MEMORY = "forgetting", "passing_share"
_HALF_HELD = {"shared": 30.0, "concept": 50.0, "factor": 100.0, "item": 0.0, "network": 300.0}
"""At this `Census.signal`, a value's steps can take it about 1 from its tether, and no further."""
_HALF_TRUSTED = 10.0
"""At this signal, items move half as far as their sums say."""
_MOST_FREEDOM = {"passing_share": 12.0, "transfer_to": 2.0, "transfer_from": 2.0}
_HALF_FREE = 1000.0
"""At this signal, those values have half of that freedom."""


def centre_for_devices(model: Model) -> Tensor:
    """Give the first day's values, but the usual ones for memory, or rates would lean to those."""
    centre, usual = first_values(model), model.layout.unpack(model.centre())
    for name in usual.keys() & _MEMORY:
        model.layout.unpack(centre)[name].copy_(usual[name])
    return centre


class Tether(NamedTuple):
    vector: Tensor
    signal: float

    @classmethod
    def of(cls, start: Model, warm_start: Tensor | None, signal: float) -> "Tether":
        """Tie a run to the last model's values, or else to the first day's."""
        known = first_values(start) if warm_start is None else warm_start
        # A value that starts at random keeps that start, since at 0 it would have no gradient. The
        # network's last layer has one, and at 0 it leaves every forecast as it is.
        last_layer = start.layout.blocks.get("output_weights")
        is_last = start.layout.spread(lambda block: block is last_layer) > 0
        return cls(torch.where((known == 0) & ~is_last, start.vector, known), signal)

    def freedom(self, vector: Tensor, layout: Layout) -> Tensor:
        """Give a factor on each value's pace, which also divides its shrinkage.

        Among many learners, values whose gradients are faint may move faster. Transfer starts at a
        saddle, and must leave it before the verdict. The passing share's gradient fades as it
        falls, so noise stops it short of 0, and every rate comes out too high by the same amount.
        """
        most = torch.ones_like(vector)
        for name, values in layout.unpack(most).items():
            values.fill_(_MOST_FREEDOM.get(name, 1))
        # Above its centre, long steps on noise could make all of a gain pass.
        block = layout.blocks.get("passing_share")
        if block and layout.unpack(vector)["passing_share"] >= block.centre:
            layout.unpack(most)["passing_share"].fill_(1)
        return 1 + (most - 1) * _half_at(_HALF_FREE, self.signal)

    def pulled(self, vector: Tensor, rate: Tensor, layout: Layout) -> Tensor:
        """Take back part of a step of Adam, which is as long on pure noise as on a gradient."""
        pull = rate * layout.look_up(_HALF_HELD) ** 2
        return vector.lerp(self.vector, pull / (pull + self.signal**2).clamp(min=1e-9))


def trust_in_items(signal: float) -> float:
    return _half_at(_HALF_TRUSTED, signal)


def _half_at(middle: float, signal: float) -> float:
    return signal**2 / (signal**2 + middle**2)
