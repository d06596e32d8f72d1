"""`--engine reference` runs the plain definition wherever a kernel would run."""

from unittest import mock

import numpy as np
import pytest

import ebbtrace
from ebbtrace.engine.choice import engine_name
from ebbtrace.engine.cpu import counters, direct, marks
from ebbtrace.engine.cpu.engine import Fused


@pytest.fixture
def log(cohort):
    return cohort.log.groupby("learner", observed=True).head(4)[:48]


@pytest.mark.parametrize(
    "command",
    [
        "fit log.csv --out new.ebb --epochs 2",
        "predict model.ebb log.csv --out p.csv",
        "evaluate model.ebb log.csv",
        "tune model.ebb log.csv --out new.ebb",
        "mastery model.ebb log.csv --out mastery.csv",
        "report model.ebb log.csv --out page.html",
        "compare log.csv --models ode",
        "bench cohort --learners 5 --answers 3 --rounds 1",
    ],
)
def test_no_kernel_runs_under_the_reference_engine(run, log, model, monkeypatch, command):
    log.to_csv("log.csv", index=False)
    ebbtrace.save_model(model, "model.ebb")
    monkeypatch.delattr(counters, "features")
    monkeypatch.delattr(marks, "replay")
    monkeypatch.setattr(Fused, "__init__", None)
    run(*command.split(), "--engine", "reference")
    with pytest.raises((AttributeError, TypeError)):
        run(*command.split(), *["--force"] * ("--out" in command))


def test_both_engines_give_the_same_forecasts(cohort, model):
    def predict(engine):
        with mock.patch.object(direct, "solve", wraps=direct.solve) as kernel:
            return ebbtrace.predict(model, cohort.log, engine=engine)["p"], kernel.called

    predict(None)  # The kernel's trial calls it too, but only once.
    forecasts, calls = zip(*map(predict, ("reference", "fused", None)), strict=True)
    assert calls == (False, True, True)
    np.testing.assert_allclose(*forecasts[:2], atol=1e-5)
    with pytest.raises(ebbtrace.InputError, match="fused or reference"):
        predict("quick")


def test_the_default_is_fused_wherever_there_is_a_kernel():
    assert (engine_name(), engine_name("meta")) == ("fused", "reference")
