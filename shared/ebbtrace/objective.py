"""What training minimises: the summed log loss of the answers, and a Gaussian prior."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from ebbtrace import engine
from ebbtrace.dynamics import build_tables
from ebbtrace.histories import Histories
from ebbtrace.model import Model


@dataclass(frozen=True)
class Prior:
    """Σ penalty · (vector − centre)²."""

    centre: Tensor
    penalty: Tensor

    @classmethod
    def default(cls, model: Model) -> "Prior":
        return cls(
            centre=model.layout.spread(lambda block: block.centre).to(model.vector),
            penalty=model.layout.spread(lambda block: block.penalty).to(model.vector),
        )

    def gradient(self, vector: Tensor) -> Tensor:
        return 2 * self.penalty * (vector - self.centre)


def summed_loss(logits: Tensor, histories: Histories) -> Tensor:
    correct = histories.column("correct", logits)
    return binary_cross_entropy_with_logits(logits, correct, reduction="sum")


def loss_and_gradient(model: Model, vector: Tensor, histories: Histories) -> tuple[float, Tensor]:
    """The summed loss of `model` with the parameters `vector`, and its gradient."""
    vector = vector.detach().requires_grad_()
    loss, gradient = 0.0, torch.zeros_like(vector)
    for piece in histories.pieces(len(model.curriculum.concepts)) if len(histories) else ():
        piece_loss = summed_loss(_logits(model, vector, piece), piece)
        gradient += torch.autograd.grad(piece_loss, vector)[0]
        loss += piece_loss.item()
    return loss, gradient


@torch.no_grad()
def forecast(model: Model, histories: Histories) -> Tensor:
    """The chance of each answer being right, from the answers before it."""
    pieces = histories.pieces(len(model.curriculum.concepts))
    logits = torch.cat([_logits(model, model.vector, piece) for piece in pieces])
    return torch.sigmoid(logits.cpu().double())


def _logits(model: Model, vector: Tensor, histories: Histories) -> Tensor:
    parameters, activities = model.layout.unpack(vector), histories.activities(vector)
    tables = build_tables(parameters, model.architecture, model.mask, activities)
    return engine.logits(tables, histories, model.architecture)
