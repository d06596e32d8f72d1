import numpy as np
import pandas as pd
import pytest

import ebbtrace
from ebbtrace_simulations.cohorts.partitions import folds_of, held_out


@pytest.fixture(scope="module")
def log(cohort):
    return ebbtrace.read_log(cohort.log)


def small(**columns):
    return ebbtrace.read_log(pd.DataFrame({"concept": "a", "correct": 1} | columns))


@pytest.mark.parametrize("split", ["learner", "time", "question"])
def test_about_a_fifth_is_held_out(log, split):
    assert held_out(log, 0, split).mean() == pytest.approx(0.2, abs=0.06)


@pytest.mark.parametrize("folds", [None, 3])
@pytest.mark.parametrize(("split", "unit"), [("learner", "learner"), ("question", "item")])
def test_no_learner_or_question_is_on_both_sides(log, split, unit, folds):
    found, codes = folds_of(log, 0, split, folds), getattr(log, unit)
    assert not any(set(codes[training]) & set(codes[test]) for training, test in found)
    assert folds is None or (sum(fold.is_test for fold in found) == 1).all()


@pytest.mark.parametrize("folds", [None, 3])
def test_by_time_no_training_answer_is_as_late_as_a_held_out_one(log, folds):
    found = folds_of(log, 0, "time", folds)
    assert all(log.time[training].max() < log.time[test].min() for training, test in found)
    assert sum(fold.is_test for fold in found).max() == 1


@pytest.mark.parametrize("sizes", [(20, 1, 1), (1, 20, 1), (1, 1, 20)])
def test_answers_that_share_a_time_stay_together_and_leave_no_period_empty(sizes):
    day = np.repeat([1, 2, 3], sizes)
    log = small(learner="x", item=range(22), time=[f"2026-03-0{each}" for each in day])
    assert [set(day[fold.is_test]) for fold in folds_of(log, 0, "time", 2)] == [{2}, {3}]


def test_without_times_the_end_of_each_history_is_held_out():
    is_test = held_out(small(learner=["x"] * 5 + ["y"] * 10), 0, "time")
    assert np.flatnonzero(is_test).tolist() == [4, 13, 14]


def test_an_answer_without_a_question_always_trains():
    log = small(learner="x", item=["p", "q", None])
    assert [fold.is_training[2] for fold in folds_of(log, 0, "question", 2)] == [True, True]


@pytest.mark.parametrize(
    ("columns", "split", "folds", "advice"),
    [
        ({"split": ["train", "test"]}, "time", None, "--column split="),
        ({"split": ["train", "test"]}, None, 2, "Drop --folds"),
        ({}, "question", None, "item column"),
        ({}, "item", None, "is one of"),
        ({}, None, 3, "at most --folds 2"),
        ({}, None, 1, "from 2"),
        ({"time": "2026-03-01"}, "time", None, "2 different times"),
    ],
)
def test_a_split_that_cannot_be_made_is_refused(columns, split, folds, advice):
    with pytest.raises(ebbtrace.InputError, match=advice):
        folds_of(small(learner=["x", "y"], **columns), 0, split, folds)
