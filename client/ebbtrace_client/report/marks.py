"""A log's raw marks, concept by concept. No model enters them."""

from typing import NamedTuple

import numpy as np

from ebbtrace.arrays import Flags, Floats, Integers, offsets_of, ranges
from ebbtrace.logs.log import Log
from ebbtrace_client.mastery.cutoff import local_days


class Marks(NamedTuple):
    """An entry for each concept of each answer, learner by learner, with the log's own codes."""

    learner: Integers
    concept: Integers
    item: Integers
    day: Integers
    """The school's own day, or 0 if the log has no times."""
    score: Floats
    share: Floats
    """The part of the answer that falls to this concept."""

    @classmethod
    def of(cls, log: Log) -> "Marks":
        sizes = np.array([len(concepts) for concepts in log.concept_sets])
        counts = sizes[log.concept_set] * log.is_answer
        answer = np.repeat(np.arange(len(log)), counts)
        places = ranges(offsets_of(sizes)[log.concept_set], counts)
        return cls(
            log.learner[answer].astype(np.int64),
            np.concatenate(log.concept_sets).astype(np.int64)[places],
            log.item[answer].astype(np.int64),
            np.zeros_like(answer) if log.time is None else local_days(log)[answer],
            log.correct[answer].astype(float),
            1 / counts[answer],
        )

    def take(self, kept: Flags | Integers) -> "Marks":
        return Marks._make(column[kept] for column in self)

    def of_learners(self, members: list[int]) -> "Marks":
        starts, ends = (np.searchsorted(self.learner, members, side) for side in ("left", "right"))
        return self.take(ranges(starts, ends - starts))


class Cells:
    """Entries grouped by some columns of codes. The groups are in the order of those codes."""

    def __init__(self, *columns: Integers) -> None:
        key = np.zeros(len(columns[0]), np.int64)
        for column in columns:
            code = column - column.min(initial=0)
            key = key * (code.max(initial=0) + 1) + code
        _, self.first, self.cell, self.size = np.unique(
            key, return_index=True, return_inverse=True, return_counts=True
        )

    def sum(self, values: Floats | Integers | Flags) -> Floats:
        return np.asarray(np.bincount(self.cell, values, len(self.size)), dtype=float)

    def mean(self, values: Floats, weights: Floats | None = None) -> Floats:
        if weights is None:
            return self.sum(values) / self.size
        return self.sum(values * weights) / self.sum(weights)

    def others(self, values: Floats) -> Floats:
        """Give each entry the sum over the other entries of its group."""
        return self.sum(values)[self.cell] - values
