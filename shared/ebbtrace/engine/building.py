"""Building what an engine runs on from a model, and carrying gradients back."""

import torch
from torch import Tensor

from ebbtrace.engine.histories import Histories
from ebbtrace.engine.protocol import Engine
from ebbtrace.model.correction import Network, build_network
from ebbtrace.model.dynamics import Activities, Tables, build_tables
from ebbtrace.model.model import Model

Built = tuple[Tables, Network | None]


def build(model: Model, vector: Tensor, activities: Activities) -> Built:
    """Build the tables and the network that an engine runs on."""
    parameters = model.layout.unpack(vector)
    tables = build_tables(parameters, model.architecture, model.mask, activities)
    return tables, build_network(parameters, tables.weights) if model.architecture.bound else None


def build_steadily(model: Model, histories: Histories) -> Built:
    """Build as `build` does, but keep each row the same to the bit whatever the other rows.

    How torch rounds depends on a row's place, and so on other learners. Steep parameters amplify
    that bit past the clip. Rounding from double precision hides it.
    """
    precise = model.vector.double()
    return rounded(*build(model, precise, histories.activities(precise)), like=model.vector)


def rounded(tables: Tables, network: Network | None, like: Tensor) -> Built:
    tables = Tables(*(table.to(like) for table in tables))
    return tables, network and Network(*(part.to(like) for part in network))


def pull_back(
    engine: Engine, built: Built, histories: Histories, model: Model, source: Tensor
) -> Tensor:
    """The loss's gradient with respect to `source`, from which `built` was built."""
    tables, network = built
    cotangents = engine.cotangents(tables, network, histories, model.architecture)
    pairs = zip((*tables, *(network or ())), cotangents, strict=True)
    parts, slopes = zip(*(pair for pair in pairs if pair[0].requires_grad), strict=True)
    return torch.autograd.grad(parts, source, slopes)[0]


def pieces(model: Model, histories: Histories) -> list[Histories]:
    """Split the histories so that their tables stay small, even if every intensity differs."""
    concepts = len(model.curriculum.concepts)
    return histories.pieces(max((1 << 22) // concepts, 4 * concepts), 1 << 26)
