"""Every learner on every concept, at one moment."""

from dataclasses import dataclass
from functools import cached_property
from typing import Unpack

import numpy as np
import pandas as pd

from ebbtrace.arrays import Flags, Floats, Integers
from ebbtrace.choices import EngineName, ReadOptions
from ebbtrace.engine.choice import on_engine
from ebbtrace.errors import InputError
from ebbtrace.logs.log import Log
from ebbtrace.logs.reader import LogSource, read_log
from ebbtrace.model.file import ModelSource, load_model
from ebbtrace.model.model import Model
from ebbtrace.model.verdict import Support
from ebbtrace.progress import logger
from ebbtrace_client.mastery import DEFAULT_TARGET
from ebbtrace_client.mastery.cutoff import (
    DAY,
    When,
    answers_until,
    day_of,
    end_of_day,
    has_calendar,
)
from ebbtrace_client.mastery.outlook import Outlook, days_until_below, practice_tables
from ebbtrace_client.mastery.replay import Replay

ENOUGH_ANSWERS = 3


@on_engine
def mastery(
    model: ModelSource,
    log: LogSource,
    *,
    at: When | None = None,
    target: float = DEFAULT_TARGET,
    engine: EngineName | None = None,
    **reading: Unpack[ReadOptions],
) -> pd.DataFrame:
    """Where each learner stands on each concept, from their answers up to `at`.

    A bare date covers that whole day, and the default is the log's last time. `review_on` is the
    day when `chance`, the forecast for a typical item, falls below `target`. The table's `attrs`
    say whether the data support such dates, and why.
    """
    return Standing.read(model, log, at, target, reading).table()


@dataclass(frozen=True, eq=False)
class Standing:
    """Where a class stands. Each array is [learners of the log, concepts of the model]."""

    model: Model
    log: Log
    moment: float | None
    target: float
    unknown: tuple[str, ...]
    """The log's concepts that the model was not trained on."""

    @classmethod
    def read(
        cls,
        source: ModelSource,
        table: LogSource,
        at: When | None,
        target: float,
        reading: ReadOptions,
    ) -> "Standing":
        if not 0 < target < 1:
            raise InputError(f"--target is a chance between 0 and 1, such as 0.7, not {target:g}.")
        model = load_model(source)
        log, moment = answers_until(read_log(table, **reading), at)
        unknown = tuple(sorted(set(log.concepts) - set(model.curriculum.concepts)))
        standing = cls(model.including(log.concepts), log, moment, target, unknown)
        for notice in standing.notices():
            logger.warning("%s", notice)
        return standing

    @property
    def concepts(self) -> tuple[str, ...]:
        return self.model.curriculum.concepts

    @property
    def dates(self) -> Support:
        if self.moment is None:
            return Support(supported=False, reasons=["The log has no times."])
        return self.model.support("forgetting")

    @property
    def transfer(self) -> Support:
        return self.model.support("transfer")

    def notices(self) -> list[str]:
        notices = []
        if self.unknown:
            notices.append(
                f"The model does not know {len(self.unknown)} of the log's "
                f"{len(self.log.concepts)} concepts, such as {self.unknown[0]!r}. "
                "They count as typical ones; `ebbtrace tune` learns them."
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
        return self._outlook.answers.reshape(self._shape)

    @property
    def recent(self) -> Floats:
        return self._outlook.recent.reshape(self._shape)

    @cached_property
    def mastery(self) -> Floats:
        return self._outlook.mastery(self._idle).reshape(self._shape)

    @cached_property
    def chance(self) -> Floats:
        return self._outlook.chance(self._idle).reshape(self._shape)

    @property
    def tentative(self) -> Flags:
        return (self.answers < ENOUGH_ANSWERS) | np.isin(self.concepts, self.unknown)

    @property
    def rank(self) -> Floats:
        """Rank 1 is the lowest chance. Unpractised concepts get NaN, or the hardest would lead."""
        practised = pd.DataFrame(self.chance).where(self.answers > 0)
        return practised.rank(axis="columns", method="first").to_numpy()

    @cached_property
    def review_in_days(self) -> Floats:
        """The days until a review: 0 if below the target already, and NaN if never practised."""
        days = np.full(self._shape, np.nan)
        if self.moment is not None and self.dates.supported:
            practised, below = self.answers > 0, self.chance < self.target
            days[practised & below] = 0
            pairs = np.flatnonzero(practised & ~below)
            tonight = self._idle[pairs] + (end_of_day(self.moment) - self.moment) / DAY
            days.flat[pairs] = days_until_below(self._outlook.take(pairs), tonight, self.target)
        return days

    @cached_property
    def benefit(self) -> Floats:
        """What one practice answer adds to the learner's chances, summed, to first order."""
        # Practice is compared with a mere test, so that the interference of any answer cancels.
        practice, test = practice_tables(self.model), practice_tables(self.model, intensity=0)
        keep, add = (practice.keep - test.keep).numpy(), practice.add.numpy()
        slope = self._outlook.sensitivity(self._idle).reshape(self._shape)
        benefit = slope * (self.mastery * keep.diagonal() + add.diagonal())
        if self.transfer.supported:
            # Over concepts never met, many tiny gains would give every learner the same advice.
            met, others = slope * (self.answers > 0), 1 - np.eye(len(self.concepts))
            benefit += (met * self.mastery) @ (keep * others).T + met @ (add * others).T
        return np.asarray(benefit)

    def table(self) -> pd.DataFrame:
        learner, concept = np.indices(self._shape).reshape(2, -1)
        days = self.review_in_days.ravel()
        today = pd.Timestamp(day_of(self.moment or 0))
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
        return Outlook.of(replay)

    @cached_property
    def _idle(self) -> Floats:
        """For each pair, the days from the learner's last answer to the moment."""
        days = np.zeros(len(self.log.learners))
        if self.log.time is not None and self.moment is not None:
            days = (self.moment - self.log.time[np.bincount(self.log.learner).cumsum() - 1]) / DAY
        return days.repeat(len(self.concepts))
