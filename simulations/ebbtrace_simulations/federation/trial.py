"""Scoring models, shared or each school's own, on a log's held-out answers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ebbtrace.analysis.prediction import chances
from ebbtrace.arrays import Flags, Floats, Integers
from ebbtrace.logs.log import Log
from ebbtrace.model.model import Model
from ebbtrace.training.metrics import Scores, score
from ebbtrace_simulations.federation.parallel import side_by_side


@dataclass(frozen=True, eq=False)
class Trial:
    log: Log
    is_test: Flags
    school: Integers
    """The school that each answer belongs to."""

    @property
    def correct(self) -> Floats:
        """The held-out answers, in the order of the forecasts."""
        return self.log.correct[self.is_test]

    def score(self, model: Model) -> Scores:
        return score(self.correct, self.forecast(model))

    def forecast(self, model: Model) -> Floats:
        log, is_test, _ = self._tested
        return chances(model, log)[is_test]

    def forecast_own(
        self, train: Callable[[Log], Model], fallback: Model, description: str
    ) -> Floats:
        """Forecast each school with the model that it can `train` on its log, or `fallback`."""
        log, is_test, school = self._tested
        chance = chances(fallback, log)
        schools = np.intersect1d(school, self.school[~self.is_test & self.log.is_answer])
        pasts = (self.log.select((self.school == index) & ~self.is_test) for index in schools)
        jobs = [
            partial(_forecast_after, train, past, log.select(school == index))
            for index, past in zip(schools, pasts, strict=True)
        ]
        found = side_by_side(jobs, int((~self.is_test).sum()) // max(len(jobs), 1), description)
        for index, own in zip(schools, found, strict=True):
            chance[school == index] = own
        return chance[is_test]

    @cached_property
    def _tested(self) -> tuple[Log, Flags, Integers]:
        """Keep only the learners with held-out answers. Their other answers are their history."""
        keep = np.isin(self.log.learner, self.log.learner[self.is_test])
        return self.log.select(keep), self.is_test[keep], self.school[keep]


def _forecast_after(train: Callable[[Log], Model], training: Log, tested: Log) -> Floats:
    return chances(train(training), tested)
