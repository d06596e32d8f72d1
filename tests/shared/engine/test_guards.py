"""After an edit of the model's definition, no engine computes the model as it was before."""

from dataclasses import replace
from functools import cache
from unittest import mock

import numpy as np
import pytest
import torch

import ebbtrace
from ebbtrace.engine import choice
from ebbtrace.engine.choice import using_engine
from ebbtrace.engine.cpu import correction as cpu_correction
from ebbtrace.engine.cpu import direct, guards, kernel
from ebbtrace.engine.cpu.engine import Fused
from ebbtrace.engine.reference import Reference
from ebbtrace.model import counters, marks, schemes
from ebbtrace.model.architecture import Architecture
from edits import EDITS, edit
from problems import ARCHITECTURES, random_histories, random_model

BUILT = Architecture()


@pytest.fixture(autouse=True)
def forgotten_trials(monkeypatch):
    """What was found or said of one definition must not be remembered for another."""
    for module, name in (guards, "error_of"), (choice, "warn_once"), (direct, "_places"):
        monkeypatch.setattr(module, name, cache(getattr(module, name).__wrapped__))


def results(engine, model, histories):
    own = torch.cat([rows for _, rows in engine.learner_gradients(model, histories)])
    pooled = engine.gradient(model, model.vector, histories, None)
    return engine.forecast(model, histories), pooled, own


def kernels_run(work):
    with (
        mock.patch.object(direct, "solve", wraps=direct.solve) as tables,
        mock.patch.object(kernel, "sweep", wraps=kernel.sweep) as sweep,
        mock.patch.object(cpu_correction, "correct", wraps=cpu_correction.correct) as correct,
    ):
        work()
    spies = {"tables": tables, "step": sweep, "correction": correct}
    return {name for name, spy in spies.items() if spy.called}


@pytest.mark.parametrize("name", EDITS)
def test_only_the_edited_stage_falls_back_and_all_results_follow_the_edit(
    name, monkeypatch, caplog
):
    changes, still_fused = EDITS[name]
    edit(monkeypatch, *changes)
    model, histories = random_model(BUILT, 3), random_histories((6, 4, 1), 3, activities=3)
    plain = Reference()
    # Each learner's true gradient is that of a log with nobody else in it.
    alone = (plain.gradient(model, model.vector, histories, np.array([n])) for n in range(3))
    alone = torch.stack([replace(model, vector=each).with_only(()).vector for each in alone])
    wanted = plain.forecast(model, histories), plain.gradient(model, model.vector, histories, None)

    *found, own = results(Fused(), model, histories)
    torch.testing.assert_close(tuple(found), wanted, rtol=0, atol=1e-9)
    # They come in no set order.
    own, alone = (each[each.norm(dim=1).argsort()] for each in (own, alone))
    torch.testing.assert_close(own, alone, rtol=0, atol=1e-9)
    assert kernels_run(lambda: results(Fused(), model, histories)) == still_fused
    assert caplog.text.count("The kernel for the tables was not written for") == 1
    with using_engine("fused"), pytest.raises(ebbtrace.InputError, match="not written for"):
        Fused().forecast(model, histories)


@pytest.mark.parametrize(
    "change",
    [
        (counters, "balances / (counts + 2)", "balances / (counts + 3)"),
        (counters, '"tries",  #', '"trials",  #', '"tries": (', '"trials": ('),
        (marks, "renewed = score * (2 - score)", "renewed = score"),
        (marks, '    "answers",\n    "right",', '    "right",\n    "answers",'),
    ],
    ids=["a feature", "a counter", "a formula of the marks", "the order of the marks"],
)
def test_edited_counters_and_marks_run_as_defined(change, cohort, model, monkeypatch):
    module, *texts = change
    edit(monkeypatch, *((module, *pair) for pair in zip(texts[::2], texts[1::2], strict=True)))
    assert (guards.counters_fit(), guards.marks_fit()) == (module is marks, module is counters)
    log = cohort.log[:12].assign(correct=[1, 0.5, 0] * 4)
    verb, column = (ebbtrace.mastery, "chance") if module is marks else (ebbtrace.predict, "p")
    found, wanted = (verb(model, log, engine=engine)[column] for engine in (None, "reference"))
    np.testing.assert_allclose(found, wanted, atol=1e-5)


def test_a_new_scheme_runs_as_defined(monkeypatch):
    monkeypatch.setitem(schemes.SCHEMES, "new", schemes.SCHEMES["exact"])
    exact, histories = random_model(ARCHITECTURES["exact"]), random_histories([5])
    model = replace(exact, architecture=exact.architecture.model_copy(update={"scheme": "new"}))
    torch.testing.assert_close(
        results(Fused(), model, histories), results(Fused(), exact, histories)
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_every_kernel_runs_for_the_model_as_it_is(dtype, caplog):
    """Otherwise the tests that compare the engines would compare the definition with itself."""
    like = torch.empty(0, dtype=dtype)
    assert all(guards.step_fits(built, like) for built in (BUILT, *ARCHITECTURES.values()))
    assert all(guards.tables_fit(random_model(Architecture(bound=b), dtype=dtype)) for b in (0, 2))
    assert guards.correction_fits(BUILT, like)
    assert guards.counters_fit()
    assert guards.marks_fit()
    assert not caplog.records
