"""The round in which the learners who were kept back judge the model against its controls."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ebbtrace.federation.rounds.kind import Kind, Learners, Received
from ebbtrace.federation.rounds.mechanism import Dense, Part, Values
from ebbtrace.federation.rounds.progress import JUDGED, Progress, Setting
from ebbtrace.model.model import Model
from ebbtrace.model.transfer import reconciled
from ebbtrace.model.verdict import CONTROLS, Margins
from ebbtrace.training.controls import gains

_CLIPS = {"gains": math.sqrt(0.9), "squares": math.sqrt(0.1)}
_GAIN, _SQUARE = (clip / math.sqrt(CONTROLS) for clip in _CLIPS.values())
"""With these weights, gains within ±1 just reach the clips."""


@dataclass(frozen=True)
class Judging(Kind):
    """Each learner gives how much better the model forecasts them than each control does."""

    largest_gain: float = 1

    @property
    def models_sent(self) -> int:
        return 3

    def vectors(self, progress: Progress) -> Sequence[Tensor]:
        return progress.fitted

    def parts(self, setting: Setting) -> dict[str, Part]:
        return {name: Part(CONTROLS, clip) for name, clip in _CLIPS.items()}

    def values(self, setting: Setting, models: list[Model], learners: Learners) -> Iterator[Values]:
        model, no_gaps, no_transfer = models
        found = gains(model, no_gaps, no_transfer, learners.histories, learners.rng())
        for name, rows in self.weighted(torch.tensor(np.nan_to_num(found))).items():
            yield name, Dense(rows)

    def weighted(self, found: Tensor) -> dict[str, Tensor]:
        """Give the parts for these gains over the controls."""
        bounded = found.clamp(-self.largest_gain, self.largest_gain)
        return {"gains": _GAIN * bounded, "squares": _SQUARE * (bounded * bounded)}

    def apply(self, setting: Setting, progress: Progress, received: Received) -> Progress:
        squares = np.maximum(received.sums["squares"] / _SQUARE, 0)
        margins = Margins(received.sums["gains"] / _GAIN, squares + (received.noise / _GAIN) ** 2)
        verdict = margins.verdict(timed=True, concepts=len(setting.curriculum.concepts))
        if doubt := progress.census.doubt():
            verdict = verdict.model_copy(update={"forgetting": doubt})
        progress = progress._replace(verdict=verdict)
        if not setting.terms.joint_rounds:
            return progress
        return progress.keeping(JUDGED, setting.items(progress).difficulty)

    def finished(self, model: Model, progress: Progress) -> Model:
        return reconciled(model)
