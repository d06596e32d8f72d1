"""Many copies of a model in one solve, one for each learner: the way to per-learner gradients."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ebbtrace import engine
from ebbtrace.arrays import Integers, offsets_of, ranges
from ebbtrace.correction import NETWORK, activity_traits, network_inputs, network_output
from ebbtrace.dynamics import Activities, Tables, build_tables
from ebbtrace.histories import NO_CONCEPT, Histories
from ebbtrace.model import Model
from ebbtrace.objective import Logits
from ebbtrace.parameters import Parameters

# A table of this many values stays in the processor's cache.
_MOST_CELLS = 1 << 19
_RUN = 32


@dataclass(frozen=True, eq=False)
class Stack:
    """M learners, each with a copy of only the table rows that they use, padded to R."""

    learners: Integers
    """[M] Their places in the histories that they were taken from."""
    histories: Histories
    activities: Activities
    """With a leading axis of M."""

    def logits(self, model: Model, vectors: Tensor) -> Logits:
        """Forecasts when each learner runs on their own row of `vectors`. Items are ignored."""
        parameters = torch.vmap(model.layout.unpack)(vectors)
        build = torch.vmap(build_tables, in_dims=(0, None, None, 0))
        stacked = build(parameters, model.architecture, model.mask, self.activities)
        tables = Tables(*(table.flatten(0, 1) for table in stacked))
        base = engine.logits(tables, self.histories, model.architecture)
        if not model.architecture.bound:
            return Logits(base, None)
        traits = activity_traits(parameters, stacked.weights).flatten(0, 1)
        columns = [self.histories.column(name, base) for name in ("features", "activity", "item")]
        inputs = network_inputs(model.parameters, columns[0], traits, *columns[1:])
        return Logits.of(base, self._network_output(parameters, inputs), model.architecture.bound)

    def _network_output(self, parameters: Parameters, inputs: Tensor) -> Tensor:
        """Histories are cut into equal runs, so that one batched product serves all learners."""
        lengths = self.histories.lengths
        runs = -(-lengths // _RUN)
        owner = torch.as_tensor(np.repeat(np.arange(len(runs)), runs), device=inputs.device)
        place = torch.as_tensor(ranges(_RUN * offsets_of(runs)[:-1], lengths), device=inputs.device)
        padded = inputs.new_zeros(len(owner) * _RUN, inputs.shape[1]).index_copy(0, place, inputs)
        networks = {name: parameters[name].index_select(0, owner) for name in NETWORK}
        output = torch.vmap(network_output)(networks, padded.unflatten(0, (-1, _RUN)))
        return output.flatten().index_select(0, place)


def stacks(histories: Histories, model: Model) -> Iterator[Stack]:
    """Every learner, grouped with others who use about as many activities."""
    learner = histories.learner
    count = len(histories.activity_intensity)
    used = np.bincount(np.unique(learner * count + histories.activity) // max(count, 1))
    remaining = np.argsort(-used, kind="stable")
    while len(remaining):
        cells = used[remaining[0]] * len(model.curriculum.concepts) + model.layout.size // 8
        taken, remaining = np.split(remaining, [max(_MOST_CELLS // cells, 1)])
        yield _stack(taken, histories.take(taken), model.vector)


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
            item=np.zeros_like(histories.item),
        ),
        Activities(
            torch.as_tensor(concepts, device=like.device),
            torch.as_tensor(indicator).to(like),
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
