"""The second paper's correction and its four ablations. All samples train in one batch."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from ebbtrace.arrays import Floats
from ebbtrace_simulations.reproductions.one_skill import Sample, splits

_BOUND = 0.8
_HIDDEN, _RATE, _BATCH, _PENALTY = 16, 0.003, 1024, 1e-4


class Variant(NamedTuple):
    combine: Callable[[Tensor, Tensor], Tensor]
    """It computes the corrected logit q from the base logit p and the network's output f."""
    hidden: tuple[int, ...] = (_HIDDEN,)
    sees_base: bool = False
    """Whether logit p is an input of f."""


def _proposed(base: Tensor, output: Tensor) -> Tensor:
    chance = torch.sigmoid(base)
    return base + 4 * _BOUND * chance * (1 - chance) * torch.tanh(output)


VARIANTS = {
    "MLP alone": Variant(lambda _, output: output, sees_base=True),
    "Linear": Variant(torch.add, hidden=()),
    "Unbounded": Variant(torch.add),
    "Bounded, no weight": Variant(lambda base, output: base + _BOUND * torch.tanh(output)),
    "Proposed": Variant(_proposed),
}


def held_out_chances(variant: Variant, samples: Sequence[Sample], epochs: int, seed: int) -> Floats:
    """Forecast [samples, test learners, answers], each sample at its best validation epoch."""
    table = torch.tensor(np.array([np.dstack([s.correct, s.bkt, s.features]) for s in samples]))
    table[..., 1] = table[..., 1].logit()
    training, validation, test = (
        table[:, part].flatten(1, 2).float() for part in splits(table.shape[1])
    )
    generator = torch.Generator().manual_seed(seed)
    networks = _Networks(variant, len(samples), samples[0].features.shape[-1], generator)
    # Adam treats each weight alone, so a sum of losses trains the networks independently.
    optimiser = torch.optim.Adam([*networks.weights, *networks.biases], _RATE, fused=True)
    least, best = torch.full((len(samples),), torch.inf), torch.empty(test.shape[:2])
    for _ in range(epochs):
        order = torch.randperm(training.shape[1], generator=generator)
        for batch in training[:, order].split(_BATCH, dim=1):
            optimiser.zero_grad()
            penalty = sum(weight.square().sum() for weight in networks.weights)
            (networks.losses(batch).sum() + _PENALTY * penalty).backward()
            optimiser.step()
        with torch.no_grad():
            losses = networks.losses(validation)
            best = torch.where((losses < least)[:, None], networks.logits(test), best)
            least = torch.minimum(losses, least)
    return best.double().sigmoid().reshape(len(samples), -1, table.shape[2]).numpy()


class _Networks:
    """Each sample has a network of its own. They read [samples, answers, (y, logit p, z)]."""

    def __init__(
        self, variant: Variant, count: int, features: int, generator: torch.Generator
    ) -> None:
        self.variant = variant
        widths = (features + variant.sees_base, *variant.hidden, 1)
        self.weights, self.biases = [], []
        for inputs, outputs in pairwise(widths):
            weight = torch.randn(count, outputs, inputs, generator=generator) / inputs**0.5
            self.weights.append(weight.requires_grad_())
            self.biases.append(torch.zeros(count, outputs, 1, requires_grad=True))

    def logits(self, answers: Tensor) -> Tensor:
        signal = answers[..., 1 if self.variant.sees_base else 2 :].mT
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            signal = torch.baddbmm(bias, weight, signal.tanh() if layer else signal)
        return self.variant.combine(answers[..., 1], signal[:, 0])

    def losses(self, answers: Tensor) -> Tensor:
        each = binary_cross_entropy_with_logits(
            self.logits(answers), answers[..., 0], reduction="none"
        )
        return each.mean(1)
