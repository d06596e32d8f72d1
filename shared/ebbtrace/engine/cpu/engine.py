"""The CPU's kernels behind the engine protocol. Each stage asks `guards` whether it may run."""

from collections.abc import Iterator

import numpy as np
from torch import Tensor

from ebbtrace.arrays import Integers
from ebbtrace.engine import reference, reference_correction
from ebbtrace.engine.cpu import correction, direct, guards, solver
from ebbtrace.engine.histories import Histories
from ebbtrace.engine.reference import Reference
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.correction import Network
from ebbtrace.model.dynamics import Tables
from ebbtrace.model.model import Model


class Fused(Reference):
    name = "fused"

    def bytes_per_cell(self, built: Architecture, like: Tensor) -> int:
        return 0 if guards.step_fits(built, like) else super().bytes_per_cell(built, like)

    def logits(
        self, tables: Tables, network: Network | None, histories: Histories, built: Architecture
    ) -> Tensor:
        step = solver if guards.step_fits(built, tables.start) else reference
        base: Tensor = step.logits(tables, histories, built)
        if network:
            correct = correction if guards.correction_fits(built, base) else reference_correction
            base = correct.logits(network, histories, base, built.bound)
        return base

    def cotangents(
        self, tables: Tables, network: Network | None, histories: Histories, built: Architecture
    ) -> tuple[Tensor, ...]:
        step = solver if guards.step_fits(built, tables.start) else reference
        base, found = step.pull_back(tables, histories, built)
        if not network:
            return tuple(found)
        correct = correction if guards.correction_fits(built, base) else reference_correction
        return *found, *correct.pull_back(network, histories, base, built.bound)

    def forecast(self, model: Model, histories: Histories) -> Tensor:
        if len(histories) and guards.tables_fit(model):
            return direct.logits(model, histories)
        return super().forecast(model, histories)

    def gradient(
        self, model: Model, vector: Tensor, histories: Histories, learners: Integers | None
    ) -> Tensor:
        if len(histories) and guards.tables_fit(model):
            own = np.arange(histories.learners) if learners is None else learners
            return direct.gradient(model, vector, histories, own)
        return super().gradient(model, vector, histories, learners)

    def learner_gradients(
        self, model: Model, histories: Histories
    ) -> Iterator[tuple[Integers, Tensor]]:
        if len(histories) and guards.tables_fit(model):
            return direct.learner_gradients(model, histories)
        return super().learner_gradients(model, histories)
