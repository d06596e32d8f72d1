"""From noised counts: how many learners take part, what they practise, and if they have times."""

import math

import numpy as np

from ebbtrace.arrays import Floats
from ebbtrace.model.verdict import Support
from ebbtrace.storage.documents import Record

COUNTED = 0.2
"""What each learner adds to one of two counts: of those with time between answers, or without."""
PRACTISED = 0.15
"""What each learner shares out among the concepts, which says how much can be learned of each."""
_SURE = 3


class Census(Record):
    """Sums over rounds, each round weighted by its share of the budget."""

    rested: float = 0.0
    unrested: float = 0.0
    practice: list[float] = []  # noqa: RUF012 (pydantic copies defaults)
    weight: float = 0.0
    variance: float = 0.0
    """The variance of the noise in each sum."""

    def including(self, counts: Floats, practice: Floats, noise: float, share: float) -> "Census":
        rested, unrested = (share * counts).tolist()
        return Census(
            rested=self.rested + rested,
            unrested=self.unrested + unrested,
            practice=(share * practice + (self.practice or 0)).tolist(),
            weight=self.weight + share,
            variance=self.variance + (share * noise) ** 2,
        )

    @property
    def learners(self) -> float:
        return max(self.rested + self.unrested, self._least) / (COUNTED * self.weight or 1)

    @property
    def signal(self) -> float:
        """How many learners there surely are for each unit of a whole budget's noise."""
        if not self.variance:
            return 0.0
        surely = max((self.rested + self.unrested) / math.sqrt(self.variance) - _SURE, 0)
        return surely / (COUNTED * math.sqrt(self.weight))

    @property
    def concept_learners(self) -> Floats:
        """How many learners' worth of practice each concept has, at the least."""
        surely = np.array(self.practice) - math.sqrt(self.variance) * _SURE / 2
        return np.asarray(surely.clip(min=0) / (PRACTISED * self.weight))

    @property
    def is_untimed(self) -> bool:
        """Whether learners without times were seen clearly, and none with them."""
        return self.rested <= self._least < self.unrested

    def doubt(self) -> Support | None:
        """Give the verdict on forgetting, if it is settled by the lack of learners with times."""
        if self.rested > self._least:
            return None
        reason = "The data show no time between answers."
        if self.variance and self.is_untimed:
            reason = "Few learners, if any, have time between answers."
        elif self.variance:
            reason = "So few learners took part that the noise hides whether they have times."
        return Support(supported=False, reasons=[reason])

    @property
    def _least(self) -> float:
        """The smallest sum that is neither noise nor rounding."""
        return max(_SURE * math.sqrt(self.variance), self.weight * COUNTED / 100)
