"""Building what an engine runs on from a model, and carrying gradients back."""

import torch
from torch import Tensor

from ebbtrace import engine
from ebbtrace.engine.histories import Histories
from ebbtrace.model.correction import Network, build_network
from ebbtrace.model.dynamics import Activities, Tables, build_tables
from ebbtrace.model.model import Model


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
