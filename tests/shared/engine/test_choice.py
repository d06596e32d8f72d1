"""`--engine reference` runs the plain definition wherever a kernel would run."""

import numpy as np
import pytest

import ebbtrace
from ebbtrace.engine.choice import engine_name
from ebbtrace.engine.cpu import counters, marks
from ebbtrace.engine.cpu.engine import Fused
from ebbtrace.engine.reference import Reference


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
    plain, fused = (ebbtrace.predict(model, cohort.log, engine=e) for e in ("reference", "fused"))
    assert not plain.equals(fused)
    np.testing.assert_allclose(plain["p"], fused["p"], atol=1e-5)
    with pytest.raises(ebbtrace.InputError, match="fused or reference"):
        ebbtrace.predict(model, cohort.log, engine="quick")


def test_a_kernel_is_not_given_a_field_that_it_does_not_know(log, model, monkeypatch):
    assert (engine_name(), engine_name("meta")) == ("fused", "reference")
    monkeypatch.setattr(Reference, "fields", Reference.fields | {"fatigue"})
    assert engine_name() == "reference"
    with pytest.raises(ebbtrace.InputError, match=r"lacks fatigue\. Use --engine reference"):
        ebbtrace.predict(model, log, engine="fused")
