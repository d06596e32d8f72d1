"""Per-learner gradients on any device: a copy of the model for each learner, in one solve."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from ebbtrace.arrays import Integers, count_distinct, offsets_of
from ebbtrace.engine.building import Built, pull_back, rounded
from ebbtrace.engine.histories import NO_CONCEPT, Histories
from ebbtrace.engine.protocol import Engine
from ebbtrace.engine.threads import in_threads
from ebbtrace.model.correction import Network, build_network
from ebbtrace.model.dynamics import Activities, Tables, axes_of, build_tables
from ebbtrace.model.model import Model

# A table of this many values stays in a processor's cache. A GPU needs far more to be kept busy.
_MOST_CELLS, _MOST_CELLS_ON_A_GPU = 1 << 19, 1 << 24


@dataclass(frozen=True, eq=False)
class Stack:
    """M learners, each with a copy of only the table rows that they use, padded to R."""

    learners: Integers
    """[M] The learners' places in the histories that they were taken from."""
    histories: Histories
    activities: Activities
    """Each learner's own activities, stacked along a leading axis of M."""

    def gradients(self, model: Model, engine: Engine) -> Tensor:
        """The gradient of each learner's own loss, as `Engine.learner_gradients` gives it."""
        bare = model.with_only(())
        # The tables are built in double precision, as `build_batch_invariant` explains.
        vectors = bare.vector.double().expand(len(self.learners), -1).requires_grad_()
        parameters = dict(torch.vmap(bare.layout.unpack)(vectors))
        # One copy of the items' blocks serves every learner.
        shared = model.layout.unpack(model.vector.double())
        axis = {n: None if b.kind == "item" else 0 for n, b in model.layout.blocks.items()}
        parameters |= {name: shared[name] for name in axis if axis[name] is None}
        each = torch.vmap(build_tables, in_dims=(axis, None, None, 0))
        tables, network = each(parameters, model.architecture, model.mask, self.activities), None
        if model.architecture.bound:
            network = torch.vmap(build_network, in_dims=(axis, 0))(parameters, tables.weights)
        built, histories = self._joined(tables, network)
        parts = rounded(*built, like=model.vector)
        return pull_back(engine, parts, histories, model, vectors).to(model.vector)

    def _joined(self, tables: Tables, network: Network | None) -> tuple[Built, Histories]:
        """Put the learners' copies of each table end to end, and give histories that read them."""
        histories, rows = self.histories, cast(Any, 0)
        # The items' rows are alike in every copy, so the first serves all. But if another block
        # feeds them, each learner's gradient must pass through rows of their own.
        if any(part.requires_grad for part in [*_by_item(tables), *_by_item(network)]):
            owner, item, _, pair = _number_within(histories.learner, histories.item)
            rows = tuple(torch.as_tensor(x, device=tables.start.device) for x in (owner, item))
            histories = replace(histories, item=pair.astype(np.int32))

        def joined(parts: Tables | Network) -> Iterator[Tensor]:
            for part, axes in zip(parts, axes_of(type(parts)).values(), strict=True):
                yield part[rows] if "item" in axes else part.flatten(0, 1)

        return (Tables(*joined(tables)), network and Network(*joined(network))), histories


def _by_item(parts: Tables | Network | None) -> list[Tensor]:
    axes = axes_of(type(parts)) if parts else {}
    return [getattr(parts, name) for name in axes if "item" in axes[name]]


def stacks(histories: Histories, model: Model) -> Iterator[Stack]:
    """Group the learners into stacks, each with others who use about as many activities."""
    used = count_distinct(histories.learner, histories.activity)
    size = model.with_only(()).layout.size
    remaining = np.argsort(-used, kind="stable")
    concepts, lengths = len(model.curriculum.concepts), histories.lengths
    is_gpu = model.vector.is_cuda
    most = _MOST_CELLS_ON_A_GPU if is_gpu else _MOST_CELLS
    groups, like = [], model.vector.double()
    while len(remaining):
        cells = used[remaining[0]] * concepts + size // 8
        # The plain definition keeps about a table's worth of values for each answer.
        load = np.cumsum(cells + concepts * lengths[remaining[: most // cells + 1]] * is_gpu)
        taken, remaining = np.split(remaining, [max(int(np.searchsorted(load, most, "right")), 1)])
        groups.append([taken])
    return in_threads(lambda taken: _stack(taken, histories.take(taken), like), groups)


def _stack(learners: Integers, histories: Histories, like: Tensor) -> Stack:
    learner = histories.learner
    owner, activity, row, of_answer = _number_within(learner, histories.activity)
    pair, place = np.nonzero(histories.activity_concepts[activity] != NO_CONCEPT)
    practised = histories.activity_concepts[activity[pair], place]
    concept_owner, concept, column, of_pair = _number_within(owner[pair], practised)

    rows, columns = row.max() + 1, column.max() + 1
    concepts = np.zeros((len(learners), columns), dtype=np.int64)
    concepts[concept_owner, column] = concept
    indicator = np.zeros((len(learners), rows, columns), dtype=np.float32)
    indicator[owner[pair], row[pair], column[of_pair]] = 1
    intensity = np.zeros((len(learners), rows))
    intensity[owner, row] = histories.activity_intensity[activity]
    return Stack(
        learners,
        replace(
            histories,
            model=np.arange(len(learners), dtype=np.int32),
            activity=(owner * rows + row)[of_answer].astype(np.int32),
        ),
        Activities(
            torch.as_tensor(concepts, device=like.device),
            torch.as_tensor(indicator, device=like.device).to(like),
            torch.as_tensor(intensity).to(like),
        ),
    )


def _number_within(
    owner: Integers, value: Integers
) -> tuple[Integers, Integers, Integers, Integers]:
    """The distinct (owner, value) pairs, their places within each owner, and each entry's pair."""
    span = int(value.max()) + 1
    pairs, of_entry = np.unique(owner * span + value, return_inverse=True)
    owners, values = np.divmod(pairs, span)
    return owners, values, np.arange(len(pairs)) - offsets_of(np.bincount(owners))[owners], of_entry
