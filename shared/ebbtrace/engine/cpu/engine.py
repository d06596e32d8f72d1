"""The CPU's kernels behind the engine protocol."""

from collections.abc import Iterator

import numpy as np
from torch import Tensor

from ebbtrace.arrays import Integers
from ebbtrace.engine.cpu import correction, direct, solver
from ebbtrace.engine.histories import Histories
from ebbtrace.engine.protocol import FUSED_FIELDS
from ebbtrace.engine.reference import Reference
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.correction import Network
from ebbtrace.model.dynamics import Tables
from ebbtrace.model.model import Model


class Fused(Reference):
    name = "fused"
    fields = FUSED_FIELDS
    bytes_per_cell = 0

    def logits(
        self, tables: Tables, network: Network | None, histories: Histories, built: Architecture
    ) -> Tensor:
        base = solver.logits(tables, histories, built)
        return correction.logits(network, histories, base, built.bound) if network else base

    def cotangents(
        self, tables: Tables, network: Network | None, histories: Histories, built: Architecture
    ) -> tuple[Tensor, ...]:
        base, found = solver.pull_back(tables, histories, built)
        return *found, *(
            correction.pull_back(network, histories, base, built.bound) if network else ()
        )

    def forecast(self, model: Model, histories: Histories) -> Tensor:
        if direct.supports(model) and len(histories):
            return direct.logits(model, histories)
        return super().forecast(model, histories)

    def gradient(
        self, model: Model, vector: Tensor, histories: Histories, learners: Integers | None
    ) -> Tensor:
        if direct.supports(model) and len(histories):
            own = np.arange(histories.learners) if learners is None else learners
            return direct.gradient(model, vector, histories, own)
        return super().gradient(model, vector, histories, learners)

    def learner_gradients(self, model: Model, histories: Histories) -> Iterator[Tensor]:
        if direct.supports(model) and len(histories):
            return direct.learner_gradients(model, histories)
        return super().learner_gradients(model, histories)
