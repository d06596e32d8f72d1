"""Whether the data support a model's forgetting and transfer, from how it beats four controls."""

from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict

from ebbtrace.arrays import Floats

CONTROLS = (
    "a model refitted without gaps",
    "shuffled gaps",
    "a model refitted without transfer between concepts",
    "shuffled order",
)
_SURE = 1.96


class Support(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    supported: bool
    reasons: list[str]


class Verdict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    forgetting: Support
    transfer: Support


class Margins(NamedTuple):
    """For each control, sums over held-out learners of the log loss by which the model beat it."""

    total: Floats
    variance: Floats
    """Of `total`: the sum of squares, so that learners count as independent and answers do not."""

    @classmethod
    def of(cls, gains: Floats) -> "Margins":
        """`gains` is [learners, CONTROLS]."""
        return cls(gains.sum(0), (gains**2).sum(0))

    def verdict(self, timed: bool, concepts: int) -> Verdict:
        untimed = Support(supported=False, reasons=["The data show no time between answers."])
        single = Support(supported=False, reasons=["There is only one concept."])
        return Verdict(
            forgetting=self._support(0, 1) if timed else untimed,
            transfer=self._support(2, 3) if concepts > 1 else single,
        )

    def _support(self, *controls: int) -> Support:
        errors = {c: self.total[c] / max(np.sqrt(self.variance[c]), 1e-9) for c in controls}
        return Support(
            supported=all(z > _SURE for z in errors.values()),
            reasons=[
                f"The model {'beats' if z > _SURE else 'does not clearly beat'} {CONTROLS[control]} "
                f"on held-out learners ({z:+.1f} standard errors)."
                for control, z in errors.items()
            ],
        )
