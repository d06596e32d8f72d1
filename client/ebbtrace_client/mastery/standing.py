"""Where a class stands at one moment."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, timezone
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ebbtrace.arrays import Flags, Floats, Integers, distinct
from ebbtrace.choices import ReadOptions
from ebbtrace.engine.marked import Marked
from ebbtrace.errors import InputError
from ebbtrace.lessons.calibration import as_it_was
from ebbtrace.lessons.chances import PAIRS_AT_ONCE, Chances, linked_by
from ebbtrace.lessons.shown import MASTERY_DAYS, STUCK_BELOW, Outlook
from ebbtrace.logs.log import DAY, Log
from ebbtrace.logs.matching import spelt_as, warn_of_unknown_items
from ebbtrace.logs.reader import LogSource, read_log
from ebbtrace.model.file import ModelSource, load_model
from ebbtrace.model.marks import column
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
from ebbtrace_client.mastery.groups import Role, members

WIDE = 0.4
"""A chance whose interval is wider than this is tentative."""


class Figures(NamedTuple):
    """How some learners stand, with an entry for each pair of a learner and a concept."""

    learner: Integers
    concept: Integers
    answers: Integers
    right: Floats
    """The sum of the learner's scores on the concept."""
    chance: Floats
    mastery: Floats
    low: Floats
    high: Floats
    tentative: Flags
    review_in_days: Floats
    stuck: Flags
    review: Flags
    need: Floats


