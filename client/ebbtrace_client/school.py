"""A school's part in a round: from the shared parameters to one vector of sums."""

import os
from dataclasses import replace

import numpy as np
import torch

from ebbtrace.arrays import Floats
from ebbtrace.curriculum import Curriculum
from ebbtrace.federation.basis import RESTED, Update
from ebbtrace.federation.terms import Terms
from ebbtrace.logs.encoding import encode
from ebbtrace.logs.log import Log
from ebbtrace.model import Model
from ebbtrace.objective import loss_and_gradient
from ebbtrace.stacks import stacks
from ebbtrace_client.mechanism import Entropy, clipped_sum, gaussian_noise


class School:
    """`log` must lie within the curriculum. It may be empty: the school then adds only noise."""

    def __init__(
        self, log: Log, curriculum: Curriculum, terms: Terms, entropy: Entropy = os.urandom
    ) -> None:
        self.terms, self._entropy = terms, entropy
        self._model = Model.untrained(terms.shared_part(curriculum), terms.architecture, seed=0)
        self._histories = encode(log, self._model.curriculum, terms.architecture.clock)
        self._stacks = list(stacks(self._histories, self._model)) if terms.budget else []
        self._rested = RESTED * len(np.unique(log.learner[self._histories.gap > 0]))
        items = len(self._model.curriculum.items)
        self._item_learners = self._histories.learners_by_item(items).astype(np.float64)
        self.size, self.update_size = self._model.layout.size, Update.size(self._model)

    def update(self, parameters: Floats) -> Floats:
        model = replace(self._model, vector=torch.tensor(parameters))
        if self.terms.budget:
            gradient = clipped_sum(model, self._stacks)
        else:
            gradient = loss_and_gradient(model, model.vector, self._histories)[1]
        exact = Update(gradient.numpy(), self._rested, self._item_learners).to_vector()
        return exact + gaussian_noise(len(exact), self.terms.noise_share, self._entropy)
