"""The private release: clip each learner's gradient, sum, and add this school's share of noise."""

import os
from collections.abc import Callable, Iterable

import numpy as np
import torch
from scipy.special import ndtri
from torch import Tensor

from ebbtrace.arrays import Floats
from ebbtrace.federation.basis import GRADIENT_CLIP, units
from ebbtrace.model import Model
from ebbtrace.stacks import Stack

Entropy = Callable[[int], bytes]


def clipped_sum(model: Model, stacks: Iterable[Stack]) -> Tensor:
    """The sum of the learners' gradients in public units, each cut to length GRADIENT_CLIP."""
    scale = units(model.layout).to(model.vector)
    total = torch.zeros_like(scale, dtype=torch.float64)
    for stack in stacks:
        vectors = model.vector.expand(len(stack.learners), -1).requires_grad_()
        loss = stack.logits(model, vectors).loss(stack.histories)
        # A learner whose gradient overflows adds nothing. To refuse would give them away.
        gradients = (torch.autograd.grad(loss, vectors)[0] * scale).nan_to_num_(0, 0, 0).double()
        total += (GRADIENT_CLIP / gradients.norm(dim=1).clamp(min=GRADIENT_CLIP)) @ gradients
    return total


def gaussian_noise(size: int, deviation: float, entropy: Entropy = os.urandom) -> Floats:
    """Every value is drawn from `entropy` itself, so that none predicts another."""
    bits = np.frombuffer(entropy(8 * size), np.uint64) >> np.uint64(12)
    return np.asarray(deviation * ndtri((bits + 0.5) / 2**52))
