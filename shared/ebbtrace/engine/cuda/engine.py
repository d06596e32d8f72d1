"""The Triton kernel behind the engine protocol. It is checked at its first use for each size."""

from collections.abc import Callable
from functools import cache

import torch
import triton
from torch import Tensor

from ebbtrace import limits
from ebbtrace.arrays import Integers
from ebbtrace.engine import reference
from ebbtrace.engine.building import by_autograd
from ebbtrace.engine.choice import may_run
from ebbtrace.engine.cuda import solver, steps
from ebbtrace.engine.histories import Histories
from ebbtrace.engine.trial import invented, largest_error
from ebbtrace.engine.written_for import step_changes
from ebbtrace.errors import RunError
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.dynamics import Tables, build_tables
from ebbtrace.model.model import Model
from ebbtrace.progress import stage

_TOLERANCE = {torch.float32: 1e-3, torch.float64: 1e-8}
_LENGTHS = 1, 40, 5
"""The longest history spans two checkpoints."""


class Fused(reference.Reference):
    name = "fused"

    def bytes_per_cell(self, built: Architecture, like: Tensor) -> int:
        return 1 if _step_fits(built) else super().bytes_per_cell(built, like)

    def gradient(
        self, model: Model, vector: Tensor, histories: Histories, learners: Integers | None
    ) -> Tensor:
        # The definition's step plans on the CPU, so a graph cannot record it.
        problem = model, vector, histories, learners
        found = steps.gradient(self, *problem) if _step_fits(model.architecture) else None
        return super().gradient(*problem) if found is None else found

    def solve(self, tables: Tables, histories: Histories, built: Architecture) -> Tensor:
        if not _step_fits(built):
            return super().solve(tables, histories, built)
        like, concepts = tables.start, tables.start.shape[1]
        # Triton compiles one form for each width, and another for sizes that 16 divides.
        width = triton.next_power_of_2(concepts)
        alike = width if concepts <= 2 or concepts % 16 == 0 else width - 1
        check(like.device, like.dtype, min(alike, limits.CONCEPTS - (concepts % 16 > 0)), built)
        return solver.logits(tables, histories, built)


def _step_fits(built: Architecture) -> bool:
    return may_run("step", step_changes(built))


@cache
@stage("Checking the GPU's kernel against the definition")
def check(device: torch.device, dtype: torch.dtype, concepts: int, built: Architecture) -> float:
    """Give the largest relative error in logits or cotangents, and refuse one that is too large."""
    model, histories = invented(concepts, built, _LENGTHS)
    tables = build_tables(model.parameters, built, model.mask, histories.activities(model.vector))
    wanted = _solved(reference.logits, tables, histories, built)
    on_device = Tables(*(table.to(device, dtype) for table in tables))
    try:
        found = _solved(solver.logits, on_device, histories, built)
    except Exception as error:
        # Triton fails in many ways: it needs a C compiler, a recent card and a matching driver.
        raise RunError(f"The GPU's kernel cannot run here ({error}). {steps.REMEDY}") from error
    if not (largest := largest_error(found, wanted)) <= _TOLERANCE[dtype]:
        raise RunError(
            f"The GPU's kernel differs from the definition by {largest:.1e}. {steps.REMEDY}"
        )
    return largest


def _solved(
    solve: Callable[[Tables, Histories, Architecture], Tensor],
    tables: Tables,
    histories: Histories,
    built: Architecture,
) -> list[Tensor]:
    with torch.enable_grad():
        logits, d = by_autograd(lambda t, h: solve(t, h, built), tables, histories)
    return [logits, *(part for name, part in d._asdict().items() if name != "weights")]
