"""No load or store of the CPU's kernels lies outside its array."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from ebbtrace.engine import reference, reference_correction
from ebbtrace.engine.cpu import counters, direct, kernel, solver
from ebbtrace.engine.cpu.engine import Fused
from ebbtrace.engine.reference import Reference
from ebbtrace.model.architecture import Architecture
from problems import ARCHITECTURES, random_histories, random_model, solve

pytestmark = pytest.mark.usefixtures("checked_bounds")

LENGTHS = (1,) * 15 + (2, 65, 3)
"""More learners than a vector has lanes, and more answers than a block of the correction."""


def assert_close(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("scheme", "bound", "concepts"),
    [("semi-implicit", 2.5, 17), ("semi-implicit", 0, 1), ("exact", 2.5, 16)],
)
def test_forecasts_and_gradients(scheme, bound, concepts, monkeypatch):
    monkeypatch.setattr(direct, "_LONE_STRIDE", 16)
    model = random_model(Architecture(scheme=scheme, bound=bound), concepts)
    ends = ((model.curriculum.concepts[0], model.curriculum.concepts[-1]),) * (concepts > 1)
    model = replace(model, curriculum=model.curriculum.model_copy(update={"prerequisites": ends}))
    histories = random_histories(LENGTHS, concepts, activities=30)
    found, wanted = (
        (
            engine.forecast(model, histories),
            engine.gradient(model, model.vector, histories, None),
            torch.cat([rows for _, rows in engine.learner_gradients(model, histories)]).sum(0),
        )
        for engine in (Fused(), Reference())
    )
    assert_close(found, wanted)


@pytest.mark.parametrize("stride", [1, 4, 9])
def test_checkpoints(stride):
    model, histories = random_model(ARCHITECTURES["rk4"], 17), random_histories((9, 8, 1), 17)
    found = solve(solver.logits, model, histories, stride=stride)
    assert_close(found, solve(reference.logits, model, histories))


def test_counters():
    h = random_histories(LENGTHS)
    given = h.offsets, h.activity_concepts, h.activity, h.item - 1, h.gap, h.correct
    wanted = reference_correction.features(*given)
    np.testing.assert_allclose(counters.features(*given), wanted, atol=1e-6)


@pytest.mark.parametrize("size", ["TURN", "LANE_VALUES"])
def test_working_memory_that_is_one_value_short_is_noticed(size, monkeypatch):
    monkeypatch.setattr(kernel, size, getattr(kernel, size) - 1)
    with pytest.raises(IndexError, match="outside an array"):
        solve(solver.logits, random_model(ARCHITECTURES["exact"]), random_histories([2]))
