"""The gradient of each learner's own loss, which a private round clips."""

from collections.abc import Iterator

from torch import Tensor

from ebbtrace.histories import Histories
from ebbtrace.model import Model
from ebbtrace.objective import build_steadily, pieces
from ebbtrace.stacks import stacks


def learner_gradients(model: Model, histories: Histories) -> Iterator[Tensor]:
    """[learners, parameters], some at a time and in no set order. The model must have no items."""
    vector, architecture = model.vector, model.architecture
    if vector.is_cpu and architecture.preset == "default" and architecture.bound:
        from ebbtrace.engine import cpu_learners

        for piece in pieces(model, histories):
            tables, network = build_steadily(model, piece)
            assert network is not None
            yield from cpu_learners.gradients(model, tables, network, piece)
    else:
        for stack in histories.cached("stacks", vector, lambda: list(stacks(histories, model))):
            yield stack.gradients(model)
