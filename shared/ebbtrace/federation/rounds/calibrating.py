"""The rounds that calibrate the shared model's chance: one for the eases, and one for the offset.

Each finds one shift in logits, from very little budget. A learner gives the shift that their own
answers ask for as the angle of an arrow, whose length says how well they know it. The angle of the
sum is then a weighted circular mean. So the whole clip goes to both the sum and the count that a
mean needs, and a sum that is no longer than the noise is seen to say nothing.
"""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

from ebbtrace.arrays import Floats, Integers
from ebbtrace.engine.histories import Histories
from ebbtrace.engine.marked import Marked
from ebbtrace.federation.rounds.kind import Kind, Learners, Received
from ebbtrace.federation.rounds.mechanism import Dense, Part, Values
from ebbtrace.federation.rounds.progress import Progress, Setting
from ebbtrace.lessons.reader import Reader
from ebbtrace.lessons.returns import returns_in
from ebbtrace.model.marks import NO_TIME
from ebbtrace.model.model import Model
from ebbtrace.model.readout import Calibration
from ebbtrace.model.step import STUDY
from ebbtrace.model.verdict import Support, Verdict

_EASE, _OFFSET = "shift of the eases", "shift of the offset"
_HALF_LENGTH = 0.5
"""The information, which is that of two or three answers, that gives an arrow half its length."""
_HEARD = 3.5
"""Noise alone makes a sum so many deviations long once in 450 times."""
_PRIOR_EVIDENCE = 0.25
_ANSWERS_AT_ONCE = 500_000
EXTRAS = 4
"""A request ends with the verdict's two parts, whether the eases have a shift, and that shift."""


@dataclass(frozen=True)
class Calibrating(Kind):
    kept_as: ClassVar[str]
    radians: ClassVar[float]
    """The angle of a shift of one logit. A larger one beats more noise, and has less range."""
    widest: ClassVar[float]
    """The largest angle. One beyond π would come round to the other side."""
    prior_variance: ClassVar[float]

    @abstractmethod
    def _expected(self, reader: Reader, answers: Marked) -> tuple[Integers, Floats, Floats]:
        """Give the learner, the score y and the chance p of each answer that counts."""

    @abstractmethod
    def _shift(self, good: Tensor, bad: Tensor, information: Tensor) -> Tensor:
        """Give each learner's own shift, from the sums of their `evidence`."""

    @staticmethod
    def evidence(y: Tensor, p: Tensor) -> list[Tensor]:
        """Give what an answer says for the learner, what against, and its information."""
        return [y * (1 - p), (1 - y) * p, p * (1 - p)]

    def arrows(self, good: Tensor, bad: Tensor, information: Tensor) -> Tensor:
        """Give [learners, 2], from the sums of each one's `evidence`."""
        shift = self._shift(good, bad, information)
        angle = (self.radians * shift).clamp(-self.widest, self.widest)
        length = information / (information + _HALF_LENGTH)
        return torch.stack([length * angle.cos(), length * angle.sin()], dim=1)

    def parts(self, setting: Setting) -> dict[str, Part]:
        return {"arrow": Part(2, 1)}

    def values(self, setting: Setting, models: list[Model], learners: Learners) -> Iterator[Values]:
        reader, histories = Reader.of(models[0], ()), learners.histories
        pieces = len(histories) // _ANSWERS_AT_ONCE + 1
        for some in filter(len, np.array_split(np.arange(histories.learners), pieces)):
            learner, y, p = self._expected(reader, _marked(reader, histories.take(some)))
            columns = self.evidence(torch.tensor(y), torch.tensor(p))
            sums = (np.bincount(learner, column.numpy(), len(some)) for column in columns)
            yield "arrow", Dense(self.arrows(*(torch.tensor(s).double() for s in sums)), some)

    def apply(self, setting: Setting, progress: Progress, received: Received) -> Progress:
        along, across = received.sums["arrow"]
        length = np.hypot(along, across)
        # If all the learners together could not be heard, a long sum is only a rare draw of noise.
        are_too_few = progress.census.signal * received.share**0.5 < _HEARD / 2
        if length <= _HEARD * received.noise or (setting.terms.devices and are_too_few):
            return progress
        # The learners' own scatter across the sum adds to the noise.
        variance = (received.noise**2 + length / 2) / (length * self.radians) ** 2
        trust = self.prior_variance / (self.prior_variance + variance)
        shift = trust * np.arctan2(across, along) / self.radians
        return progress.keeping(self.kept_as, torch.tensor([shift], dtype=torch.float32))

    def finished(self, model: Model, progress: Progress) -> Model:
        return replace(model, calibration=_found(progress))

    def request(self, setting: Setting, progress: Progress) -> Floats:
        verdict, ease = progress.verdict, _found(progress).ease
        assert verdict is not None
        extras = verdict.forgetting.supported, verdict.transfer.supported, ease is not None
        request = super().request(setting, progress)
        return np.concatenate([request, [*extras, ease or 0]], dtype=request.dtype)

    def models(self, setting: Setting, request: Floats) -> list[Model]:
        """Give the shared model as devices would read it."""
        (model,), (*parts, has_ease, ease) = (
            super().models(setting, request[:-EXTRAS]),
            request[-EXTRAS:].tolist(),
        )
        forgetting, transfer = (Support(supported=part > 0, reasons=[]) for part in parts)
        as_read = replace(
            model,
            curriculum=setting.curriculum,
            vector=model.vector.cpu(),
            verdict=Verdict(forgetting=forgetting, transfer=transfer),
            calibration=Calibration(ease=ease if has_ease > 0 else None),
        )
        return [as_read]

    def sizes(self, setting: Setting) -> tuple[int, int]:
        asked, given = super().sizes(setting)
        return asked + EXTRAS, given


