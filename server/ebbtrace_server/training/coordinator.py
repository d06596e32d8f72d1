"""Adam on the sum of the schools' gradients.

Averaging locally trained models fails when schools cover different concepts. A sum of gradients
is the pooled gradient however the learners are divided, and it can be masked and noised.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ebbtrace.arrays import Floats
from ebbtrace.federation.messages import Plan
from ebbtrace.federation.terms import Task, Terms
from ebbtrace.federation.update import LARGEST_PARAMETER, RESTED, Update, read_margins, sizes, units
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.model.model import Model, common
from ebbtrace.model.parameters import Kind
from ebbtrace.model.verdict import Verdict
from ebbtrace.training.adam import Adam, AdamState
from ebbtrace.training.objective import Prior

_RATE, _BETAS, _NOISY_BETAS = 0.08, (0.5, 0.8), (0.6, 0.9)
# Under noise, what has the weakest signal takes the shortest steps.
_NOISY_PACES: dict[Kind, float] = {
    "shared": 1.5,
    "concept": 1,
    "factor": 0.5,
    "item": 0,
    "network": 0.7,
}
# Extra penalty for each unit of noise. It holds still what the data cannot move, and fades
# beside the gradient as learners are added.
_SHRINKAGE: dict[Kind, float] = {
    "shared": 0.03,
    "concept": 0.12,
    "factor": 1.0,
    "item": 0,
    "network": 0.1,
}
_REFIT_PACE = 0.3


class Sum(NamedTuple):
    vector: Floats
    schools: int


class Progress(NamedTuple):
    """All that is needed to resume a run."""

    run: str
    adam: AdamState
    item_learners: Tensor
    """The most learners on each item in any round, so an absent school does not make it rare."""
    fitted: tuple[Tensor, ...] = ()
    """The results of the tasks that are finished: the model, then its refits."""
    rounds_done: int = 0
    releases: int = 0
    rested: float = 0.0
    rested_variance: float = 0.0
    """The variance of the noise in `rested`."""
    verdict: Verdict | None = None


class Coordinator:
    def __init__(self, curriculum: Curriculum, terms: Terms, run: str, seed: int) -> None:
        self.terms = terms
        self._start = Model.untrained(terms.shared_part(curriculum), terms.architecture, seed)
        self.layout = self._start.layout
        nobody = torch.zeros(len(self._start.curriculum.items))
        self.progress = Progress(run, AdamState.at(self._start.vector), nobody)

    @property
    def plan(self) -> Plan:
        now = self.progress
        return Plan(
            terms=self.terms, run=now.run, rounds_done=now.rounds_done, releases=now.releases
        )

    @property
    def parameters(self) -> Floats:
        """The parameters that this round's request carries."""
        judging = self.plan.task is Task.JUDGE
        vector = torch.cat(self.progress.fitted) if judging else self.progress.adam.vector
        return np.asarray(vector.numpy())

    @property
    def update_size(self) -> int:
        return sizes(self.plan.task, self._start)[1]

    @property
    def model(self) -> Model:
        now, architecture = self.progress, self.terms.architecture
        if not self._timed():
            architecture = architecture.model_copy(update={"clock": "answers"})
        return replace(
            self._start,
            architecture=architecture,
            vector=(*now.fitted, now.adam.vector)[0],
            privacy=self.terms.privacy(now.releases),
            common_items=common(self._start.curriculum.items, now.item_learners.tolist()),
            verdict=now.verdict,
        )

    def count_release(self) -> None:
        self.progress = self.progress._replace(releases=self.progress.releases + 1)

    def apply(self, total: Sum) -> None:
        task, noise = self.plan.task, self.terms.noise_share * math.sqrt(total.schools)
        if task is Task.JUDGE:
            concepts = len(self._start.curriculum.concepts)
            verdict = read_margins(total.vector, noise).verdict(self._timed(), concepts)
            now = self.progress._replace(verdict=verdict)
        else:
            now = self._step(task, total, noise)
        self.progress = now._replace(rounds_done=now.rounds_done + 1)

    def _step(self, task: Task, total: Sum, noise: float) -> Progress:
        now, layout = self.progress, self.layout
        update = Update.from_vector(total.vector, layout.size)
        item_learners = now.item_learners.maximum(
            torch.tensor(update.item_learners).round().float()
        )
        prior = Prior.default(self._start, item_learners.numpy())
        # Those who came speak for those who did not, so the prior's weight does not drift.
        turnout = total.schools / self.terms.schools
        gradient = torch.tensor(update.gradient / turnout).to(now.adam.vector)
        rate, betas = _RATE * layout.paces() * (1 if task is Task.TRAIN else _REFIT_PACE), _BETAS
        if self.terms.budget:
            rate, betas = rate * layout.by_kind(_NOISY_PACES), _NOISY_BETAS
            gradient /= units(layout)
            extra = noise / turnout / units(layout) * layout.by_kind(_SHRINKAGE)
            prior = replace(prior, penalty=prior.penalty + extra)

        optimiser = Adam(rate, self.terms.tasks.count(task), betas, [*layout.entangled().values()])
        adam = optimiser.apply(now.adam, gradient + prior.gradient(now.adam.vector))
        adam = adam._replace(vector=adam.vector.clamp(-LARGEST_PARAMETER, LARGEST_PARAMETER))
        fitted = now.fitted
        if adam.step == optimiser.steps:
            fitted = (*fitted, adam.vector)
            adam = AdamState.at(fitted[0])
        return now._replace(
            adam=adam,
            item_learners=item_learners if task is Task.TRAIN else now.item_learners,
            fitted=fitted,
            rested=now.rested + update.rested,
            rested_variance=now.rested_variance + noise**2,
        )

    def _timed(self) -> bool:
        return self.progress.rested > max(3 * math.sqrt(self.progress.rested_variance), RESTED / 2)
