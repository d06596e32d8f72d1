"""Whether the data support a model's forgetting and transfer, from how it beats controls."""

from typing import NamedTuple

import numpy as np

from ebbtrace.arrays import Floats
from ebbtrace.storage.documents import Record

CONTROLS = 6
"""Forgetting and transfer each have three controls: the part removed, a refit, and a shuffle."""
_SURE = 1.96


class Support(Record):
    supported: bool
    reasons: list[str]


class Verdict(Record):
    forgetting: Support
    transfer: Support


class Margins(NamedTuple):
    """For each control, sums over held-out learners of the log loss by which the model beat it."""

    total: Floats
    variance: Floats
    """The variance of `total`. It sums squares by learner, as answers are not independent."""

    @classmethod
    def of(cls, gains: Floats) -> "Margins":
        """Sum the learners' `gains`, which are [learners, CONTROLS]."""
        return cls(gains.sum(0), (gains**2).sum(0))

    def verdict(self, timed: bool, concepts: int) -> Verdict:
        errors = self.total / np.maximum(np.sqrt(self.variance), 1e-9)
        untimed = Support(supported=False, reasons=["The data show no time between answers."])
        single = Support(supported=False, reasons=["There is only one concept."])
        return Verdict(
            forgetting=_support(errors[:3], "no gaps", "shuffled gaps") if timed else untimed,
            transfer=_support(errors[3:], "no transfer", "shuffled order")
            if concepts > 1
            else single,
        )


def _support(errors: Floats, removal: str, shuffle: str) -> Support:
    # A short or noisy refit can come out worse than none, so the better of the two counts.
    margins = {f"a refit with {removal}": errors[:2].min(), shuffle: errors[2]}
    return Support(
        supported=bool(errors.min() > _SURE),
        reasons=[
            f"The model {'beats' if z > _SURE else 'does not clearly beat'} {control} "
            f"on held-out learners ({z:+.1f} standard errors)."
            for control, z in margins.items()
        ],
    )
