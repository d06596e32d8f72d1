"""Scoring models, shared or each school's own, on a log's held-out answers."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import torch

from ebbtrace.analysis.prediction import chances
from ebbtrace.arrays import Flags, Floats, Integers
from ebbtrace.logs.log import Log
from ebbtrace.model.model import Model
from ebbtrace.progress import track, untracked
from ebbtrace.training.metrics import Scores, score

_MOST_THREADS, _ANSWERS_FOR_A_THREAD = 4, 5000
"""Part of every step holds Python's lock. Only the kernel's part, which grows with the answers,
runs beside it, and threads beyond that would fight for the lock and lose time."""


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

        def forecast(index: int) -> Floats:
            own = train(self.log.select((self.school == index) & ~self.is_test))
            return chances(own, log.select(school == index))

        jobs = [partial(forecast, index) for index in schools]
        found = side_by_side(jobs, int((~self.is_test).sum()) // max(len(jobs), 1), description)
        for index, own in zip(schools, found, strict=True):
            chance[school == index] = own
        return chance[is_test]

    @cached_property
    def _tested(self) -> tuple[Log, Flags, Integers]:
        """Keep only the learners with held-out answers. Their other answers are their history."""
        keep = np.isin(self.log.learner, self.log.learner[self.is_test])
        return self.log.select(keep), self.is_test[keep], self.school[keep]


def side_by_side(
    jobs: Sequence[Callable[[], Floats]], answers_each: int, description: str
) -> list[Floats]:
    """Give torch's threads a job each, as one school's steps are too small to share."""
    threads = torch.get_num_threads()
    pool = ThreadPoolExecutor(
        min(threads, _MOST_THREADS, 1 + answers_each // _ANSWERS_FOR_A_THREAD)
    )
    torch.set_num_threads(1)
    try:
        running = [pool.submit(untracked().run, job) for job in jobs]
        return [job.result() for job in track(running, description, len(jobs))]
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
