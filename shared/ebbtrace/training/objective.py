"""What training minimises: the summed log loss of the answers, and a Gaussian prior."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ebbtrace.arrays import Floats, Integers
from ebbtrace.engine.choice import engine_for
from ebbtrace.engine.histories import Histories
from ebbtrace.model.model import Model


@dataclass(frozen=True)
class Prior:
    """A Gaussian prior, which adds Σ penalty · (vector − centre)² to the loss."""

    centre: Tensor
    penalty: Tensor

    @classmethod
    def default(cls, model: Model, item_learners: Integers | Floats) -> "Prior":
        """Build the usual prior. `item_learners` counts the learners who answered each item."""
        layout = model.layout
        penalty = layout.spread(lambda block: block.penalty)
        learners = torch.as_tensor(item_learners).clamp(min=1)
        for name, values in layout.unpack(penalty).items():
            # Left free, a rare item's values would memorise its few answers.
            if enough := layout.blocks[name].enough_learners:
                values.movedim(0, -1).mul_(1 + (enough / learners) ** 2)
        return cls(model.centre(), penalty.to(model.vector))

    def gradient(self, vector: Tensor) -> Tensor:
        return (vector - self.centre).mul_(self.penalty).mul_(2)


def loss_gradient(
    model: Model, vector: Tensor, histories: Histories, learners: Integers | None = None
) -> Tensor:
    """The gradient of the summed loss of these `learners`, or of all, at `vector`."""
    return engine_for(vector).gradient(model, vector, histories, learners)


@torch.no_grad()
def forecast(model: Model, histories: Histories) -> Tensor:
    """Forecast the chance of each answer being right, from the answers before it."""
    return torch.sigmoid(engine_for(model.vector).forecast(model, histories).cpu().double())
