"""Every learner on every concept, at one moment."""

from dataclasses import dataclass, replace
from datetime import UTC, timezone
from functools import cached_property
from typing import Any, Literal, Unpack

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from ebbtrace.arrays import Flags, Floats, Integers
from ebbtrace.choices import DEFAULT_TARGET, EngineName, ReadOptions
from ebbtrace.engine.choice import on_engine
from ebbtrace.errors import InputError
from ebbtrace.lessons.chances import Chances
from ebbtrace.lessons.outlook import Outlook
from ebbtrace.lessons.replay import Replay
from ebbtrace.lessons.shown import MASTERY_DAYS, STUCK_BELOW, Advice
from ebbtrace.logs.log import DAY, Log
from ebbtrace.logs.matching import spelt_as, warn_of_unknown_items
from ebbtrace.logs.reader import LogSource, read_log
from ebbtrace.logs.schools import NO_CLASS, NO_SCHOOL
from ebbtrace.model.dynamics import Activities, Tables, build_tables
from ebbtrace.model.file import ModelSource, load_model
from ebbtrace.model.model import Model
from ebbtrace.model.verdict import Support
from ebbtrace.progress import logger
from ebbtrace_client.mastery.cutoff import (
    ByLearner,
    When,
    answers_until,
    days_left,
    has_calendar,
    zone_at,
)
from ebbtrace_client.mastery.groups import Role, groups_of, members

WIDE = 0.4
"""A chance whose interval is wider than this is tentative."""
WEEK = 7


@on_engine
def mastery(
    model: ModelSource,
    log: LogSource,
    *,
    at: When | ByLearner | None = None,
    target: float = DEFAULT_TARGET,
    class_: str | None = None,
    school: str | None = None,
    engine: EngineName | None = None,
    **reading: Unpack[ReadOptions],
) -> pd.DataFrame:
    """Where each learner stands on each concept, from their answers up to `at`.

    `chance` is the share of the concept's questions that the learner would get right at a lesson
    then, and `mastery` is what would be left of it a week later. A bare date covers that whole
    day, and the default is the log's last time. A mapping gives each learner a time of their own,
    and leaves out those whom it does not name. `class_` and `school` keep only their own
    learners. The table's `attrs` say what the data support.
    """
    return Standing.read(
        model, log, at, target, {"class": class_, "school": school}, reading
    ).table()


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
    zone: timezone = UTC

    @classmethod
    def read(
        cls,
        source: ModelSource,
        table: LogSource,
        at: When | ByLearner | None,
        target: float,
        only: dict[Role, str | None],
        reading: ReadOptions,
    ) -> "Standing":
        if not 0 < target < 1:
            raise InputError(f"--target is a chance between 0 and 1, such as 0.7, not {target:g}.")
        model = load_model(source)
        log, moments = answers_until(spelt_as(read_log(table, **reading), model.curriculum), at)
        zone = UTC if moments is None else zone_at(log, moments.max())
        # The moment stays the whole log's, so that a class's figures are the same either way.
        if not (inside := members(log, only)).all():
            log = log.select(inside[log.learner])
            moments = None if moments is None else moments[inside]
        warn_of_unknown_items(log, model.curriculum)
        unknown = tuple(sorted(set(log.concepts) - set(model.curriculum.concepts)))
        standing = cls(Chances.of(model, log.concepts), log, moments, target, unknown, zone)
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

    @cached_property
    def right(self) -> Floats:
        """The sum of the learner's scores on the concept."""
        log, place = self.log, {name: index for index, name in enumerate(self.concepts)}
        sets = pd.Series([[place[log.concepts[c]] for c in each] for each in log.concept_sets])
        rows = pd.DataFrame({"learner": log.learner, "set": log.concept_set, "right": log.correct})
        sums = rows.groupby(["learner", "set"], as_index=False)["right"].sum()
        sums = sums.join(sets.explode().astype(int).rename("concept"), on="set")
        right = np.zeros(self._shape)
        np.add.at(right, (sums["learner"], sums["concept"]), sums["right"])
        return right

    @property
    def stuck_below(self) -> float:
        return min(STUCK_BELOW, self.target)

    @cached_property
    def stuck(self) -> Flags:
        return self._of_practised(self._advice.stuck, False)

    @cached_property
    def review(self) -> Flags:
        return self._of_practised(self._advice.review, False)

    @cached_property
    def need(self) -> Floats:
        return self._of_practised(self._advice.need, np.nan)

    @cached_property
    def review_in_days(self) -> Floats:
        return self._of_practised(self._advice.review_in_days, np.nan)

    @cached_property
    def _advice(self) -> Advice:
        pairs = np.flatnonzero(self.answers)
        idle, left = self._idle[pairs], np.full(len(self.log.learners), np.nan)
        if self.moments is not None and self.dates.supported:
            left = days_left(self.moments, self.zone)
        given = idle, idle + left[pairs // len(self.concepts)], np.array(self.target)
        return self.chances.shown(self._outlook.take(pairs)).advice(*map(torch.as_tensor, given))

    def _of_practised(self, values: Tensor, otherwise: float) -> NDArray[Any]:
        every = np.full(self._shape, otherwise)
        every[self.answers > 0] = values.numpy()
        return every

    def week_ago(self) -> Floats:
        """Give the chances as they stood a week earlier, or NaN where nothing was practised yet."""
        if self.log.time is None or self.moments is None:
            return np.full(self._shape, np.nan)
        then = self.moments - WEEK * DAY
        kept, found = self.log.time <= then[self.log.learner], np.full(self._shape, np.nan)
        if kept.any():
            who = np.unique(self.log.learner[kept])
            earlier = replace(self, log=self.log.select(kept), moments=then[who])
            found[who] = np.where(earlier.answers > 0, earlier.chance, np.nan)
        return found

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
    def benefit(self) -> Floats:
        """What one practice answer adds to the learner's chances, summed, to first order."""
        # Against a mere test, so that the interference of any answer cancels.
        practice, test = (_practice_tables(self.model, intensity) for intensity in (1, 0))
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
        local = moments + self.zone.utcoffset(None).total_seconds()
        today = pd.to_datetime(local // DAY, unit="D").as_unit("s").take(learner)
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
                "right": self.right.ravel(),
                "stuck": self.stuck.ravel(),
                "review": self.review.ravel(),
                "name": pd.Index([self.log.names.get(i, i) for i in self.log.learners]).take(
                    learner
                ),
                "class": self._joined("class").take(learner),
                "school": self._joined("school").take(learner),
            }
        )
        table.attrs.update(self.facts())
        return table

    def facts(self) -> dict[str, object]:
        moment = None if self.moment is None else pd.Timestamp(self.moment, unit="s", tz=self.zone)
        return {
            "learners": len(self.log.learners),
            "concepts": len(self.concepts),
            "at": None if moment is None else moment.isoformat(timespec="seconds"),
            "target": self.target,
            "review_dates": self.dates.model_dump(),
            "transfer": self.transfer.model_dump(),
        }

    def _joined(self, role: Role) -> "pd.Index[str]":
        none = NO_CLASS if role == "class" else NO_SCHOOL
        return pd.Index(["|".join(own) or none for own in groups_of(self.log, role)])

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


def _practice_tables(model: Model, intensity: float) -> Tables:
    """Give tables whose activity j is an answer on concept j alone."""
    count, like = len(model.curriculum.concepts), model.vector
    each = Activities(
        torch.arange(count), torch.eye(count).to(like), like.new_full((count,), intensity)
    )
    return build_tables(model.parameters, model.architecture, model.mask, each)
