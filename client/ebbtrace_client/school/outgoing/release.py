"""A school's part in a round: from the shared parameters to one vector of sums."""

import math
import os
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ebbtrace.arrays import Floats
from ebbtrace.engine.encoding import encode
from ebbtrace.engine.histories import Histories
from ebbtrace.federation.messages import Refusal, RefusedError
from ebbtrace.federation.terms import Task, Terms
from ebbtrace.federation.update import LARGEST_PARAMETER, RESTED, Update, sizes, write_margins
from ebbtrace.logs.log import Log
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.model.model import Model
from ebbtrace.model.verdict import CONTROLS
from ebbtrace.training.controls import gains, without_gaps, without_transfer
from ebbtrace.training.objective import loss_gradient
from ebbtrace_client.school.outgoing.mechanism import Entropy, clipped_sum, gaussian_noise


class School:
    """Logs must lie within the curriculum. They may be empty: the school then adds only noise."""

    def __init__(
        self,
        log: Log,
        held_out: Log,
        curriculum: Curriculum,
        terms: Terms,
        entropy: Entropy = os.urandom,
        shares: int = 1,
        device: str = "cpu",
    ) -> None:
        """`shares` is how many schools' noise to add, when one object stands in for them all."""
        self.terms, self._entropy = terms, entropy
        self._noise = terms.noise_share * math.sqrt(shares)
        model = Model.untrained(terms.shared_part(curriculum), terms.architecture, seed=0)
        self._model = replace(model, vector=model.vector.to(device))
        self._histories, self._held_out = (
            encode(part, self._model.curriculum, terms.architecture.clock)
            for part in (log, held_out)
        )
        self._rested = RESTED * len(np.unique(log.learner[self._histories.gap > 0]))
        items = len(self._model.curriculum.items)
        self._item_learners = self._histories.learners_by_item(items).astype(np.float64)

    def sizes(self, task: Task) -> tuple[int, int]:
        return sizes(task, self._model)

    def update(self, task: Task, parameters: Floats) -> Floats:
        if not (np.abs(parameters) <= LARGEST_PARAMETER).all():
            raise RefusedError(Refusal.PARAMETERS)
        vector = torch.tensor(parameters, device=self._model.vector.device)
        exact = self._margins(vector) if task is Task.JUDGE else self._gradient(task, vector)
        if self.terms.budget is None:
            return exact
        return exact + gaussian_noise(len(exact), self._noise, self._entropy)

    def _gradient(self, task: Task, vector: Tensor) -> Floats:
        model = replace(self._model, vector=vector)
        if task is Task.REFIT_WITHOUT_TRANSFER:
            model = without_transfer(model)
        histories = self._gapless if task is Task.REFIT_WITHOUT_GAPS else self._histories
        if self.terms.budget:
            gradient = clipped_sum(model, histories)
        else:
            gradient = loss_gradient(model, vector, histories)
        return Update(gradient.cpu().numpy(), self._rested, self._item_learners).to_vector()

    def _margins(self, vectors: Tensor) -> Floats:
        found = np.zeros((0, CONTROLS))
        if self._held_out.learners:
            model, no_gaps, no_transfer = (replace(self._model, vector=v) for v in vectors.chunk(3))
            rng = np.random.default_rng(int.from_bytes(self._entropy(16)))
            found = np.nan_to_num(gains(model, no_gaps, no_transfer, self._held_out, rng))
        return write_margins(found, clip=self.terms.budget is not None)

    @cached_property
    def _gapless(self) -> Histories:
        return without_gaps(self._histories)
