import json
from pathlib import Path

import numpy as np
import pytest

import ebbtrace
from ebbtrace_simulations.federation.experiment import Experiment
from ebbtrace_simulations.federation.settings import Settings, gather
from ebbtrace_simulations.federation.trial import Trial


@pytest.fixture(scope="module")
def log():
    return ebbtrace.generate_cohort(18, 2, 12, schools=1).log.drop(columns=["time", "school"])


@pytest.mark.parametrize("split", ["learner", "time", "question"])
def test_the_folds_and_the_pooled_model_are_those_of_compare(log, split):
    settings = Settings(split=split, folds=2, seed=1)
    ours = Experiment(gather(log, settings, None, {})[0], settings).score_central()["central"]
    theirs = ebbtrace.compare(log, models="ode", split=split, folds=2, seed=1)["models"]["ode"]
    counts, losses = ([fold[name] for fold in ours["by_fold"]] for name in ("answers", "log_loss"))
    assert counts == [fold["answers"] for fold in theirs["by_fold"]]
    for figure in ("answers", "auc", "log_loss"):
        assert ours[figure] == pytest.approx(theirs[figure])
    assert ours["log_loss"] == pytest.approx(np.average(losses, weights=counts))


def test_no_fold_by_time_trains_on_a_later_period(log):
    settings = Settings(split="time", folds=2)
    run = Experiment(gather(log, settings, None, {})[0], settings)
    assert [len(fold.pooled) for fold in run.folds] == [18 * 4, 18 * 8]


def test_the_models_are_the_last_folds(run, log, monkeypatch):
    monkeypatch.setattr(Trial, "forecast_own", lambda trial, _, model, __: trial.forecast(model))
    log.to_csv("small.csv", index=False)
    options = "--schools", 3, "--rounds", 2, "--split", "time", "--folds", 2, "--out", "folded"
    assert "in 2 folds" in run("simulate", "small.csv", *options).out
    found = json.loads(Path("folded/results.json").read_text())
    assert found["by_round"][-1]["log_loss"] == found["federated"]["log_loss"]
    is_last = log.groupby("learner").cumcount() >= 8
    again = ebbtrace.evaluate(
        "folded/private.ebb", log.assign(split=np.where(is_last, "test", "train"))
    )
    assert again["log_loss"] == pytest.approx(found["private"]["by_fold"][-1]["log_loss"])