@dataclass(frozen=True)
class Eases(Calibrating):
    """Each learner gives how far all their marks are above the ODE's typical learner's."""

    kept_as, radians, widest, prior_variance = _EASE, 1.0, 3.0, 0.5

    def _expected(self, reader: Reader, answers: Marked) -> tuple[Integers, Floats, Floats]:
        count, is_answer = len(answers.lengths), answers.correct != STUDY
        learner = np.repeat(np.arange(count), answers.lengths)[is_answer]
        return learner, answers.correct[is_answer], expit(answers.ease[is_answer])

    def _shift(self, good: Tensor, bad: Tensor, information: Tensor) -> Tensor:
        return torch.log((good + _PRIOR_EVIDENCE) / (bad + _PRIOR_EVIDENCE))


@dataclass(frozen=True)
class Offsets(Calibrating):
    """Each learner gives how far their returns to concepts went above the chances shown."""

    kept_as, radians, widest, prior_variance = _OFFSET, 1.5, 2.0, 0.25

    def _expected(self, reader: Reader, answers: Marked) -> tuple[Integers, Floats, Floats]:
        found = returns_in(reader, answers)
        return found.learner, found.correct, reader.chance(found.outlook, found.days)

    def _shift(self, good: Tensor, bad: Tensor, information: Tensor) -> Tensor:
        return (good - bad) / information.clamp(min=1e-9)


def _found(progress: Progress) -> Calibration:
    ease, offset = (progress.kept.get(name) for name in (_EASE, _OFFSET))
    return Calibration(
        ease=None if ease is None else ease.item(), offset=0 if offset is None else offset.item()
    )


def _marked(reader: Reader, histories: Histories) -> Marked:
    # On any other clock, a gap does not say where a lesson ends.
    in_days = reader.model.architecture.clock == "days"
    pause = histories.gap.copy() if in_days else np.full(len(histories), NO_TIME)
    pause[histories.offsets[:-1]] = NO_TIME
    sets, activity = histories.activity_concepts, histories.activity
    found = Marked(histories.offsets, sets, activity, pause, pause, histories.correct)
    own = np.array([0, *map(reader.readout.items.__getitem__, reader.model.curriculum.items)])
    by_activity = found.mean_by_activity(reader.course.ease.numpy())
    return found._replace(ease=by_activity[activity] + own[histories.item])
