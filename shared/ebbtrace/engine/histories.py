"""Learners' answers in the form that engines read: ragged, and coded against a curriculum."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeVar

import numpy as np
import torch
from torch import Tensor

from ebbtrace.arrays import Floats, Integers, count_distinct, offsets_of, ranges
from ebbtrace.model.dynamics import Activities
from ebbtrace.model.step import STUDY

NO_CONCEPT = -1

Column = Literal["offsets", "model", "activity", "item", "gap", "correct", "features"]
_View = TypeVar("_View")


@dataclass(frozen=True, eq=False)
class Histories:
    """N answers of L learners, each learner's together and in order. It holds no names."""

    offsets: Integers
    """[L + 1] Where each learner's answers begin. Every learner has at least one."""
    model: Integers
    """[L] Which of the stacked models each learner runs on."""
    activity: Integers
    """[N] The answer's row in the tables."""
    item: Integers
    """[N] The item's place in the curriculum plus 1, or 0 if it is not there."""
    gap: Floats
    """[N] The length of the rest before the answer, on the model's clock."""
    correct: Floats
    """[N] y, the answer's score from 0 to 1, or STUDY."""
    activity_concepts: Integers
    """[R, most concepts in one answer] Each activity's concepts, padded with NO_CONCEPT."""
    activity_intensity: Floats
    """[R] u, the intensity of each activity's practice."""
    features: Floats
    """[N, F] What the correction knows before each answer."""

    def __len__(self) -> int:
        return len(self.correct)

    @property
    def learners(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Integers:
        return np.diff(self.offsets)

    @cached_property
    def longest(self) -> int:
        return int(self.lengths.max(initial=0))

    @property
    def learner(self) -> Integers:
        """[N] The learner who gave each answer."""
        return np.repeat(np.arange(self.learners), self.lengths)

    @cached_property
    def concepts(self) -> Integers:
        """The concepts that the activities have, in order."""
        return np.unique(self.activity_concepts[self.activity_concepts != NO_CONCEPT])

    def learners_by_item(self, items: int) -> Integers:
        """How many learners have answered each of the curriculum's items."""
        is_answer = self.correct != STUDY
        return count_distinct(self.item[is_answer], self.learner[is_answer], items + 1)[1:]

    def take(self, learners: Integers) -> "Histories":
        """Select these learners, and keep only the activities that they use."""
        lengths = self.offsets[learners + 1] - self.offsets[learners]
        answers = ranges(self.offsets[learners], lengths)
        activity = self.activity[answers]
        used = np.bincount(activity, minlength=len(self.activity_intensity)) > 0
        return Histories(
            offsets=offsets_of(lengths),
            model=self.model[learners],
            activity=(np.cumsum(used, dtype=np.int32) - 1)[activity],
            item=self.item[answers],
            gap=self.gap[answers],
            correct=self.correct[answers],
            activity_concepts=self.activity_concepts[used],
            activity_intensity=self.activity_intensity[used],
            features=self.features.take(answers, axis=0),
        )

    def column(self, name: Column, like: Tensor) -> Tensor:
        """Give a field as a tensor on the device of `like`. Floats also take its type."""
        values = np.ascontiguousarray(getattr(self, name))
        dtype = like.dtype if values.dtype.kind == "f" else None
        return self.cached(name, like, lambda: torch.as_tensor(values).to(like.device).to(dtype))

    def activities(self, like: Tensor) -> Activities:
        """The activities as tensors with the type and device of `like`."""
        return self.cached("activities", like, lambda: self._activities(like))

    @cached_property
    def _views(self) -> dict[tuple[Hashable, torch.device, torch.dtype], Any]:
        # This cache is not a field, so that `replace` starts with an empty one.
        return {}

    def cached(self, name: Hashable, like: Tensor, make: Callable[[], _View]) -> _View:
        """Call `make` once for each type and device of `like`, and keep its result."""
        key = name, like.device, like.dtype
        if key not in self._views:
            self._views[key] = make()
        view: _View = self._views[key]
        return view

    def _activities(self, like: Tensor) -> Activities:
        concepts = self.concepts
        rows, places = np.nonzero(self.activity_concepts != NO_CONCEPT)
        indicator = np.zeros((len(self.activity_concepts), len(concepts)), dtype=np.float32)
        indicator[rows, np.searchsorted(concepts, self.activity_concepts[rows, places])] = 1
        return Activities(
            concepts=torch.as_tensor(concepts, dtype=torch.long, device=like.device),
            indicator=torch.as_tensor(indicator).to(like),
            intensity=torch.as_tensor(self.activity_intensity).to(like),
        )
