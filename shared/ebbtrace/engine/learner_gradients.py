"""The gradient of each learner's own loss, which a private round clips."""

from collections.abc import Iterator

from torch import Tensor

from ebbtrace.engine.building import build_steadily, pieces
from ebbtrace.engine.histories import Histories
from ebbtrace.engine.stacks import stacks
from ebbtrace.model.model import Model


def learner_gradients(model: Model, histories: Histories) -> Iterator[Tensor]:
    """[learners, parameters], some at a time and in no set order. The model must have no items."""
    vector, architecture = model.vector, model.architecture
    if vector.is_cpu and architecture.preset == "default" and architecture.bound:
        from ebbtrace.engine.cpu import learners as cpu_learners

        for piece in pieces(model, histories):
            tables, network = build_steadily(model, piece)
            assert network is not None
            yield from cpu_learners.gradients(model, tables, network, piece)
    else:
        for stack in histories.cached("stacks", vector, lambda: list(stacks(histories, model))):
            yield stack.gradients(model)
