"""What training minimises: the summed log loss of the answers, and a Gaussian prior."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ebbtrace import engine
from ebbtrace.arrays import Floats, Integers
from ebbtrace.correction import Network, build_network
from ebbtrace.dynamics import Activities, Tables, build_tables
from ebbtrace.histories import Histories
from ebbtrace.model import Model


@dataclass(frozen=True)
class Prior:
    """Σ penalty · (vector − centre)²."""

    centre: Tensor
    penalty: Tensor

    @classmethod
    def default(cls, model: Model, item_learners: Integers | Floats) -> "Prior":
        """`item_learners` says how many have answered each of the model's items."""
        layout = model.layout
        penalty = layout.spread(lambda block: block.penalty)
        learners = torch.as_tensor(item_learners).clamp(min=1)
        for name, values in layout.unpack(penalty).items():
            # Left free, a rare item's values would memorise its few answers.
            if enough := layout.blocks[name].enough_learners:
                values.movedim(0, -1).mul_(1 + (enough / learners) ** 2)
        return cls(
            layout.spread(lambda block: block.centre).to(model.vector), penalty.to(model.vector)
        )

    def gradient(self, vector: Tensor) -> Tensor:
        return 2 * self.penalty * (vector - self.centre)


def loss_gradient(model: Model, vector: Tensor, histories: Histories) -> Tensor:
    """Of the summed loss of `model` with the parameters `vector`."""
    vector = vector.detach().requires_grad_()
    total = torch.zeros_like(vector)
    for piece in pieces(model, histories):
        total += pull_back(*build(model, vector, piece.activities(vector)), piece, model, vector)
    return total


@torch.no_grad()
def forecast(model: Model, histories: Histories) -> Tensor:
    """The chance of each answer being right, from the answers before it."""
    logits = [
        engine.logits(*build_steadily(model, piece), piece, model.architecture)
        for piece in pieces(model, histories)
    ]
    return torch.sigmoid(torch.cat(logits).cpu().double())


def build(model: Model, vector: Tensor, activities: Activities) -> tuple[Tables, Network | None]:
    """What the engines run on."""
    parameters = model.layout.unpack(vector)
    tables = build_tables(parameters, model.architecture, model.mask, activities)
    return tables, build_network(parameters, tables.weights) if model.architecture.bound else None


def build_steadily(model: Model, histories: Histories) -> tuple[Tables, Network | None]:
    """As `build`, with each row the same to the last bit whichever other rows there are.

    How torch rounds depends on a row's place, and so on other learners. Steep parameters amplify
    that bit past the clip. Rounding from double precision hides it.
    """
    precise = model.vector.double()
    return rounded(*build(model, precise, histories.activities(precise)), like=model.vector)


def rounded(tables: Tables, network: Network | None, like: Tensor) -> tuple[Tables, Network | None]:
    tables = Tables(*(table.to(like) for table in tables))
    return tables, network and Network(*(part.to(like) for part in network))


def pull_back(
    tables: Tables, network: Network | None, histories: Histories, model: Model, source: Tensor
) -> Tensor:
    """The loss's gradient with respect to `source`, of which `tables` and `network` are built."""
    cotangents = engine.cotangents(tables, network, histories, model.architecture)
    pairs = zip((*tables, *(network or ())), cotangents, strict=True)
    parts, slopes = zip(*(pair for pair in pairs if pair[0].requires_grad), strict=True)
    return torch.autograd.grad(parts, source, slopes)[0]


def pieces(model: Model, histories: Histories) -> list[Histories]:
    """Tables stay small even if every intensity differs."""
    concepts = len(model.curriculum.concepts)
    return histories.pieces(max((1 << 22) // concepts, 4 * concepts), 1 << 26)
