"""Scoring models, shared or each school's own, on a log's held-out answers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ebbtrace.analysis.prediction import chances
from ebbtrace.arrays import Flags, Integers
from ebbtrace.logs.log import Log
from ebbtrace.model.model import Model
from ebbtrace.progress import track
from ebbtrace.training.metrics import Scores, score


@dataclass(frozen=True, eq=False)
class Trial:
    log: Log
    is_test: Flags
    school: Integers
    """The school that each answer belongs to."""

    def score(self, model: Model) -> Scores:
        log, is_test, _ = self._tested
        return score(log.correct[is_test], chances(model, log)[is_test])

    def score_own(self, train: Callable[[Log], Model], fallback: Model, description: str) -> Scores:
        """Score each school with the model that it can `train` on its log, or else `fallback`."""
        log, is_test, school = self._tested
        chance = chances(fallback, log)
        schools = np.intersect1d(school, self.school[~self.is_test & self.log.is_answer])
        for index in track(schools, description, len(schools)):
            own = train(self.log.select((self.school == index) & ~self.is_test))
            chance[school == index] = chances(own, log.select(school == index))
        return score(log.correct[is_test], chance[is_test])

    @cached_property
    def _tested(self) -> tuple[Log, Flags, Integers]:
        """Keep only the learners with held-out answers. Their other answers are their history."""
        keep = np.isin(self.log.learner, self.log.learner[self.is_test])
        return self.log.select(keep), self.is_test[keep], self.school[keep]
