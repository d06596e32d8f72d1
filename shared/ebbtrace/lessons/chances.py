"""The numbers that people are shown: chance, its interval, mastery and the day to review."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.stats import beta

from ebbtrace.arrays import Floats
from ebbtrace.lessons.calibration import fit_readout
from ebbtrace.lessons.outlook import Concepts, Outlook
from ebbtrace.model.counters import LESSON_BREAK
from ebbtrace.model.model import Model
from ebbtrace.model.readout import SIGNS, UNKNOWN, chance

MASTERY_DAYS = 7
"""Mastery is what is left of the chance after this many more days without practice."""
_COVERED = 0.8
_HORIZON = 365


@dataclass(frozen=True, eq=False)
class Chances:
    concepts: Concepts
    weights: Floats
    """[K, signs] Each concept's weights."""
    offsets: Floats
    """[K, 2] Each concept's offset, before the learner's first answer on it and after."""

    @classmethod
    def of(cls, model: Model, names: tuple[str, ...]) -> "Chances":
        """Read `model` out on its own concepts, and on any of `names` that it does not know."""
        known = len(model.curriculum.concepts)
        readout = model.readout or fit_readout(model)
        concepts = Concepts.of(model.including(names), known)
        every, is_known = concepts.model.curriculum.concepts, concepts.is_known
        own, other = ([weights.get(s, 0) for s in SIGNS] for weights in (readout.weights, UNKNOWN))
        offsets = np.array([readout.offsets.get(name, (0.0, 0.0)) for name in every])
        return cls(concepts, np.where(is_known[:, None], own, other), offsets)

    def chance(self, outlook: Outlook, days: Floats) -> Floats:
        """Give the share of questions right, at a lesson `days` after the learner's last answer."""
        at = outlook.concept[:, None]
        own = (torch.as_tensor(rows)[at] for rows in (self.weights, self.offsets))
        return chance(outlook.signs(days), outlook.counters, *own)[:, 0].numpy()

    def interval(self, outlook: Outlook, days: Floats) -> tuple[Floats, Floats]:
        """Give the ends of an interval that holds the true share four times in five.

        One more answer moves a chance p by its variance over p (1 − p). So how far apart a right
        and a wrong answer would leave the chance tells how unsure it is.
        """
        chance, wait = self.chance(outlook, days), days.clip(min=LESSON_BREAK)
        tested = (outlook.after(0 * chance + y, wait, practice=False) for y in (1, 0))
        # What a recall adds is stronger memory, and not evidence.
        evidence = replace(self, weights=self.weights * [sign != "recalls" for sign in SIGNS])
        right, wrong = (evidence.chance(each, 0 * days) for each in tested)
        # Taken in logits, since a first answer also moves both by the change of offset.
        apart = np.log(right * (1 - wrong) / (wrong * (1 - right))) * chance * (1 - chance)
        size = 1 / apart.clip(1e-4, 0.5) - 1
        tails = (1 - _COVERED) / 2, (1 + _COVERED) / 2
        low, high = (beta.ppf(tail, chance * size, (1 - chance) * size) for tail in tails)
        return np.minimum(low, chance), np.maximum(high, chance)

    def days_until_below(self, outlook: Outlook, tonight: Floats, target: float) -> Floats:
        """Count the days until each pair first ends a day below `target`; NaN if not in a year.

        `tonight` is the days from the learner's last answer to the end of today. No rest raises a
        chance, so bisection finds the day.
        """
        safe, due = np.full(len(tonight), -1.0), np.full(len(tonight), _HORIZON + 1.0)
        while (due - safe > 1).any():
            day = np.ceil((due + safe) / 2)
            below = (self.chance(outlook, tonight + day) < target) | (day == due)
            safe, due = np.where(below, safe, day), np.where(below, day, due)
        return np.where(due > _HORIZON, np.nan, due)
