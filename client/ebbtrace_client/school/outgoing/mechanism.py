"""The private release: clip each learner's gradient, sum, and add this school's share of noise."""

import os
from collections.abc import Callable

import numpy as np
import torch
from scipy.special import ndtri
from torch import Tensor

from ebbtrace.arrays import Floats
from ebbtrace.engine.histories import Histories
from ebbtrace.engine.learner_gradients import learner_gradients
from ebbtrace.federation.update import GRADIENT_CLIP, units
from ebbtrace.model.model import Model

Entropy = Callable[[int], bytes]


def clipped_sum(model: Model, histories: Histories) -> Tensor:
    """The sum of the learners' gradients in public units, each cut to length GRADIENT_CLIP."""
    scale = units(model.layout).to(model.vector)
    total = torch.zeros_like(scale, dtype=torch.float64)
    for found in learner_gradients(model, histories):
        gradients = found.mul_(scale).double()
        lengths = gradients.norm(dim=1)
        # A learner whose gradient overflows adds nothing. To refuse would give them away.
        gradients[(~lengths.isfinite()).nonzero()] = 0
        total += (GRADIENT_CLIP / lengths.nan_to_num().clamp(min=GRADIENT_CLIP)) @ gradients
    return total


def gaussian_noise(size: int, deviation: float, entropy: Entropy = os.urandom) -> Floats:
    """Every value is drawn from `entropy` itself, so that none predicts another."""
    bits = np.frombuffer(entropy(8 * size), np.uint64) >> np.uint64(12)
    return np.asarray(deviation * ndtri((bits + 0.5) / 2**52))
