"""The one vector that a school releases in a round, from the choice of learners to the noise.

In a private run, adding or removing a learner moves the vector by at most 1 before the noise.
"""

import hmac
import os
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from scipy.special import ndtri
from torch import Tensor

from ebbtrace.arrays import Flags, Floats
from ebbtrace.engine.choice import engine_for
from ebbtrace.engine.encoding import encode
from ebbtrace.engine.histories import Histories
from ebbtrace.federation import update as public
from ebbtrace.federation.messages import Refusal, RefusedError
from ebbtrace.federation.terms import Task, Terms
from ebbtrace.logs.log import Log
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.model.model import Model
from ebbtrace.model.verdict import CONTROLS
from ebbtrace.training.controls import gains, without_gaps, without_transfer
from ebbtrace.training.objective import loss_gradient

Entropy = Callable[[int], bytes]


def within(log: Log, curriculum: Curriculum) -> Flags:
    """Mark the answers all of whose concepts are in the curriculum. No others take part."""
    known = np.isin(log.concepts, curriculum.concepts)
    return np.array([known[list(concepts)].all() for concepts in log.concept_sets])[log.concept_set]


def kept_back(log: Log, secret: bytes) -> Flags:
    """Mark the answers of about a fifth of the learners, on whom the school tests the result.

    Each learner's lot depends on their id alone. If one learner's presence could move another
    into the rounds, the clip would no longer bound what one learner changes.
    """
    lots = [hmac.digest(secret, learner.encode(), "sha256")[0] for learner in log.learners]
    return (np.array(lots) < 256 // 5)[log.learner]


def clipped_sum(model: Model, histories: Histories) -> Tensor:
    """Sum the learners' gradients in public units, after cutting each to length GRADIENT_CLIP."""
    scale, clip = public.units(model.layout).to(model.vector), public.GRADIENT_CLIP
    total = torch.zeros_like(scale, dtype=torch.float64)
    for found in engine_for(model.vector).learner_gradients(model, histories):
        gradients = found.mul_(scale).double()
        lengths = gradients.norm(dim=1)
        # A learner whose gradient overflows adds nothing. To refuse would give them away.
        gradients[(~lengths.isfinite()).nonzero()] = 0
        total += (clip / lengths.nan_to_num().clamp(min=clip)) @ gradients
    return total


def gaussian_noise(size: int, deviation: float, entropy: Entropy = os.urandom) -> Floats:
    """Draw Gaussian noise, each value straight from `entropy`, so that none predicts another."""
    bits = np.frombuffer(entropy(8 * size), np.uint64) >> np.uint64(12)
    return np.asarray(deviation * ndtri((bits + 0.5) / 2**52))


class School:
    """Computes a school's updates from logs within the curriculum. Empty logs give only noise."""

    def __init__(
        self,
        log: Log,
        held_out: Log,
        curriculum: Curriculum,
        terms: Terms,
        entropy: Entropy = os.urandom,
        device: str = "cpu",
    ) -> None:
        self.terms, self._entropy = terms, entropy
        model = Model.untrained(terms.shared_part(curriculum), terms.architecture, seed=0)
        self._model = replace(model, vector=model.vector.to(device))
        self._histories, self._held_out = (
            encode(part, model.curriculum, terms.architecture.clock) for part in (log, held_out)
        )
        self._rested = public.RESTED * len(np.unique(log.learner[self._histories.gap > 0]))
        self._item_learners = self._histories.learners_by_item(len(model.curriculum.items))

    def sizes(self, task: Task) -> tuple[int, int]:
        return public.sizes(task, self._model)

    def update(self, task: Task, parameters: Floats) -> Floats:
        if not (np.abs(parameters) <= public.LARGEST_PARAMETER).all():
            raise RefusedError(Refusal.PARAMETERS)
        vector = torch.tensor(parameters, device=self._model.vector.device)
        exact = self._margins(vector) if task is Task.JUDGE else self._gradient(task, vector)
        return exact + self._noise(len(exact)) if self.terms.budget else exact

    def _noise(self, size: int) -> Floats:
        return gaussian_noise(size, self.terms.noise_share, self._entropy)

    def _gradient(self, task: Task, vector: Tensor) -> Floats:
        model = replace(self._model, vector=vector)
        if task is Task.REFIT_WITHOUT_TRANSFER:
            model = without_transfer(model)
        histories = self._gapless if task is Task.REFIT_WITHOUT_GAPS else self._histories
        if self.terms.budget:
            gradient = clipped_sum(model, histories)
        else:
            gradient = loss_gradient(model, vector, histories)
        return public.Update(gradient.cpu().numpy(), self._rested, self._item_learners).to_vector()

    def _margins(self, vectors: Tensor) -> Floats:
        found = np.zeros((0, CONTROLS))
        if self._held_out.learners:
            model, no_gaps, no_transfer = (replace(self._model, vector=v) for v in vectors.chunk(3))
            rng = np.random.default_rng(int.from_bytes(self._entropy(16)))
            found = np.nan_to_num(gains(model, no_gaps, no_transfer, self._held_out, rng))
        return public.write_margins(found.clip(-1, 1) if self.terms.budget else found)

    @cached_property
    def _gapless(self) -> Histories:
        return without_gaps(self._histories)
