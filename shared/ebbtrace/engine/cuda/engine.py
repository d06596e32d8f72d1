"""The Triton kernel behind the engine protocol. It is checked at its first use for each size."""

from collections.abc import Callable
from functools import cache

import numpy as np
import torch
import triton
from torch import Tensor

from ebbtrace import limits
from ebbtrace.arrays import Integers, offsets_of
from ebbtrace.engine import reference
from ebbtrace.engine.cuda import solver, steps
from ebbtrace.engine.histories import NO_CONCEPT, Histories
from ebbtrace.engine.protocol import FUSED_FIELDS
from ebbtrace.errors import RunError
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.model.dynamics import Tables, build_tables
from ebbtrace.model.model import Model
from ebbtrace.model.step import STUDY
from ebbtrace.progress import stage

_TOLERANCE = {torch.float32: 1e-3, torch.float64: 1e-8}
_LENGTHS, _ACTIVITIES, _ITEMS = (1, 40, 5), 4, 3
"""The longest history spans two checkpoints."""


class Fused(reference.Reference):
    name = "fused"
    fields = FUSED_FIELDS
    bytes_per_cell = 1

    def gradient(
        self, model: Model, vector: Tensor, histories: Histories, learners: Integers | None
    ) -> Tensor:
        found = steps.gradient(self, model, vector, histories, learners)
        return super().gradient(model, vector, histories, learners) if found is None else found

    def solve(self, tables: Tables, histories: Histories, built: Architecture) -> Tensor:
        like, concepts = tables.start, tables.start.shape[1]
        # Triton compiles one form for each width, and another for sizes that 16 divides.
        width = triton.next_power_of_2(concepts)
        alike = width if concepts <= 2 or concepts % 16 == 0 else width - 1
        check(like.device, like.dtype, min(alike, limits.CONCEPTS - (concepts % 16 > 0)), built)
        return solver.logits(tables, histories, built)


@cache
@stage("Checking the GPU's kernel against the definition")
def check(device: torch.device, dtype: torch.dtype, concepts: int, built: Architecture) -> float:
    """Give the largest relative error in logits or cotangents, and refuse one that is too large."""
    tables, histories = _invented(concepts, built)
    wanted = _solved(reference.logits, tables, histories, built)
    on_device = Tables(*(table.to(device, dtype) for table in tables))
    try:
        found = _solved(solver.logits, on_device, histories, built)
    except Exception as error:
        # Triton fails in many ways: it needs a C compiler, a recent card and a matching driver.
        raise RunError(f"The GPU's kernel cannot run here ({error}). {steps.REMEDY}") from error
    errors = torch.stack(
        [(f.to(w) - w).norm() / (w.norm() + 1e-3) for f, w in zip(found, wanted, strict=True)]
    )
    if not errors.max() <= _TOLERANCE[dtype]:
        raise RunError(
            f"The GPU's kernel differs from the definition by {errors.max():.1e}. {steps.REMEDY}"
        )
    return float(errors.max())


def _solved(
    solve: Callable[[Tables, Histories, Architecture], Tensor],
    tables: Tables,
    histories: Histories,
    built: Architecture,
) -> list[Tensor]:
    with torch.enable_grad():
        logits, d = reference.by_autograd(lambda t, h: solve(t, h, built), tables, histories)
    return [logits, *(part for name, part in d._asdict().items() if name != "weights")]


def _invented(concepts: int, built: Architecture) -> tuple[Tables, Histories]:
    """Invent a problem with combinations, items, partial credit, study and all kinds of rest."""
    rng, count = np.random.default_rng(0), sum(_LENGTHS)
    sets = np.stack([rng.permutation(concepts)[:2] for _ in range(_ACTIVITIES)])
    sets[::2, 1:] = NO_CONCEPT
    histories = Histories(
        offsets=offsets_of(np.array(_LENGTHS)),
        model=np.zeros(len(_LENGTHS), np.int32),
        activity=rng.integers(_ACTIVITIES, size=count, dtype=np.int32),
        item=rng.integers(1 + _ITEMS, size=count, dtype=np.int32),
        gap=rng.choice([0, 0.01, 3.01], count),
        correct=rng.choice([0, 0.6, 1, STUDY], count),
        activity_concepts=sets,
        activity_intensity=np.linspace(0.5, 2, _ACTIVITIES),
        features=np.zeros((count, 0), np.float32),
    )
    names = [tuple(map(str, range(size))) for size in (concepts, _ITEMS)]
    model = Model.untrained(Curriculum(concepts=names[0], items=names[1]), built, seed=0)
    vector = model.vector.double() + torch.from_numpy(rng.normal(0, 0.3, model.layout.size))
    parameters, activities = model.layout.unpack(vector), histories.activities(vector)
    return build_tables(parameters, built, model.mask, activities), histories
