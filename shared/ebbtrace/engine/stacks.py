"""Per-learner gradients on any device: a copy of the model for each learner, in one solve."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ebbtrace.arrays import Integers, count_distinct, offsets_of
from ebbtrace.engine.building import pull_back, rounded
from ebbtrace.engine.chunks import in_threads
from ebbtrace.engine.histories import NO_CONCEPT, Histories
from ebbtrace.engine.protocol import Engine
from ebbtrace.model.correction import Network, build_network, item_traits
from ebbtrace.model.dynamics import Activities, Tables, build_tables, item_tables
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
        parameters = torch.vmap(bare.layout.unpack)(vectors)
        each = torch.vmap(build_tables, in_dims=(0, None, None, 0))
        stacked = each(parameters, model.architecture, model.mask, self.activities)
        tables, network = Tables(*(table.flatten(0, 1) for table in stacked)), None
        # One copy of the items' rows serves every learner.
        shared = model.layout.unpack(model.vector.double())
        tables = tables._replace(**item_tables(shared))
        if model.architecture.bound:
            networks = torch.vmap(build_network)(parameters, stacked.weights)
            network = Network(*(part.flatten(0, 1) for part in networks))
            network = network._replace(item_traits=item_traits(shared))
        parts = rounded(tables, network, like=model.vector)
        return pull_back(engine, parts, self.histories, model, vectors).to(model.vector)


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
