"""A log's own split column, in the verbs that train and score."""

import numpy as np
import pandas as pd
import pytest
import torch

import ebbtrace
from ebbtrace.training.metrics import score


@pytest.fixture(scope="module")
def log(cohort):
    """Half of the learners are tested, on the later part of their answers."""
    log = cohort.log.reset_index(drop=True)
    by_learner = log.groupby("learner", observed=True)
    is_test = (by_learner.ngroup() % 2 == 0) & (by_learner.cumcount() >= 15)
    return log.assign(split=np.where(is_test, "test", "train"))


@pytest.mark.parametrize("verb", ["fit", "tune"])
def test_training_never_sees_a_test_row(log, model, verb, caplog):
    def trained(log):
        return ebbtrace.fit(log, epochs=2) if verb == "fit" else ebbtrace.tune(model, log)

    found = trained(log)
    assert "not on the 450 marked `test`" in caplog.text
    expected = trained(log[log["split"] == "train"].drop(columns="split"))
    assert torch.equal(found.vector, expected.vector)
    assert found.readout == expected.readout


def test_evaluate_scores_the_test_rows_after_their_history(log, model, caplog):
    scores, is_test = ebbtrace.evaluate(model, log), log["split"] == "test"
    assert "Scoring the 450 rows marked `test`" in caplog.text
    forecasts = ebbtrace.predict(model, log)[is_test]
    expected = score(forecasts["correct"].to_numpy(), forecasts["p"].to_numpy())
    assert {name: scores[name] for name in expected} == pytest.approx(expected)
    assert scores["log_loss"] != ebbtrace.evaluate(model, log[is_test])["log_loss"]
    whole = ebbtrace.evaluate(model, log, columns={"split": ""})
    assert whole["answers"] == len(log)
    assert scores["next_lesson"]["answers"] < whole["next_lesson"]["answers"]


def test_a_log_of_one_kind_of_row_is_taken_whole(log, model, caplog):
    assert ebbtrace.evaluate(model, log.assign(split="train"))["answers"] == len(log)
    assert "may flatter" in caplog.text
    ebbtrace.fit(log.assign(split="test"), epochs=1)
    assert "all marked `test`" in caplog.text


def test_a_research_log_is_still_recognised_with_a_split(forget_se):
    table = pd.read_csv(forget_se)
    marked = table.assign(split=np.where(table["user_id"] % 5, "train", "test"))
    assert ebbtrace.read_log(marked).concepts == ebbtrace.read_log(table).concepts
