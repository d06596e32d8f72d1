"""Whether each of the CPU's kernels still computes what the model's definition says.

A kernel states the fields and sizes that it was written for, and they are compared at every use.
An edited formula shows in none of those, so before its first use the kernel is also tried against
the definition. Where either test fails, that stage alone runs as it is defined.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache

import numpy as np
import torch
from torch import Tensor

from ebbtrace.arrays import Floats
from ebbtrace.engine import marked, reference, reference_correction, written_for
from ebbtrace.engine.building import build, rounded
from ebbtrace.engine.choice import may_run, named_engine
from ebbtrace.engine.cpu import correction, counters, direct, marks, solver
from ebbtrace.engine.histories import Histories
from ebbtrace.engine.trial import invented, largest_error
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.dynamics import Tables
from ebbtrace.model.marks import evidence
from ebbtrace.model.model import Model

_Results = tuple[Iterable[Tensor], Iterable[Tensor]]
_Trial = Callable[[Model, Histories, Tensor], _Results]
"""Gives a kernel's results, in the precision of the tensor, and then the definition's."""

_CONCEPTS, _LENGTHS = 4, (1, 8, 6)
_PREREQUISITES = ("0", "1"), ("1", "2"), ("0", "3")
_TOLERANCE = {torch.float32: 3e-4, torch.float64: 1e-8}


def tables_fit(model: Model) -> bool:
    """Say whether `direct` may run. It calls the step's and the correction's kernels itself."""
    built = model.architecture
    changes = direct.changes(model) + written_for.step_changes(built)
    changes += correction.changes() if built.bound else []
    return _fits("tables", changes, _try_tables, built, model.vector.dtype)


def step_fits(built: Architecture, like: Tensor) -> bool:
    return _fits("step", written_for.step_changes(built), _try_step, built, like.dtype)


def correction_fits(built: Architecture, like: Tensor) -> bool:
    return _fits("correction", correction.changes(), _try_correction, built, like.dtype)


def counters_fit() -> bool:
    return _fits("counters", counters.changes(), _try_counters, Architecture(), torch.float32)


def marks_fit() -> bool:
    return _fits("marks", marks.changes(), _try_marks, Architecture(), torch.float64)


def _fits(
    stage: str, changes: list[str], trial: _Trial, built: Architecture, dtype: torch.dtype
) -> bool:
    if named_engine.get() == "reference":
        return False
    # A kernel checks no bounds, so it is not even tried on fields that it does not know.
    if not changes and not error_of(trial, built, dtype) <= _TOLERANCE[dtype]:
        changes = ["the present formulas"]
    return may_run(stage, changes)


@cache
def error_of(trial: _Trial, built: Architecture, dtype: torch.dtype) -> float:
    with torch.inference_mode(False), torch.enable_grad():
        model, histories = invented(_CONCEPTS, built, _LENGTHS)
        return largest_error(*trial(model, histories, torch.empty(0, dtype=dtype)))


def _try_tables(model: Model, histories: Histories, like: Tensor) -> _Results:
    curriculum = model.curriculum.model_copy(update={"prerequisites": _PREREQUISITES})
    model, plain = replace(model, curriculum=curriculum), reference.Reference()
    own, everyone = replace(model, vector=model.vector.to(like)), np.arange(histories.learners)
    found = direct.gradient(own, own.vector, histories, everyone)
    wanted = plain.gradient(model, model.vector, histories, None)
    return (
        (direct.logits(own, histories), *model.layout.unpack(found).values()),
        (plain.forecast(model, histories), *model.layout.unpack(wanted).values()),
    )


def _try_step(model: Model, histories: Histories, like: Tensor) -> _Results:
    def results(logits: Tensor, d: Tables) -> list[Tensor]:
        return [logits, *(part for name, part in d._asdict().items() if name != "weights")]

    built = build(model, model.vector, histories.activities(model.vector))
    found = solver.pull_back(rounded(*built, like)[0], histories, model.architecture)
    return results(*found), results(*reference.pull_back(built[0], histories, model.architecture))


def _try_correction(model: Model, histories: Histories, like: Tensor) -> _Results:
    built = build(model, model.vector, histories.activities(model.vector))
    network, own, bound = built[1], rounded(*built, like)[1], model.architecture.bound
    assert network
    assert own
    base = torch.linspace(-4, 4, len(histories), dtype=torch.float64)
    given, plainly = (own, histories, base.to(like), bound), (network, histories, base, bound)
    return (
        (correction.logits(*given), *correction.pull_back(*given)),
        (reference_correction.logits(*plainly), *reference_correction.pull_back(*plainly)),
    )


def _try_counters(_: Model, h: Histories, like: Tensor) -> _Results:
    # Each item is answered twice running, so that there are retries.
    item = np.repeat(h.item - 1, 2)[: len(h)]
    given = h.offsets, h.activity_concepts, h.activity, item, h.gap, h.correct
    found, wanted = counters.features(*given), reference_correction.features(*given)
    return torch.from_numpy(found).T, torch.from_numpy(wanted).T


def _try_marks(_: Model, h: Histories, like: Tensor) -> _Results:
    ease, by_concept = np.linspace(-1, 2, len(h)), np.linspace(0.5, 2, _CONCEPTS)
    answers = marked.Marked(h.offsets, h.activity_concepts, h.activity, ease, h.gap, h.correct)
    every = np.tile(np.arange(_CONCEPTS), (h.learners, 1))
    given = (
        answers,
        by_concept,
        30 * by_concept,
        marked.Stops(np.arange(h.learners), h.lengths, every),
    )

    def results(kept: Floats, pooled: Floats) -> list[Tensor]:
        # The two keep evidence and its moment in different ways, which `evidence` reads alike.
        each = torch.from_numpy(kept)
        return [evidence(each), *each[..., 4:-1].unbind(-1), torch.from_numpy(pooled)]

    return results(*marks.replay(*given)), results(*marked.replay(*given))
