"""A study row is practice without evidence, from the reader to the scores."""

import json

import numpy as np
import pytest

import ebbtrace
from ebbtrace.engine.encoding import encode
from ebbtrace.errors import InputError
from ebbtrace.model.step import STUDY
from ebbtrace.training.metrics import log_loss_gain, log_losses, score
from log_files import frame


@pytest.fixture(scope="module")
def table(cohort):
    """Every fifth row is study, and so is all of one learner and all of one concept."""
    log = cohort.log
    is_study = (np.arange(len(log)) % 5 == 0) | (log["learner"] == log["learner"].iloc[0])
    is_study |= log["concept"] == "concept 1"
    is_test = log["learner"].isin(log["learner"].unique()[:15])
    return log.assign(
        correct=log["correct"].astype(str).mask(is_study, "study"),
        split=np.where(is_test, "test", "train"),
    )


def test_study_rows_stay_in_the_log_but_are_not_answers():
    log = ebbtrace.read_log(frame(correct=["Study", "1", "STUDY", "0"]))
    np.testing.assert_array_equal(log.correct, [np.nan, 1, np.nan, 0])
    answered = log.answered()
    assert answered.row.tolist() == [1, 3]
    assert answered.answered() is answered
    facts = ebbtrace.check(log)
    assert (facts["answers"], facts["study"], facts["mean_correct"]) == (2, 2, 0.5)


def test_the_rows_of_one_study_are_merged():
    log = ebbtrace.read_log(
        frame(correct=["study", "study", "1"], concept=[*"aba"], item="q", order=[1, 1, 2])
    )
    assert (log.merged, log.is_answer.tolist()) == (1, [False, True])


def test_study_has_no_vote_on_percentages():
    log = frame(correct=["study", "study", "80"]).rename(columns={"correct": "Score (%)"})
    np.testing.assert_array_equal(ebbtrace.read_log(log).correct, [np.nan, np.nan, 0.8])


def test_a_log_of_only_study_is_read_but_not_fitted_or_scored(model):
    log = frame(correct=["study"] * 3)
    assert ebbtrace.check(log)["mean_correct"] is None
    assert ebbtrace.predict(model, log).empty
    for work in (ebbtrace.fit, ebbtrace.audit, ebbtrace.compare):
        with pytest.raises(InputError, match="only study rows"):
            work(log)
    with pytest.raises(InputError, match="only study rows"):
        ebbtrace.evaluate(model, log)


def test_study_raises_the_next_forecast_and_moves_no_counter(model):
    concept = model.curriculum.concepts[0]
    cold, warm = (
        ebbtrace.read_log(frame(correct=["study"] * turns + ["1"], concept=concept))
        for turns in (0, 3)
    )
    assert ebbtrace.predict(model, warm)["p"].item() > ebbtrace.predict(model, cold)["p"].item()
    before, after = (encode(log, model.curriculum, "days") for log in (cold, warm))
    assert after.correct.tolist() == [STUDY] * 3 + [1]
    np.testing.assert_array_equal(after.features[-1], before.features[-1])


@pytest.mark.parametrize("study", [np.nan, STUDY])
def test_metrics_leave_study_out(study):
    correct, chance = np.array([1, 0, 0.6, study]), np.array([0.8, 0.3, 0.5, 0.9])
    assert log_losses(correct, chance)[-1] == 0
    assert score(correct, chance) == score(correct[:3], chance[:3])
    columns = (correct, chance, chance / 2, np.arange(4))
    assert log_loss_gain(*columns) == log_loss_gain(*(column[:3] for column in columns))


def test_every_model_is_scored_on_the_same_answers(table):
    train, test = (table[table["split"] == split] for split in ("train", "test"))
    result = ebbtrace.compare(table, models="ode,bkt,best-lr")
    json.dumps(result, allow_nan=False)
    assert {row["answers"] for row in result["models"].values()} == {
        sum(test["correct"] != "study")
    }
    expected = ebbtrace.evaluate(ebbtrace.fit(train), test)
    assert expected.pop("next_lesson")["answers"] == result["next_lesson"]["answers"]
    assert {key: result["models"]["ode"][key] for key in expected} == pytest.approx(expected)
    plain = ebbtrace.compare(table[table["correct"] != "study"], models="bkt")
    assert result["models"]["bkt"]["log_loss"] == plain["models"]["bkt"]["log_loss"]


def test_an_audit_is_not_poisoned(table):
    found = ebbtrace.audit(table)
    json.dumps(found, allow_nan=False)
    assert found["controls"]["bkt_slip_and_difficulty"] is not None
