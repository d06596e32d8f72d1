"""What training minimises: the summed log loss of the answers, and a Gaussian prior."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from ebbtrace import engine
from ebbtrace.correction import activity_traits, corrected_logit, network_inputs, network_output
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


class Logits(NamedTuple):
    base: Tensor
    """The ODE's own."""
    corrected: Tensor | None

    @classmethod
    def of(cls, base: Tensor, output: Tensor, bound: float) -> "Logits":
        # Features of time and counts could take over the work of Λ and A. So no gradient passes
        # from the correction to the ODE, which answers for a loss of its own.
        return cls(base, corrected_logit(base.detach(), output, bound))

    def loss(self, histories: Histories) -> Tensor:
        loss = summed_loss(self.base, histories)
        return loss if self.corrected is None else loss + summed_loss(self.corrected, histories)


def summed_loss(logits: Tensor, histories: Histories) -> Tensor:
    correct = histories.column("correct", logits)
    return binary_cross_entropy_with_logits(logits, correct, reduction="sum")


def loss_and_gradient(model: Model, vector: Tensor, histories: Histories) -> tuple[float, Tensor]:
    """The summed loss of `model` with the parameters `vector`, and its gradient."""
    vector = vector.detach().requires_grad_()
    loss, gradient = 0.0, torch.zeros_like(vector)
    for piece in _pieces(model, histories):
        piece_loss = _logits(model, vector, piece).loss(piece)
        gradient += torch.autograd.grad(piece_loss, vector)[0]
        loss += piece_loss.item()
    return loss, gradient


@torch.no_grad()
def forecast(model: Model, histories: Histories) -> Tensor:
    """The chance of each answer being right, from the answers before it."""
    pieces = _pieces(model, histories)
    solved = (_logits(model, model.vector, piece) for piece in pieces)
    logits = torch.cat([base if corrected is None else corrected for base, corrected in solved])
    return torch.sigmoid(logits.cpu().double())


def _pieces(model: Model, histories: Histories) -> list[Histories]:
    """Tables stay small even if every intensity differs, and the network's layers stay in cache."""
    concepts = len(model.curriculum.concepts)
    layered = model.architecture.bound and model.vector.device.type == "cpu"
    return histories.pieces(max((1 << 22) // concepts, 4 * concepts), 1 << (17 if layered else 26))


def _logits(model: Model, vector: Tensor, histories: Histories) -> Logits:
    parameters, activities = model.layout.unpack(vector), histories.activities(vector)
    tables = build_tables(parameters, model.architecture, model.mask, activities)
    base = engine.logits(tables, histories, model.architecture)
    if not model.architecture.bound:
        return Logits(base, None)
    features, activity, item = (
        histories.column(name, base) for name in ("features", "activity", "item")
    )
    traits = activity_traits(parameters, tables.weights)
    inputs = network_inputs(parameters, features, traits, activity, item)
    return Logits.of(base, network_output(parameters, inputs), model.architecture.bound)
