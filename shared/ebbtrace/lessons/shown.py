"""What people are shown of a learner and a concept, and what they are advised to do.

All of it is plain torch, so that a device's graphs are traced from the very code of the report.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from ebbtrace.lessons.outlook import Outlook
from ebbtrace.model import readout
from ebbtrace.model.counters import LESSON_BREAK

MASTERY_DAYS = 7
"""Mastery is what is left of the chance after this many more days without practice."""
REVIEW_DAYS = 7
"""A concept is up for review if it falls below the target within this many days."""
TAILS = (0.1, 0.9)
"""The interval runs between these quantiles, so it holds the true share four times in five."""
STUCK_BELOW = 0.5
_HORIZON = 365
_ENOUGH_ANSWERS = 3
_RUN_OF_WRONG = -0.7
"""A recent average below this, about four wrong in a row, is stuck even if the model is hopeful."""


class Advice(NamedTuple):
    review_in_days: Tensor
    """The days until a review: 0 if below the target already, and NaN if there is no date."""
    stuck: Tensor
    """Whether the learner has practised the concept, and still gets it wrong."""
    review: Tensor
    """Whether a practised concept is below the target, or will be within a week."""
    need: Tensor
    """Sort by this to put what is stuck first, then what is due, each by its chance.

    It is NaN for a concept that was never practised.
    """


class Shown(NamedTuple):
    """P pairs of a learner and a concept. `days` count from each learner's last answer."""

    outlook: Outlook
    weights: Tensor
    """[P, 1, signs] The readout's weights for each pair."""
    offsets: Tensor
    """[P, 1, 2] Its offsets."""

    def chance(self, days: Tensor) -> Tensor:
        """Give the share of questions right, at a lesson `days` on."""
        outlook = self.outlook
        return readout.chance(outlook.signs(days), outlook.counters, *self[1:])[:, 0]

    def certainty(self, days: Tensor) -> Tensor:
        """Give a + b of the beta distribution, around the chance, that the interval is cut from.

        One more answer moves a chance p by its variance over p (1 − p). So how far apart a right
        and a wrong answer would leave the chance tells how unsure it is.
        """
        chance, wait = self.chance(days), days.clamp(min=LESSON_BREAK)
        tested = (self.outlook.after(0 * chance + y, wait, practice=False) for y in (1, 0))
        # What a recall adds is stronger memory, and not evidence.
        weights = self.weights * self.weights.new_tensor([s != "recalls" for s in readout.SIGNS])
        right, wrong = (Shown(each, weights, self.offsets).chance(0 * days) for each in tested)
        # Taken in logits, since a first answer also moves both by the change of offset.
        apart = torch.log(right * (1 - wrong) / (wrong * (1 - right))) * chance * (1 - chance)
        return 1 / apart.clamp(1e-4, 0.5) - 1

    def advice(self, days: Tensor, tonight: Tensor, target: Tensor) -> Advice:
        """Advise as of `days` on. `tonight` is the days to that day's end, or NaN if unknown."""
        outlook, chance = self.outlook, self.chance(days)
        answers, recent = outlook.counted("answers"), outlook.counted("recent")
        is_practised, is_below = answers > 0, chance < target
        is_dated = is_practised & outlook.apart.fades[outlook.concept] & (tonight >= 0)
        until = self._days_until_below(torch.where(is_dated, tonight, 0), target)
        until = torch.where(is_dated, torch.where(is_below, 0, until), torch.nan)
        # One who got it right and has since forgotten needs a review, and is not stuck.
        is_unlikely = is_below & (chance < STUCK_BELOW) & (recent < 0)
        stuck = (answers >= _ENOUGH_ANSWERS) & (is_unlikely | (recent < _RUN_OF_WRONG))
        review = is_practised & (is_below | (until <= REVIEW_DAYS))
        need = torch.where(stuck, chance, torch.where(review, chance + 1, chance + 2))
        return Advice(until, stuck, review, torch.where(is_practised, need, torch.nan))

    def _days_until_below(self, tonight: Tensor, target: Tensor) -> Tensor:
        """Count the days until each pair first ends a day below `target`; NaN if not in a year.

        No rest raises a chance, so bisection finds the day.
        """
        safe = torch.full_like(tonight, -1)
        for power in reversed(range((_HORIZON + 1).bit_length())):
            day = safe + 2**power
            safe = torch.where(self.chance(tonight + day) < target, safe, day)
        return torch.where(safe < _HORIZON, safe + 1, torch.nan)
