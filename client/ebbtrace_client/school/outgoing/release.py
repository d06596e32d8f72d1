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

from ebbtrace.arrays import Flags, Floats, Integers
from ebbtrace.engine.choice import engine_for
from ebbtrace.engine.chunks import by_chunk
from ebbtrace.engine.encoding import encode
from ebbtrace.engine.histories import NO_CONCEPT, Histories
from ebbtrace.federation import update as public
from ebbtrace.federation.messages import Refusal, RefusedError
from ebbtrace.federation.terms import Task, Terms
from ebbtrace.logs.log import Log
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.model.model import Model
from ebbtrace.model.step import STUDY
from ebbtrace.model.verdict import CONTROLS
from ebbtrace.training.controls import gains, without_gaps, without_transfer
from ebbtrace.training.objective import forecast, loss_gradient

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
    scale, clip = public.units(model.with_only(()).layout).to(model.vector), public.GRADIENT_CLIP
    total = torch.zeros_like(scale, dtype=torch.float64)
    for found in engine_for(model.vector).learner_gradients(model, histories):
        gradients = found.mul_(scale).double()
        lengths = gradients.norm(dim=1)
        # A learner whose gradient overflows adds nothing. To refuse would give them away.
        gradients.masked_fill_(~lengths.isfinite()[:, None], 0)
        total += (clip / lengths.nan_to_num().clamp(min=clip)) @ gradients
    return total


def practice_shares(histories: Histories, concepts: int) -> Floats:
    """Share each learner's PRACTISED evenly among their answers, and then among concepts."""
    members = histories.activity_concepts != NO_CONCEPT
    by_answer = public.PRACTISED / histories.lengths[histories.learner]
    by_activity = np.bincount(histories.activity, by_answer, len(members))
    parts = (by_activity / members.sum(1).clip(min=1))[np.nonzero(members)[0]]
    return np.bincount(histories.activity_concepts[members], parts, concepts).astype(np.float64)


def item_sums(model: Model, histories: Histories) -> Floats:
    """Sum each item's surprise y − p, and then its information p (1 − p), clipped by learner.

    A learner's information shrinks with their surprise, so that the ratio stays true.
    """
    count = len(model.curriculum.items)
    chance = forecast(model, histories).numpy() if len(histories) else np.zeros(0)

    def of_learners(first: int, last: int) -> Floats:
        own = slice(histories.offsets[first], histories.offsets[last])
        learner = np.repeat(np.arange(last - first), np.diff(histories.offsets[first : last + 1]))
        return _item_sums(learner, histories.item[own], histories.correct[own], chance[own], count)

    return sum(by_chunk(of_learners, histories.offsets), np.zeros(2 * count))


def _item_sums(
    learner: Integers, item: Integers, correct: Floats, chance: Floats, count: int
) -> Floats:
    counted = (item > 0) & (correct != STUDY) & np.isfinite(chance)
    pairs, pair = np.unique(learner[counted] * count + item[counted] - 1, return_inverse=True)
    learner, item = np.divmod(pairs, max(count, 1))
    surprise, information = (
        np.bincount(pair, part[counted]).astype(np.float64)
        for part in (correct - chance, chance * (1 - chance))
    )

    def cut_to(clip: float, values: Floats) -> Floats:
        lengths: Floats = np.sqrt(np.bincount(learner, values**2))
        return np.asarray(clip / lengths.clip(min=clip)[learner])

    factor = cut_to(public.SURPRISE_CLIP, surprise)
    surprise, information = factor * surprise, factor * information * public.INFORMATION_UNIT
    information *= cut_to(public.INFORMATION_CLIP, information)
    return np.concatenate([np.bincount(item, part, count) for part in (surprise, information)])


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
        model = public.stepped_part(Model.untrained(curriculum, terms.architecture, 0), terms)
        self._stepped = replace(model, vector=model.vector.to(device))
        self._curriculum, self._items_apart = curriculum, public.items_apart(curriculum, terms)
        self._histories, self._held_out = (
            encode(part, curriculum, terms.architecture.clock) for part in (log, held_out)
        )
        rested = np.count_nonzero(np.bincount(log.learner[self._histories.gap > 0]))
        self._learners = public.COUNTED * np.array([rested, self._histories.learners - rested])
        self._practice = (
            practice_shares(self._histories, len(curriculum.concepts))
            if terms.budget
            else self._histories.learners_by_item(len(curriculum.items))
        )

    def sizes(self, task: Task) -> tuple[int, int]:
        return public.sizes(task, self._stepped, self._curriculum, self.terms)

    def update(self, task: Task, parameters: Floats, share: float) -> Floats:
        """Compute the vector for `task`, with the noise that spends `share` of the budget."""
        if not (np.abs(parameters) <= public.LARGEST_PARAMETER).all():
            raise RefusedError(Refusal.PARAMETERS)
        models = self._models(parameters)
        if task is Task.JUDGE:
            exact = self._margins(*models)
        elif task is Task.ITEMS:
            exact = item_sums(models[0], self._histories)
        else:
            exact = self._gradient(task, *models)
        return exact + self._noise(len(exact), share) if self.terms.budget else exact

    def _models(self, parameters: Floats) -> list[Model]:
        given = torch.tensor(parameters, device=self._stepped.vector.device)
        end = len(given) - len(self._items_apart)
        models = [replace(self._stepped, vector=v) for v in given[:end].split(self._size)]
        if not self._items_apart:
            return models
        return [public.with_difficulties(m, self._items_apart, given[end:]) for m in models]

    def _noise(self, size: int, share: float) -> Floats:
        return gaussian_noise(size, self.terms.noise_of_each(share), self._entropy)

    def _gradient(self, task: Task, model: Model) -> Floats:
        if task is Task.REFIT_WITHOUT_TRANSFER:
            model = without_transfer(model)
        histories = self._gapless if task is Task.REFIT_WITHOUT_GAPS else self._histories
        if self.terms.budget:
            gradient = clipped_sum(model, histories)
        else:
            gradient = loss_gradient(model, model.vector, histories)
        update = public.Update(gradient.cpu().numpy(), self._learners, self._practice)
        return update.to_vector()

    def _margins(self, model: Model, no_gaps: Model, no_transfer: Model) -> Floats:
        found = np.zeros((0, CONTROLS))
        if self._held_out.learners:
            rng = np.random.default_rng(int.from_bytes(self._entropy(16)))
            found = np.nan_to_num(gains(model, no_gaps, no_transfer, self._held_out, rng))
        return public.write_margins(found.clip(-1, 1) if self.terms.budget else found)

    @property
    def _size(self) -> int:
        return self._stepped.layout.size

    @cached_property
    def _gapless(self) -> Histories:
        return without_gaps(self._histories)
