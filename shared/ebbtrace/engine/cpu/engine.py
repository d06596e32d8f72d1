"""The CPU's kernels behind the engine protocol."""

from collections.abc import Iterator

from torch import Tensor

from ebbtrace.engine.cpu import correction, learners, solver
from ebbtrace.engine.histories import Histories
from ebbtrace.engine.reference import Reference
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.correction import Network
from ebbtrace.model.dynamics import Tables
from ebbtrace.model.model import Model


class Fused(Reference):
    name = "fused"
    fields = solver.FIELDS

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

    def learner_gradients(self, model: Model, histories: Histories) -> Iterator[Tensor]:
        if model.layout.blocks.keys() == learners.BLOCKS:
            return learners.gradients(model, histories)
        return super().learner_gradients(model, histories)
