"""Every learner on every concept, at one moment."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Unpack

import numpy as np
import pandas as pd

from ebbtrace.arrays import Flags, Floats, Integers
from ebbtrace.choices import EngineName, ReadOptions
from ebbtrace.engine.choice import on_engine
from ebbtrace.errors import InputError
from ebbtrace.lessons.chances import MASTERY_DAYS, Chances
from ebbtrace.lessons.outlook import Outlook, practice_tables
from ebbtrace.lessons.replay import Replay
from ebbtrace.logs.log import Log
from ebbtrace.logs.reader import LogSource, read_log
from ebbtrace.model.file import ModelSource, load_model
from ebbtrace.model.model import Model
from ebbtrace.model.verdict import Support
from ebbtrace.progress import logger
from ebbtrace_client.mastery import DEFAULT_TARGET
from ebbtrace_client.mastery.cutoff import (
    DAY,
    ByLearner,
    When,
    answers_until,
    end_of_day,
    has_calendar,
)

WIDE = 0.4
"""A chance whose interval is wider than this is tentative."""


@on_engine
def mastery(
    model: ModelSource,
    log: LogSource,
    *,
    at: When | ByLearner | None = None,
    target: float = DEFAULT_TARGET,
    engine: EngineName | None = None,
    **reading: Unpack[ReadOptions],
) -> pd.DataFrame:
    """Where each learner stands on each concept, from their answers up to `at`.

    `chance` is the share of the concept's questions that the learner would get right at a lesson
    then, and `mastery` is what would be left of it a week later. A bare date covers that whole
    day, and the default is the log's last time. A mapping gives each learner a time of their own,
    and leaves out those whom it does not name. The table's `attrs` say what the data support.
    """
    return Standing.read(model, log, at, target, reading).table()


@dataclass(frozen=True, eq=False)
class Standing:
    """Where a class stands. Each array is [learners of the log, concepts of the model]."""

    chances: Chances
    log: Log
    moments: Floats | None
    """The moment at which each learner is read, or None if the log has no times."""
    target: float
    unknown: tuple[str, ...]
    """The log's concepts that the model was not trained on."""

    @classmethod
    def read(
        cls,
        source: ModelSource,
        table: LogSource,
        at: When | ByLearner | None,
        target: float,
        reading: ReadOptions,
    ) -> "Standing":
        if not 0 < target < 1:
            raise InputError(f"--target is a chance between 0 and 1, such as 0.7, not {target:g}.")
        model = load_model(source)
        log, moments = answers_until(read_log(table, **reading), at)
        unknown = tuple(sorted(set(log.concepts) - set(model.curriculum.concepts)))
        standing = cls(Chances.of(model, log.concepts), log, moments, target, unknown)
        for notice in standing.notices():
            logger.warning("%s", notice)
        return standing

    @property
    def model(self) -> Model:
        return self.chances.concepts.model

    @property
    def moment(self) -> float | None:
        return None if self.moments is None else float(self.moments.max())

    @property
    def concepts(self) -> tuple[str, ...]:
        return self.model.curriculum.concepts

    @property
    def dates(self) -> Support:
        if self.moment is None:
            return Support(supported=False, reasons=["The log has no times."])
        return self._support("forgetting")

    @property
    def transfer(self) -> Support:
        return self._support("transfer")

    def _support(self, part: Literal["forgetting", "transfer"]) -> Support:
        if len(self.unknown) == len(self.log.concepts):
            return Support(supported=False, reasons=["The model knows none of these concepts."])
        return self.model.support(part)

    def notices(self) -> list[str]:
        notices = []
        if self.unknown:
            notices.append(
                f"The model does not know {len(self.unknown)} of the log's "
                f"{len(self.log.concepts)} concepts, such as {self.unknown[0]!r}. "
                "Only the answers count for them; `ebbtrace tune` learns them."
            )
        if not self.dates.supported:
            notices.append(
                "No review dates are given, as they need forgetting that the data support. "
                f"{' '.join(self.dates.reasons)} Review the lowest chances first."
            )
        elif not has_calendar(self.log):
            notices.append(
                "The log's times count from a start of their own, not from a calendar date. "
                "1970-01-01 stands for that start, so go by the days until each review."
            )
        return notices

    @cached_property
    def answers(self) -> Integers:
        return self._outlook.tally("answers").astype(np.int64).reshape(self._shape)

    @property
    def recent(self) -> Floats:
        """A moving average of the answers on the concept: −1 if all wrong, 1 if all right."""
        return self._outlook.tally("recent").reshape(self._shape)

    @cached_property
    def chance(self) -> Floats:
        return self.chances.chance(self._outlook, self._idle).reshape(self._shape)

    @cached_property
    def mastery(self) -> Floats:
        return self.chances.chance(self._outlook, self._idle + MASTERY_DAYS).reshape(self._shape)

    @cached_property
    def interval(self) -> Floats:
        """The low ends, then the high ends."""
        return np.reshape(self.chances.interval(self._outlook, self._idle), (2, *self._shape))

    @property
    def tentative(self) -> Flags:
        low, high = self.interval
        return np.asarray((high - low > WIDE) | ~self.chances.concepts.is_known)

    @property
    def rank(self) -> Floats:
        """Rank 1 is the lowest chance. Unpractised concepts get NaN, or the hardest would lead."""
        practised = pd.DataFrame(self.chance).where(self.answers > 0)
        return practised.rank(axis="columns", method="first").to_numpy()

    @cached_property
    def review_in_days(self) -> Floats:
        """The days until a review: 0 if below the target already, and NaN if never practised."""
        days = np.full(self._shape, np.nan)
        if self.moments is not None and self.dates.supported:
            dated, below = (
                (self.answers > 0) & self.chances.concepts.fades,
                self.chance < self.target,
            )
            days[dated & below] = 0
            pairs = np.flatnonzero(dated & ~below)
            left = np.array([end_of_day(moment) - moment for moment in self.moments.tolist()]) / DAY
            tonight = self._idle[pairs] + left[pairs // len(self.concepts)]
            days.flat[pairs] = self.chances.days_until_below(
                self._outlook.take(pairs), tonight, self.target
            )
        return days

    @cached_property
    def benefit(self) -> Floats:
        """What one practice answer adds to the learner's chances, summed, to first order."""
        # Against a mere test, so that the interference of any answer cancels.
        practice, test = practice_tables(self.model), practice_tables(self.model, intensity=0)
        keep, add = (practice.keep - test.keep).numpy(), practice.add.numpy()
        level = self._outlook.level(self._idle).numpy().reshape(self._shape)
        slope = self.chance * (1 - self.chance) * practice.slope.numpy()
        benefit = slope * (level * keep.diagonal() + add.diagonal())
        if self.transfer.supported:
            # Over concepts never met, many tiny gains would give every learner the same advice.
            met, known = slope * (self.answers > 0), self.chances.concepts.is_known
            others = np.outer(known, known) * (1 - np.eye(len(known)))
            benefit += (met * level) @ (keep * others).T + met @ (add * others).T
        return np.asarray(benefit)

    def table(self) -> pd.DataFrame:
        learner, concept = np.indices(self._shape).reshape(2, -1)
        days = self.review_in_days.ravel()
        moments = np.zeros(len(self.log.learners)) if self.moments is None else self.moments
        today = pd.to_datetime(moments // DAY, unit="D").as_unit("s").take(learner)
        table = pd.DataFrame(
            {
                "learner": pd.Index(self.log.learners).take(learner),
                "concept": pd.Index(self.concepts).take(concept),
                "mastery": self.mastery.ravel().astype(float),
                "chance": self.chance.ravel().astype(float),
                "answers": self.answers.ravel(),
                "review_on": today + pd.to_timedelta(days, unit="D"),
                "review_in_days": pd.Series(days).astype("Int64"),
                "tentative": self.tentative.ravel(),
                "rank": pd.Series(self.rank.ravel()).astype("Int64"),
                "benefit": self.benefit.ravel().astype(float),
                "low": self.interval[0].ravel(),
                "high": self.interval[1].ravel(),
            }
        )
        table.attrs.update(self.facts())
        return table

    def facts(self) -> dict[str, object]:
        moment = None if self.moment is None else pd.Timestamp(self.moment, unit="s", tz="UTC")
        return {
            "learners": len(self.log.learners),
            "concepts": len(self.concepts),
            "at": None if moment is None else moment.isoformat(timespec="seconds"),
            "target": self.target,
            "review_dates": self.dates.model_dump(),
            "transfer": self.transfer.model_dump(),
        }

    @property
    def _shape(self) -> tuple[int, int]:
        return len(self.log.learners), len(self.concepts)

    @cached_property
    def _outlook(self) -> Outlook:
        replay = Replay(self.model, self.log)
        replay.advance(replay.histories.lengths)
        return Outlook.of(self.chances.concepts, replay, *np.indices(self._shape).reshape(2, -1))

    @cached_property
    def _idle(self) -> Floats:
        """For each pair, the days from the learner's last answer to the moment."""
        days = np.zeros(len(self.log.learners))
        if self.log.time is not None and self.moments is not None:
            days = (self.moments - self.log.time[np.bincount(self.log.learner).cumsum() - 1]) / DAY
        return days.repeat(len(self.concepts))