@dataclass(frozen=True, eq=False)
class Standing:
    """Learners are numbered as in the log, and concepts as in the model."""

    chances: Chances
    log: Log
    whole: Log
    """The log up to the moment, before a class or school narrowed it."""
    moments: Floats | None
    """The moment at which each learner is read, or None if the log has no times."""
    target: float
    unknown: tuple[str, ...]
    """The log's concepts that the model was not trained on."""
    zone: timezone = UTC
    is_narrowed: bool = False
    """Whether one class or school was asked for, even if the log holds no other."""

    @classmethod
    def read(
        cls,
        source: ModelSource,
        table: LogSource,
        at: When | ByLearner | None,
        target: float,
        only: dict[Role, str | None],
        reading: ReadOptions,
        is_quiet: bool = False,
    ) -> "Standing":
        if not 0 < target < 1:
            raise InputError(f"--target is a chance between 0 and 1, such as 0.7, not {target:g}.")
        model = load_model(source)
        log = spelt_as(read_log(table, **reading), model.curriculum)
        model, (log, moments) = linked_by(model, log), answers_until(log, at)
        zone = UTC if moments is None else zone_at(log, moments.max())
        whole = log
        # The moment stays the whole log's, so that a class's figures are the same either way.
        if not (inside := members(log, only)).all():
            log = log.select(inside[log.learner])
            moments = None if moments is None else moments[inside]
        is_narrowed, known = any(name is not None for name in only.values()), model.curriculum
        if is_narrowed:
            # The warning quotes one of the model's items, which must not be another child's.
            quotable = model.common_items.union(log.items)
            known = known.with_items(tuple(filter(quotable.__contains__, known.items)))
        warn_of_unknown_items(log, known)
        chances = Chances.of(model, log.concepts)
        unknown = tuple(sorted(set(log.concepts) - chances.readout.concepts.keys()))
        standing = cls(chances, log, whole, moments, target, unknown, zone, is_narrowed)
        for notice in () if is_quiet else standing.notices():
            logger.warning("%s", notice)
        return standing

    def until(self, moment: float) -> "Standing | None":
        """Give the standing at an earlier moment, or None if nobody had answered by then.

        A readout that was fitted to this very log is fitted again, as it would have been then.
        """
        assert self.log.time is not None
        if moment < self.log.time.min():
            return None
        (log, moments), (whole, _) = (
            answers_until(each, moment) for each in (self.log, self.whole)
        )
        chances, zone = as_it_was(self.chances, self.whole, whole), zone_at(whole, moment)
        return replace(self, chances=chances, log=log, whole=whole, moments=moments, zone=zone)

    @property
    def model(self) -> Model:
        return self.chances.model

    @property
    def moment(self) -> float | None:
        return None if self.moments is None else float(self.moments.max())

    @property
    def concepts(self) -> tuple[str, ...]:
        return self.model.curriculum.concepts

    @cached_property
    def named(self) -> Integers:
        """The concepts that may be named. A class is told none that only others met."""
        if not self.is_narrowed:
            return np.arange(len(self.concepts))
        own = self.model.publicity.listed.union(self.log.concepts)
        return np.flatnonzero([name in own for name in self.concepts])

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

    @property
    def stuck_below(self) -> float:
        return min(STUCK_BELOW, self.target)

    @cached_property
    def histories(self) -> Marked:
        return self.chances.encode(self.log)

    @cached_property
    def practised(self) -> Figures:
        """The figures of the concepts that each learner has answered, learner by learner."""
        answer, concept = self.histories.entries()
        pairs = distinct(self.log.learner[answer] * np.int64(len(self.concepts)) + concept)
        learner, concept = np.divmod(pairs, len(self.concepts))
        parts = [self.figures(learner[some], concept[some]) for some in in_blocks(len(learner))]
        return Figures._make(np.concatenate(field) for field in zip(*parts, strict=True))

    def figures(self, learner: Integers, concept: Integers) -> Figures:
        chances, counts = self.chances, self.histories.lengths[learner]
        outlook = chances.outlook(self.histories, learner, counts, concept)
        answers = outlook.counted("answers").numpy()
        idle = torch.as_tensor(self.days_since(learner, counts, self.moments))
        chance, mastery, low, high = self._chances(outlook, idle).numpy()

        # Advice costs ten readings, and there is none for a concept that was never practised.
        met, left = answers > 0, np.full(len(self.log.learners), np.nan)
        if self.moments is not None and self.dates.supported:
            left = days_left(self.moments, self.zone)
        tonight, target = idle + torch.as_tensor(left[learner]), idle.new_tensor(self.target)
        rows = torch.as_tensor(met)
        of_met, spread = chances.shown(outlook.select(rows)), {}
        for name, values in of_met.advice(idle[rows], tonight[rows], target)._asdict().items():
            spread[name] = np.full(len(met), np.nan if values.is_floating_point() else False)
            spread[name][met] = values.numpy()
        return Figures(
            learner,
            concept,
            answers.astype(np.int64),
            right=outlook.counted("right").numpy().copy(),
            chance=chance,
            mastery=mastery,
            low=low,
            high=high,
            tentative=(high - low > WIDE) | ~chances.is_known[concept],
            **spread,
        )

    def _chances(self, outlook: Outlook, idle: Tensor) -> Tensor:
        """Give [4, P], each pair's chance, mastery, and the two ends of its interval."""
        # In a large curriculum most pairs have no answer, of their own or on a teacher. Nothing is
        # taught to those, and they have nothing to forget.
        has_past = (outlook.counted("answers") > 0) | column(outlook.teachers, "answers").any(1)
        untaught = replace(self.chances, course=self.chances.course.with_teachers(0))
        alone = outlook._replace(teachers=outlook.teachers[:, :0])
        chance, low, high = untaught.shown(alone).chance_and_interval(idle)
        found = torch.stack([chance, chance, low, high])

        shown, idle = self.chances.shown(outlook.select(has_past)), idle[has_past]
        chance, low, high = shown.chance_and_interval(idle)
        found[:, has_past] = torch.stack([chance, shown.chance(idle + MASTERY_DAYS), low, high])
        return found

    def counts_until(self, moments: Floats) -> Integers:
        """Count each learner's answers up to their own moment."""
        assert self.log.time is not None
        return np.bincount(self.log.learner, self.log.time <= moments[self.log.learner]).astype(int)

    def days_since(self, learner: Integers, counts: Integers, moments: Floats | None) -> Floats:
        """Give the days from the last of `counts` answers to each learner's moment."""
        if self.log.time is None or moments is None:
            return np.zeros(len(learner))
        last = self.log.time[self.histories.offsets[learner] + counts - 1]
        return np.asarray((moments[learner] - last) / DAY * (counts > 0))

    def facts(self) -> dict[str, object]:
        moment = None if self.moment is None else pd.Timestamp(self.moment, unit="s", tz=self.zone)
        return {
            "learners": len(self.log.learners),
            "concepts": len(self.named),
            "at": None if moment is None else moment.isoformat(timespec="seconds"),
            "target": self.target,
            "review_dates": self.dates.model_dump(),
            "transfer": self.transfer.model_dump(),
        }


def in_blocks(pairs: int, readings: int = 1) -> Iterator[slice]:
    """Divide so many pairs, each of which is read so often, into blocks that fit in memory."""
    firsts = range(0, max(pairs, 1), at_once := PAIRS_AT_ONCE // readings)
    return (slice(first, first + at_once) for first in firsts)
