"""A model's readout, concept by concept, and the chances and intervals that it gives."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import betaincinv

from ebbtrace.arrays import Floats
from ebbtrace.lessons.calibration import fit_readout
from ebbtrace.lessons.outlook import Concepts, Outlook
from ebbtrace.lessons.shown import TAILS, Shown
from ebbtrace.model.model import Model
from ebbtrace.model.readout import SIGNS, UNKNOWN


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

    def shown(self, outlook: Outlook) -> Shown:
        at = outlook.concept[:, None]
        return Shown(outlook, *(torch.as_tensor(rows)[at] for rows in (self.weights, self.offsets)))

    def chance(self, outlook: Outlook, days: Floats) -> Floats:
        """Give the share of questions right, at a lesson `days` after the learner's last answer."""
        return self.shown(outlook).chance(torch.as_tensor(days)).numpy()

    def interval(self, outlook: Outlook, days: Floats) -> tuple[Floats, Floats]:
        """Give the ends of an interval that holds the true share four times in five."""
        chance = self.chance(outlook, days)
        size = self.shown(outlook).certainty(torch.as_tensor(days)).numpy()
        low, high = (betaincinv(chance * size, (1 - chance) * size, tail) for tail in TAILS)
        return np.minimum(low, chance), np.maximum(high, chance)
