"""The readout, which turns what is remembered of a learner into the chance that people are shown.

`predict` forecasts one known question, in the middle of a lesson. People ask something else: what
share of a concept's questions will this learner get right next time? The readout answers that, as
a weighted sum of a few signs. Each sign is one that more is better, and no weight is negative.
"""

from collections.abc import Sequence
from typing import Annotated

import torch
from pydantic import Field, FiniteFloat
from torch import Tensor

from ebbtrace.model.architecture import Architecture
from ebbtrace.model.counters import LESSON_BREAK, TALLY, Counters
from ebbtrace.model.step import State
from ebbtrace.storage.documents import Record

SIGNS = {
    "path": 0.7,  # The ODE's logit for a typical question, without any offset.
    "knack": 0.5,
    "aptitude": 0.5,
    "right": 0.2,  # log(1 + right answers on the concept)
    "wrong": 0.2,  # −log(1 + wrong answers on the concept)
    "recalls": 0.1,  # log(1 + right answers on it that followed a break)
    "recent": 0.1,  # The moving average of the answers on the concept.
    "all_right": 0.2,  # The same two counts, over all the learner's answers.
    "all_wrong": 0.2,
    "idle": 0.15,  # −log(1 + days since the concept was practised)
}
"""Each sign, with the weight that it has before any data."""

UNKNOWN = {"right": 0.6, "wrong": 0.6, "recent": 0.2, "all_right": 0.3, "all_wrong": 0.3}
"""The weights for a concept that the model does not know. Only the learner's own answers count."""


class Readout(Record):
    weights: dict[str, Annotated[FiniteFloat, Field(ge=0)]]
    offsets: dict[str, tuple[FiniteFloat, FiniteFloat]]
    """Each concept's offset to the logit, before the learner's first answer on it and after."""


def on_clock(days: Tensor, architecture: Architecture) -> Tensor:
    """Give a rest of so many `days` as a gap on the model's own clock."""
    clock = architecture.clock
    return torch.log1p(24 * days) if clock == "log-hours" else days * (clock == "days")


def until_lesson(days: Tensor, architecture: Architecture) -> Tensor:
    """Give the gap before a lesson `days` on. No lesson begins before a break has passed."""
    return on_clock(days.clamp(min=LESSON_BREAK), architecture)


def signs(
    path: Tensor, state: State, counters: Counters, gap: Tensor, fades: Tensor
) -> list[Tensor]:
    """Give each of SIGNS after a rest of `gap`. They broadcast to [learners, concepts]."""
    own, overall = (
        dict(zip(TALLY, rows.unbind(2), strict=True))
        for rows in (counters.concept, counters.learner[:, None])
    )
    idle = (own["idle"] + gap[:, None]) * fades * own["answers"].clamp(max=1)

    def log_count(row: dict[str, Tensor], side: int) -> Tensor:
        return torch.log1p((row["answers"] + side * row["balance"]) / 2)

    on_concept = log_count(own, 1), -log_count(own, -1), own["recalls"].log1p(), own["recent"]
    on_all = log_count(overall, 1), -log_count(overall, -1)
    return [path, state.knack, state.aptitude[:, None], *on_concept, *on_all, -torch.log1p(idle)]


def chance(signs: Sequence[Tensor], counters: Counters, weights: Tensor, offsets: Tensor) -> Tensor:
    """Weigh the signs, and add the offset that applies. Both come for each learner and concept."""
    is_met = counters.concept[..., TALLY.index("answers")] > 0
    before, after = offsets.unbind(2)
    terms = (sign * weight for sign, weight in zip(signs, weights.unbind(2), strict=True))
    return torch.sigmoid(sum(terms, torch.where(is_met, after, before)))
