"""Reviews at widening intervals, for concepts whose forgetting has not been measured.

Each concept has an assumed half-life, which a right answer after a rest lengthens. It sets review
dates and the choice of question, and nothing that is shown as a chance.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from ebbtrace.lessons.shown import LESSON_BREAK

HALF_LIFE = 4.0
"""The days that are assumed where a curriculum states none. The first review is then after two."""
_WIDENING = 3.0
"""A day of rest before a right answer adds so many to the half-life. If each review is on time,
each interval is then about two and a half times the last."""
_LONGEST_INTERVAL = 365
_LOG_HALF = math.log(0.5)


class Practice(NamedTuple):
    """What is kept of a learner's practice on some concepts, study included. All start at 0."""

    widened: Tensor
    """The days that reviews have added to the half-life."""
    effort: Tensor
    """The answers in the concept's latest lesson."""
    rested: Tensor
    """The days from the last of them to the learner's last answer."""

    def this_lesson(self, days: Tensor) -> Tensor:
        """Count the answers of the lesson that is under way `days` after the learner's last."""
        return self.effort * (self.rested + days <= LESSON_BREAK)

    def days_left(self, half_life: Tensor, days: Tensor, target: Tensor) -> Tensor:
        """Give the days from then until only the share `target` is retained."""
        interval = (half_life + self.widened) * torch.log(target) / _LOG_HALF
        return interval.clamp(max=_LONGEST_INTERVAL) - self.rested - days

    def retained(self, half_life: Tensor, days: Tensor) -> Tensor:
        return torch.exp(_LOG_HALF * (self.rested + days) / (half_life + self.widened))


def advanced(
    rows: Tensor, own: Tensor, half_life: Tensor, pause: Tensor, correct: Tensor
) -> Tensor:
    """Take an answer on the concepts `own` into [K, Practice], after a `pause` in days."""
    rows = rows + pause.clamp(min=0) * torch.tensor([0.0, 0.0, 1.0])
    widened, effort, rested = rows[own].split([1, 1, 1], dim=1)
    rest = rested * effort.clamp(max=1)
    # A review that is long overdue counts for more, but less than in proportion.
    rest = torch.minimum(rest, torch.sqrt(rest * (half_life[:, None] + widened)))
    # A wrong answer halves what was added. Study, whose score is −1, leaves it.
    widened = widened * (1 + correct.abs()) / 2 + _WIDENING * correct.clamp(min=0) * rest
    effort = effort * (rested <= LESSON_BREAK) + 1
    return torch.index_copy(rows, 0, own, torch.cat([widened, effort, 0 * rest], dim=1))
