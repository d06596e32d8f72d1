"""Follow one learner on their own device. Needs only numpy and onnxruntime.

    learner = Learner("bundle")  # Learner("bundle", "ada.state") restores one
    item, concepts = learner.next_question(time=now)
    chance = learner.predict(item, concepts, time=now)
    learner.record(item, concepts, 1, time=now)
    learner.outlook(time=now)
    learner.tune()
    learner.save("ada.state")

The model's equations are in the bundle's graphs. ebbtrace_device.mjs mirrors this file.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, timedelta
from itertools import islice
from pathlib import Path
from time import localtime
from typing import Any, Literal, TypedDict

import numpy as np

from .arguments import (
    STUDY,
    Answer,
    checked_answer,
    checked_concepts,
    checked_item,
    checked_time,
    within,
)
from .bundle import Bundle, floats
from .clock import DAY, SLACK, doubted_turns
from .history import Vector
from .memory import Memory
from .questions import Questions, pool_of, whole_course
from .sealing import InputError, PathLike, read_file, write_file
from .states import STATE_REMEDY, memory_in, state_of
from .tuning import tuned

__all__ = ["STUDY", "Answer", "Bundle", "InputError", "Learner", "Standing"]

_QUESTIONS_AT_ONCE = 2048
_MOST_PERSONAL = 20
_BASES: tuple[Literal["measured", "assumed"], ...] = ("measured", "assumed")


class Standing(TypedDict):
    """How a learner stands on one concept. Most of this is also in `ebbtrace mastery`."""

    chance: float
    low: float
    high: float
    mastery: float
    answers: int
    stuck: bool
    due: bool
    review: bool
    review_in_days: int | None
    review_on: str | None
    review_basis: Literal["measured", "assumed"] | None


class Learner:
    """One learner's answers, chances and personal values. Times are Unix seconds."""

    def __init__(self, bundle: Bundle | PathLike, state: PathLike | None = None) -> None:
        bundle = _loaded(bundle)
        if isinstance(state, bytes):
            raise InputError("The state is bytes, and not a path. Use Learner.from_bytes.")
        if state is None:
            self._use(Memory(bundle, np.zeros(len(bundle.manifest["tuning"]["widths"]))))
        else:
            self._use(memory_in(bundle, read_file(Path(state), STATE_REMEDY), state))

    @classmethod
    def from_bytes(cls, bundle: Bundle | PathLike, data: bytes) -> "Learner":
        """Restore a learner from what `to_bytes` or `save` gave, in either language."""
        if not isinstance(data, bytes | bytearray | memoryview):
            raise InputError(f"The state is a {type(data).__name__}. Give what to_bytes() gave.")
        learner = cls.__new__(cls)
        learner._use(memory_in(_loaded(bundle), bytes(data), "The saved state"))
        return learner

    def to_bytes(self) -> bytes:
        """Give the learner's whole state, which holds every answer."""
        return state_of(self._memory)

    def save(self, path: PathLike) -> None:
        """Write the state atomically. It holds every answer, so only its owner may read it."""
        write_file(path, self.to_bytes())

    def __len__(self) -> int:
        return len(self._memory.history.answers)

    @property
    def bundle(self) -> Bundle:
        return self._memory.bundle

    @property
    def answers(self) -> list[Answer]:
        """A copy of the answers so far. Another thread may take it while this one records."""
        return self._memory.history.answers.copy()

    def record(
        self,
        item: str | None,
        concepts: Iterable[str],
        correct: float | str,
        time: float | None = None,
        intensity: float = 1,
    ) -> None:
        """Take in an answer, scored from 0 to 1, or "study" for practice without an answer."""
        answer = checked_answer(item, concepts, correct, time, intensity)
        memory = self._as_of(answer.time)
        memory.add(answer)
        self._use(memory)

    def undo(self) -> Answer:
        """Take the last answer back, and give it. The personal values stay."""
        if not len(self):
            raise InputError("There is no answer to undo.")
        *others, last = self._memory.history.answers
        self._use(self._memory.replayed(others, doubted_turns([answer.time for answer in others])))
        return last

    def predict(
        self,
        item: str | None,
        concepts: Iterable[str],
        time: float | None = None,
        intensity: float = 1,
    ) -> float:
        """Forecast the chance of a right answer to one question."""
        answer = checked_answer(item, concepts, 0, time, intensity)
        return self._as_of(answer.time).forecast(answer)

    def predict_many(
        self, questions: Iterable[tuple[str | None, Iterable[str]]], time: float | None = None
    ) -> list[float]:
        """Forecast each pair of an item and its concepts, as if it were the next question."""
        time, chances = checked_time(time), []
        memory = self._as_of(time)
        try:
            pairs = iter([(item, concepts) for item, concepts in questions])
        except (TypeError, ValueError):
            raise InputError('Give the questions as pairs: [("q17", ["fractions"])].') from None
        while some := list(islice(pairs, _QUESTIONS_AT_ONCE)):
            items, sets = zip(*some, strict=True)
            asked = list(map(checked_item, items)), list(map(checked_concepts, sets))
            chances += memory.forecast_many(*asked, time)
        return chances

    def chances(self, time: float | None = None) -> dict[str, float]:
        """Give the share of each concept's questions that the learner would get right at `time`."""
        return self._rested(time, 0)

    def mastery(self, time: float | None = None) -> dict[str, float]:
        """Give what would be left of each chance after another week without practice."""
        return self._rested(time, self._memory.bundle.manifest["mastery_days"])

    def outlook(
        self,
        time: float | None = None,
        target: float | None = None,
        utc_offset: float | None = None,
    ) -> dict[str, Standing]:
        """Give each concept's chance with its interval, and the day to review it."""
        read, today = self._advice(time, target, utc_offset)
        outlook = {}
        for place, name in enumerate(self._memory.history.places):
            days = read["review_in_days"][place]
            days = None if math.isnan(days) else int(days)
            outlook[name] = Standing(
                chance=read["chance"][place],
                low=read["low"][place],
                high=read["high"][place],
                mastery=read["lasting"][place],
                answers=round(read["answered"][place]),
                stuck=read["stuck"][place],
                due=read["due"][place],
                review=read["review"][place],
                review_in_days=days,
                review_on=None if days is None else str(date(1970, 1, 1) + timedelta(today + days)),
                review_basis=None if days is None else _BASES[read["assumed"][place]],
            )
        return outlook

    def next_question(
        self,
        time: float | None = None,
        questions: Questions | None = None,
        target: float | None = None,
    ) -> tuple[str | None, list[str]]:
        """Choose the item to ask next, from `questions` or the bundle's, and give its concepts."""
        memory, bundle = self._as_of(time := checked_time(time)), self._memory.bundle
        pool = whole_course(bundle) if questions is None else pool_of(bundle, questions)
        return pool.question(memory.choice(pool, time, self._target(target)))

    def practise_next(
        self,
        time: float | None = None,
        target: float | None = None,
        utc_offset: float | None = None,
    ) -> list[str]:
        """List the concepts: stuck, then due, then the others, and last those never practised."""
        names, need = list(self._memory.history.places), self._advice(time, target, utc_offset)[0]
        return [names[place] for place in np.argsort(need["need"], kind="stable")]

    @property
    def personal(self) -> dict[str, float]:
        """The learner's own values, which are all 0 while the shared model applies."""
        names = self._memory.bundle.manifest["tuning"]["widths"]
        return dict(zip(names, self._memory.personal.tolist(), strict=True))

    def tune(self) -> dict[str, Any]:
        """Fit the personal values, and use them if the learner's answers bear them out."""
        outcome, gain, personal = tuned(self._memory.corrected_history(), self._memory.own)
        if outcome in ("tuned", "dropped"):
            self.use_personal(dict(zip(self.personal, personal.tolist(), strict=True)))
        return {"outcome": outcome, "gain": gain, "personal": self.personal}

    def use_personal(self, personal: Mapping[str, float]) -> None:
        """Use values that were tuned elsewhere. Any that are left out go back to 0."""
        names, most = self.personal, _MOST_PERSONAL
        if not isinstance(personal, Mapping) or not all(
            name in names and within(value, -most, most) for name, value in personal.items()
        ):
            raise InputError(f"The personal values are {personal!r}. Give those from tune().")
        self._memory.use_personal(np.array([personal.get(name, 0) for name in names], np.float64))
        self._use(self._memory)

    def loss_and_gradient(
        self, personal: Sequence[float] | Vector, answers: int | None = None
    ) -> tuple[float, Vector]:
        """Give the ODE's summed log loss on the first `answers`, and its gradient in `personal`."""
        count = len(self) if answers is None else min(answers, len(self))
        return self._memory.history.loss_and_gradient(np.asarray(personal, np.float64), count)

    def _use(self, memory: Memory) -> None:
        self._memory = self._corrected = memory

    def _as_of(self, time: float | None) -> Memory:
        """Give the memory, without any times that `time` shows to be from a wrong clock."""
        memory, answers = self._memory, self._memory.history.answers
        if time is None or memory.clock.latest is None:
            return memory
        if time + SLACK >= memory.clock.latest and memory.is_settled():
            return memory
        doubted = doubted_turns([*(answer.time for answer in answers), time])
        if doubted == memory.doubted:
            return memory
        if doubted != self._corrected.doubted:
            self._corrected = memory.replayed(answers, doubted)
        return self._corrected

    def _rested(self, time: float | None, more_days: float) -> dict[str, float]:
        memory = self._as_of(time := checked_time(time))
        asked = {"days": floats(memory.clock.days_to(time) + more_days)}
        chances = memory.standing("rest", time, asked)["rested"]
        return dict(zip(memory.history.places, chances, strict=True))

    def _target(self, given: float | None) -> float:
        target = self._memory.bundle.manifest["target"] if given is None else given
        if not (within(target, 0, 1) and 0 < target < 1):
            raise InputError(f"The target is {target!r}. Give a chance between 0 and 1.")
        return float(target)

    def _advice(
        self, time: float | None, target: float | None, utc_offset: float | None
    ) -> tuple[dict[str, list[Any]], int]:
        """Give the outputs of the graph `outlook`, and the learner's day, counted from 1970."""
        memory = self._as_of(time := checked_time(time))
        target = self._target(target)
        if utc_offset is not None and not within(utc_offset, -DAY, DAY):
            raise InputError(f"The UTC offset is {utc_offset!r}. Give the seconds east of UTC.")
        days, tonight, today = memory.clock.days_to(time), math.nan, 0
        if memory.clock.latest is not None:
            moment = memory.clock.latest if time is None else time
            local = moment + (localtime(moment).tm_gmtoff if utc_offset is None else utc_offset)
            today, tonight = int(local // DAY), days + 1 - local % DAY / DAY
        asked = {"days": floats(days), "tonight": floats(tonight), "target": floats(target)}
        return memory.standing("outlook", time, asked), today


def _loaded(bundle: Bundle | PathLike) -> Bundle:
    return bundle if isinstance(bundle, Bundle) else Bundle(bundle)
