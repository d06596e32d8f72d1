import re
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ebbtrace
from ebbtrace.training.metrics import score
from ebbtrace_simulations.cohorts.partitions import folds_of


@pytest.fixture(scope="module")
def log(cohort):
    return ebbtrace.read_log(cohort.log)


class Formula:
    def __init__(self, formula=lambda log: np.full(len(log), 0.5)):
        self.formula, self.shown = formula, []

    def fit(self, log):
        assert not hasattr(self, "training")
        self.training = log

    def predict(self, log):
        self.shown.append(log)
        return self.formula(log)


def own(log):
    return log.groupby("learner")["correct"]


def record(log):
    return (own(log).cumsum() - log["correct"] + 1) / (own(log).cumcount() + 2)


def noisy(formula):
    rng = np.random.default_rng(0)
    return lambda log: 0.8 * formula(log) + 0.2 * rng.random(len(log))


def remembering():
    last = [0.5]

    def formula(log):
        last.append(log["correct"].mean())
        return (record(log) + last[-2]) / 2

    return formula


def test_the_ten_line_model_of_the_docs_plugs_in(cohort):
    page = (Path(__file__).parents[3] / "docs" / "comparing.md").read_text()
    names = {}
    exec(re.search(r"(?s)class RunningMean.*?\n\n\n", page)[0], names)
    found = ebbtrace.compare(cohort.log, models=["bkt", names["RunningMean"]()], folds=2)
    assert list(found["models"]) == ["bkt", "RunningMean"]
    assert found["models"]["RunningMean"]["auc"] > 0.6


@pytest.mark.parametrize("shape", [np.asarray, lambda p: p[::-1], lambda p: p.to_frame("p")])
def test_each_forecast_is_scored_against_its_own_answer(log, cohort, shape):
    found = ebbtrace.compare(log, models=Formula(lambda log: shape(record(log))), folds=2)
    correct, chance = cohort.log["correct"].to_numpy(), record(cohort.log).to_numpy()
    folds = [log.row[fold.is_test] for fold in folds_of(log, 0, None, 2)]
    expected = score(correct, chance)
    expected["auc"] = np.mean([score(correct[rows], chance[rows])["auc"] for rows in folds])
    assert {key: found["models"]["Formula"][key] for key in expected} == pytest.approx(expected)


def test_two_of_one_class_stay_apart(log):
    found = ebbtrace.compare(log, models=[Formula(), Formula(record)])["models"]
    assert found["Formula"]["auc"] == 0.5 < found["Formula 2"]["auc"]


def test_a_model_is_shown_the_log_as_it_would_be_read(cohort):
    table = cohort.log.assign(concept=cohort.log["concept"].astype(str) + "|more")
    ebbtrace.compare(table, models=(spy := Formula()))
    again, log = (
        ebbtrace.read_log(pd.concat([spy.training, spy.shown[0]])),
        ebbtrace.read_log(table),
    )
    for name in ("learners", "concepts", "items", "learner", "concept_set", "item", "time"):
        assert np.array_equal(getattr(again, name), getattr(log, name))
    assert spy.shown[0]["time"].is_monotonic_increasing


def test_by_question_no_training_answer_can_be_traced_to_its_learner(log):
    found = ebbtrace.compare(log, models=(spy := Formula()), split="question")
    is_new = ~spy.shown[0]["item"].isin(spy.training["item"])
    assert is_new.sum() == found["test"]["answers"] == len(log) - len(spy.training)
    assert not set(spy.training["learner"]) & set(spy.shown[0]["learner"])


def test_a_fold_by_time_is_shown_nothing_after_its_period(log):
    ends = []

    def note(log):
        ends.append(log["time"].max())
        return record(log)

    ebbtrace.compare(log, models=Formula(note), split="time", folds=3)
    assert len(set(ends)) == 3


PEEKERS = {
    "own": lambda log: log["correct"],
    "own, reversed": lambda log: 1 - log["correct"],
    "own, faintly": lambda log: 0.999 * record(log) + 0.001 * log["correct"],
    "own, on some rows": lambda log: record(log).mask(log["order"] % 10 == 3, log["correct"]),
    "unshifted": lambda log: own(log).cumsum() / (own(log).cumcount() + 1),
    "next": lambda log: own(log).shift(-1, fill_value=0.5),
    "last": lambda log: own(log).transform("last"),
    "learner's mean": lambda log: own(log).transform("mean"),
    "item's mean": lambda log: log.groupby("item")["correct"].transform("mean"),
}


@pytest.mark.parametrize("name", PEEKERS)
def test_a_model_that_peeks_is_caught(log, name):
    for formula in [PEEKERS[name], *[noisy(PEEKERS[name])] * (name != "own, faintly")]:
        with pytest.raises(ebbtrace.InputError, match="Formula peeks"):
            ebbtrace.compare(log, models=Formula(formula), split="time")


@pytest.mark.parametrize("split", ["learner", "time", "question"])
def test_an_honest_model_may_be_random_learn_from_everyone_or_remember(cohort, split):
    def everyone(log):
        return log["correct"].shift(fill_value=0.5).ewm(span=20).mean()

    models = [Formula(each) for each in (noisy(record), everyone, remembering())]
    partial_credit = cohort.log.assign(correct=cohort.log["correct"] * 0.7)
    assert len(ebbtrace.compare(partial_credit, models=models, split=split)["models"]) == 3


@pytest.mark.parametrize(
    ("model", "advice"),
    [
        (Formula(lambda log: None), "returned None"),
        (Formula(lambda log: [0.5]), r"shape \(1,\)"),
        (Formula(lambda log: np.zeros((len(log), 2))), "one chance"),
        (Formula(lambda log: record(log) + 1), "forecast 1.5 for row 0"),
        (Formula(lambda log: own(log).shift()), "forecast nan"),
        (Formula(lambda log: log["learner"]), "not numbers"),
        (Formula(threading.Lock()), "cannot be copied"),
        (Formula, r"Formula\(\)"),
        (record, "the methods"),
    ],
)
def test_a_model_that_cannot_be_scored_is_refused(log, model, advice):
    with pytest.raises(ebbtrace.InputError, match=advice):
        ebbtrace.compare(log, models=[model], folds=2)
