"""A class's first weeks under the default settings, read against its marks and its truth."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import ebbtrace
from ebbtrace.model.verdict import Support, Verdict
from ebbtrace.training.metrics import log_losses
from ebbtrace_simulations.bench.classes import bench_classes
from ebbtrace_simulations.bench.first_lesson import bench_first_lesson
from stored_samples import FORMAT_2

MINUTE = pd.Timedelta(minutes=1)


@pytest.fixture(scope="module")
def weekly():
    log = ebbtrace.generate_cohort(concepts=3, schedule="weekly").log
    log = log.astype({"learner": str, "concept": str, "item": str})
    return log, ebbtrace.fit(log)


def test_a_weekly_class_is_shown_as_it_is():
    found = bench_classes(classes=2, learners=28, weeks=6, seed=100)["later_weeks"]
    assert found["largest_gap_from_marks"] <= 0.04
    assert found["error_ratio"] <= 0.75
    assert 0.72 <= found["interval_holds"] <= 0.88
    assert found["largest_idle_move"] < 0.04
    assert found["share_of_stuck_that_are_fine"] <= 0.05 < found["share_of_weak_that_are_stuck"]
    assert found["new_quiz_log_loss"] < found["earlier_share_log_loss"]


@pytest.mark.parametrize("name", ["lkt", "forget_se"])
def test_a_first_lesson_is_read_as_well_as_by_random_effects(request, name):
    log = ebbtrace.read_log(request.getfixturevalue(name))
    assert bench_first_lesson(log, classes=4, learners=28, seed=0)["over_random_effects"] <= 0.005


def test_a_real_classs_second_week_is_forecast_no_worse_than_by_a_coin(forget_se):
    log, losses = pd.read_csv(forget_se), []
    week = (log.groupby("qid")["log_id"].transform("median") // (7 * 86_400)).rank(method="dense")
    for learners in np.array_split(log["user_id"].unique(), 6):
        own = log[log["user_id"].isin(learners) & (week <= 2)]
        found = ebbtrace.predict(ebbtrace.fit(own[week[own.index] == 1]), own)
        new = found[week[found.index] == 2]
        losses.append(log_losses(new["correct"].to_numpy(), new["p"].to_numpy()).mean())
    assert np.mean(losses) <= np.log(2)


def test_a_quiz_gives_the_same_figures_in_any_order_of_its_rows(weekly):
    log, model = weekly
    shuffled = log.sample(frac=1, random_state=0)
    one, other = ebbtrace.mastery(model, log), ebbtrace.mastery(ebbtrace.fit(shuffled), shuffled)
    columns = ["chance", "mastery", "low", "high", "stuck"]
    pd.testing.assert_frame_equal(one[columns], other[columns], atol=1e-4)


def test_models_keep_their_items_concepts_and_drop_those_of_rare_items(weekly, tmp_path):
    log, model = weekly
    links = {item: (concept,) for item, concept in zip(log["item"], log["concept"], strict=True)}
    rare = log[:1].assign(item="a rare one")
    ebbtrace.save_model(ebbtrace.tune(model, pd.concat([log, rare])), tmp_path / "tuned.ebb")
    tuned = ebbtrace.load_model(tmp_path / "tuned.ebb")
    assert tuned.curriculum.links == links | {"a rare one": tuple(rare["concept"])}
    ebbtrace.save_model(tuned.redacted(), tmp_path / "redacted.ebb")
    assert b"a rare one" not in (tmp_path / "redacted.ebb").read_bytes()
    assert ebbtrace.simulate(log, schools=3, rounds=1).model.curriculum.links == links


def test_a_model_without_links_takes_them_from_the_log_or_else_an_average_item(weekly):
    log, model = weekly
    linked = replace(model, readout=None)
    bare = replace(linked, curriculum=model.curriculum.model_copy(update={"links": {}}))
    pd.testing.assert_frame_equal(ebbtrace.mastery(bare, log), ebbtrace.mastery(linked, log))
    one = log[log["learner"] == log["learner"].iloc[0]]
    gaps = (ebbtrace.mastery(bare, one)["chance"] - ebbtrace.mastery(linked, one)["chance"]).abs()
    assert 0 < gaps.max() < 0.15


def test_tuning_another_courses_model_shows_the_classs_marks(weekly):
    log = weekly[0].assign(concept="new " + weekly[0]["concept"], item="new " + weekly[0]["item"])
    shared = replace(ebbtrace.load_model(FORMAT_2 / "models" / "private.ebb"), verdict=None)
    assert mean_gaps(ebbtrace.tune(shared, log), log).abs().max() <= 0.04


def mean_gaps(model, log):
    topics = ebbtrace.mastery(model, log).query("answers > 0").groupby("concept")
    return topics["chance"].mean() - topics["right"].sum() / topics["answers"].sum()


def quizzes_by_marks(log):
    marks = log.groupby("concept")["correct"].mean().sort_values()
    return [log[log["concept"] == name] for name in marks.index]


def test_the_order_of_a_returning_quizs_questions_does_not_move_the_class(weekly):
    quiz = quizzes_by_marks(weekly[0])[0]
    ease = quiz.groupby("item")["correct"].transform("mean")
    for order in (ease, -ease):
        turn = order.groupby(quiz["learner"]).rank(method="first")
        log = pd.concat([quiz, quiz.assign(time=quiz["time"] + (7 * 1440 + turn) * MINUTE)])
        assert mean_gaps(ebbtrace.fit(log), log).abs().max() <= 0.04


@pytest.mark.parametrize("step", [1, -1], ids=["easier", "harder"])
def test_a_topic_that_returns_leans_to_its_new_marks_and_moves_no_other(weekly, step):
    first, other, later = quizzes_by_marks(weekly[0])[::step]
    topic = first["concept"].iloc[0]
    later = later.assign(concept=topic, time=later["time"] + 60 * 1440 * MINUTE)
    log = pd.concat([first, other, later])
    gaps, change = (
        mean_gaps(ebbtrace.fit(log), log),
        later["correct"].mean() - first["correct"].mean(),
    )
    assert 0 < gaps.pop(topic) / change < 0.5
    assert gaps.abs().max() <= 0.04


def test_a_rare_items_answer_cannot_be_worked_out_from_the_common_ones(weekly):
    log, rare = weekly[0], weekly[0][:1].assign(item="a rare one")
    for score in (0, 1):
        model = ebbtrace.fit(pd.concat([log, rare.assign(correct=score)]), epochs=1).redacted()
        own = log.loc[log["concept"] == rare["concept"].item(), "item"]
        assert own.map(model.readout.items).mean() == pytest.approx(0, abs=1e-9)
        assert len({topic.trust for topic in model.readout.concepts.values()}) == 1


def test_a_listed_concept_that_nobody_had_met_is_tentative(weekly, caplog):
    log, curriculum = weekly[0], weekly[0][["concept"]].drop_duplicates()
    last = log["concept"].iloc[-1]
    model = ebbtrace.fit(log[log["concept"] != last], curriculum=curriculum, epochs=1)
    assert ebbtrace.mastery(model, log).query("concept == @last")["tentative"].all()
    assert "does not know 1 of" in caplog.text


def test_a_lucky_verdict_fades_nothing_in_a_class_that_met_each_topic_once(weekly):
    log, model = weekly
    yes = Support(supported=True, reasons=[])
    lucky = replace(model, verdict=Verdict(forgetting=yes, transfer=model.verdict.transfer))
    found, wanted = (ebbtrace.mastery(each, log, at="2026-09-01") for each in (lucky, model))
    np.testing.assert_allclose(found["mastery"], wanted["chance"])


def test_listing_next_weeks_questions_makes_their_forecasts_no_surer(weekly):
    log = weekly[0]
    past, course = log[log["concept"] != log["concept"].iloc[-1]], log[["concept", "item"]]
    listed = ebbtrace.fit(past, curriculum=course.drop_duplicates())
    unlisted = listed.with_only(set(past["item"]))
    chances = [ebbtrace.predict(model, log)["p"] for model in (listed, unlisted)]
    np.testing.assert_allclose(*chances, atol=1e-3)
    untempered = ebbtrace.predict(replace(listed, readout=None), log)["p"]
    assert np.abs(chances[0] - untempered).max() > 0.05
