"""The readout, which turns what is remembered of a learner into the chance that people are shown.

`predict` forecasts one known question, in the middle of a lesson. People ask something else: what
share of a concept's questions will this learner get right next time? The readout answers that, as
a weighted sum of a few signs. Each sign is one that more is better, and no weight is negative.
"""

from typing import Annotated

import torch
from pydantic import Field, FiniteFloat
from torch import Tensor

from ebbtrace.model.counters import TALLY, Counters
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


def signs(path: Tensor, state: State, counters: Counters, idle: Tensor) -> Tensor:
    """Give SIGNS as [P, signs], for P pairs of a learner and one concept."""
    own, overall = (
        dict(zip(TALLY, row.T, strict=True)) for row in (counters.concept[:, 0], counters.learner)
    )

    def log_count(row: dict[str, Tensor], side: int) -> Tensor:
        return torch.log1p((row["answers"] + side * row["balance"]) / 2)

    on_concept = log_count(own, 1), -log_count(own, -1), own["recalls"].log1p(), own["recent"]
    on_all = log_count(overall, 1), -log_count(overall, -1)
    found = path, state.knack[:, 0], state.aptitude, *on_concept, *on_all, -torch.log1p(idle)
    return torch.stack(found, dim=1)
