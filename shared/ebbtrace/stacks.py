"""Many copies of a model in one solve, one for each learner: the way to per-learner gradients."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ebbtrace import engine
from ebbtrace.arrays import Integers, offsets_of
from ebbtrace.dynamics import Activities, Tables, build_tables
from ebbtrace.histories import NO_CONCEPT, Histories
from ebbtrace.model import Model

# A table of this many values stays in the processor's cache.
_MOST_CELLS = 1 << 19


@dataclass(frozen=True, eq=False)
class Stack:
    """M learners, each with a copy of only the table rows that they use, padded to R."""

    learners: Integers
    """[M] Their places in the histories that they were taken from."""
    histories: Histories
    activities: Activities
    """With a leading axis of M."""

    def logits(self, model: Model, vectors: Tensor) -> Tensor:
        """Forecasts when each learner runs on their own row of `vectors`. Items are ignored."""

        def tables_of(vector: Tensor, activities: Activities) -> Tables:
            parameters = model.layout.unpack(vector)
            return build_tables(parameters, model.architecture, model.mask, activities)

        stacked = torch.vmap(tables_of)(vectors, self.activities)
        tables = Tables(*(table.flatten(0, 1) for table in stacked))
        return engine.logits(tables, self.histories, model.architecture)


def stacks(histories: Histories, model: Model) -> Iterator[Stack]:
    """Every learner, grouped with others who use about as many activities."""
    learner = np.repeat(np.arange(histories.learners), histories.lengths)
    count = len(histories.activity_intensity)
    used = np.bincount(np.unique(learner * count + histories.activity) // max(count, 1))
    remaining = np.argsort(-used, kind="stable")
    while len(remaining):
        cells = used[remaining[0]] * len(model.curriculum.concepts) + model.layout.size // 8
        taken, remaining = np.split(remaining, [max(_MOST_CELLS // cells, 1)])
        yield _stack(taken, histories.take(taken), model.vector)


def _stack(learners: Integers, histories: Histories, like: Tensor) -> Stack:
    learner = np.repeat(np.arange(len(learners)), histories.lengths)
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
