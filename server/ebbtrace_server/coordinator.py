"""Adam on the sum of the schools' gradients.

Averaging locally trained models fails when schools cover different concepts. A sum of gradients
is the pooled gradient however the learners are divided, and it can be masked and noised.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from ebbtrace.adam import Adam, AdamState
from ebbtrace.arrays import Floats
from ebbtrace.curriculum import Curriculum
from ebbtrace.federation.basis import RESTED, Update, units
from ebbtrace.federation.messages import Plan
from ebbtrace.federation.terms import Terms
from ebbtrace.model import Model, common
from ebbtrace.objective import Prior
from ebbtrace.parameters import Kind

_RATES: dict[Kind, float] = {
    "shared": 0.3,
    "concept": 0.15,
    "factor": 0.1,
    "item": 0.15,
    "network": 0.05,
}
_BETAS = (0.7, 0.8)
_NOISY_RATES: dict[Kind, float] = {
    "shared": 0.3,
    "concept": 0.16,
    "factor": 0.04,
    "item": 0,
    "network": 0.04,
}
_NOISY_BETAS = (0.6, 0.9)
# Extra penalty for each unit of noise. It holds still what the data cannot move, and fades
# beside the gradient as learners are added.
_SHRINKAGE: dict[Kind, float] = {
    "shared": 0.03,
    "concept": 0.12,
    "factor": 1.0,
    "item": 0,
    "network": 0.1,
}


class Sum(NamedTuple):
    vector: Floats
    schools: int


class Progress(NamedTuple):
    """All that is needed to resume a run."""

    run: str
    adam: AdamState
    releases: int = 0
    rested: float = 0.0
    rested_variance: float = 0.0
    """Of the noise in `rested`."""
    common_items: frozenset[str] = frozenset()


class Coordinator:
    def __init__(self, curriculum: Curriculum, terms: Terms, run: str, seed: int) -> None:
        self.terms, self._curriculum = terms, terms.shared_part(curriculum)
        start = Model.untrained(self._curriculum, terms.architecture, seed)
        self.progress = Progress(run, AdamState.at(start.vector))
        self._layout, self._prior = start.layout, Prior.default(start)
        self.update_size = Update.size(start)
        rates, betas = (_NOISY_RATES, _NOISY_BETAS) if terms.budget else (_RATES, _BETAS)
        self._adam = Adam(start.layout.by_kind(rates), terms.rounds, betas)

    @property
    def plan(self) -> Plan:
        run, adam, releases = self.progress[:3]
        return Plan(terms=self.terms, run=run, rounds_done=adam.step, releases=releases)

    @property
    def parameters(self) -> Floats:
        return np.asarray(self.progress.adam.vector.numpy())

    @property
    def model(self) -> Model:
        progress, architecture = self.progress, self.terms.architecture
        if progress.rested <= max(3 * math.sqrt(progress.rested_variance), RESTED / 2):
            architecture = architecture.model_copy(update={"clock": "answers"})
        privacy = self.terms.privacy(progress.releases)
        vector = progress.adam.vector
        return Model(self._curriculum, architecture, vector, privacy, progress.common_items)

    def count_release(self) -> None:
        self.progress = self.progress._replace(releases=self.progress.releases + 1)

    def apply(self, total: Sum) -> None:
        update, before, prior = (
            Update.from_vector(total.vector, self._layout.size),
            self.progress,
            self._prior,
        )
        gradient = torch.tensor(update.gradient).to(before.adam.vector)
        noise = self.terms.noise_share * math.sqrt(total.schools)
        if self.terms.budget:
            scale = units(self._layout)
            gradient /= scale
            extra = noise / scale * self._layout.by_kind(_SHRINKAGE)
            prior = replace(prior, penalty=prior.penalty + extra)
        self.progress = before._replace(
            adam=self._adam.apply(before.adam, gradient + prior.gradient(before.adam.vector)),
            rested=before.rested + update.rested,
            rested_variance=before.rested_variance + noise**2,
            common_items=common(self._curriculum.items, update.item_learners),
        )
