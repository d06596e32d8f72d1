"""Building what an engine runs on from a model, and carrying gradients back."""

import numpy as np
import torch
from torch import Tensor

from ebbtrace.engine.histories import Histories
from ebbtrace.engine.protocol import Engine
from ebbtrace.model.correction import Network, build_network
from ebbtrace.model.dynamics import Activities, Mask, Tables, build_tables
from ebbtrace.model.model import Model

Built = tuple[Tables, Network | None]

_MEMORY_ON_A_CPU = 2 << 30
# What torch keeps for the correction of an answer, and for one value of the tables.
_BYTES_PER_ANSWER, _BYTES_PER_TABLE_CELL = 1000, 100
_ANSWERS_PER_ROW = 8
"""With this many answers to an activity, smaller pieces would only build the same rows again."""


def build(model: Model, vector: Tensor, activities: Activities, *, narrow: bool = True) -> Built:
    """Build the tables and the network that an engine runs on.

    `narrow` tables have columns only for the concepts of `activities`, as no other takes part.
    """
    parameters, own = model.layout.unpack(vector), activities.concepts
    mask: Mask = model.mask
    if narrow and len(own) < len(model.curriculum.concepts):
        by_concept = (n for n, b in model.layout.blocks.items() if b.kind in ("concept", "factor"))
        parameters = {**parameters, **{n: parameters[n].index_select(0, own) for n in by_concept}}
        activities = activities._replace(concepts=torch.arange(len(own), device=own.device))
        among = model.mask(own).expand(len(own), len(model.curriculum.concepts))[:, own]
        mask = among.__getitem__
    tables = build_tables(parameters, model.architecture, mask, activities)
    return tables, build_network(parameters, tables.weights) if model.architecture.bound else None


def build_batch_invariant(model: Model, activities: Activities) -> Built:
    """Build as `build` does, but keep each row the same to the bit whatever the other rows.

    How torch rounds depends on a row's place, and so on other learners. Steep parameters amplify
    that bit past the clip. Rounding from double precision hides it. For the same reason the tables
    are never narrow: the columns would be those that other learners had answered.
    """
    built = build(model, model.vector.double(), activities, narrow=False)
    return rounded(*built, like=model.vector)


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
    # With one sum to differentiate, torch need not import its symbolic algebra to check shapes.
    weighted = [(part * slope).sum() for part, slope in pairs if part.requires_grad]
    return torch.autograd.grad(torch.stack(weighted).sum(), source)[0]


def pieces_needed(answers: int, rows: int, concepts: int, like: Tensor, bytes_per_cell: int) -> int:
    """Into how many pieces a solve must be cut, whose tables have so many `rows` and `concepts`."""
    memory, cells = _MEMORY_ON_A_CPU, 1 << 17
    if like.is_cuda:
        # The card's size, and not what is free on it, so that a seed gives the same model.
        memory, cells = torch.cuda.get_device_properties(like.device).total_memory // 4, 1 << 22
    per_answer = (_BYTES_PER_ANSWER + bytes_per_cell * concepts) * like.element_size() // 4
    needed = answers * per_answer + _BYTES_PER_TABLE_CELL * rows * concepts
    is_lean = rows * concepts <= cells or rows * _ANSWERS_PER_ROW <= answers
    return max(needed // memory + 1, 1 if is_lean else 2)


def pieces(
    histories: Histories, like: Tensor, bytes_per_cell: int, width: int | None = None
) -> list[Histories]:
    """Split the histories so that each piece fits in memory, and its tables cost it little.

    An engine keeps `bytes_per_cell` for each answer and concept, in single precision. The tables
    are narrow, unless they have a `width`.
    """

    def split(piece: Histories) -> list[Histories]:
        rows, concepts = len(piece.activity_intensity), width or len(piece.concepts)
        count = min(pieces_needed(len(piece), rows, concepts, like, bytes_per_cell), piece.learners)
        if count <= 1:
            return [piece] * count
        parts = map(piece.take, np.array_split(np.arange(piece.learners), count))
        return [smaller for part in parts for smaller in split(part)]

    # Only true parts are cached, as the whole would hold itself in a cycle.
    parts = histories.cached(
        f"pieces {bytes_per_cell} {width}",
        like,
        lambda: [p for p in split(histories) if p is not histories],
    )
    return parts or ([histories] if histories.learners else [])
