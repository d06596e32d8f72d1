"""The generated class that sits one quiz a week."""

import numpy as np
import pandas as pd
import pytest

import ebbtrace


def weekly(**settings):
    return ebbtrace.generate_cohort(schedule="weekly", **settings)


def week_of(log):
    return (log["time"].dt.normalize() - log["time"].min().normalize()).dt.days / 7


def test_one_class_of_28_sits_one_quiz_a_week_on_each_topic():
    log = weekly().log
    assert list(log) == ["learner", "school", "concept", "item", "time", "correct"]
    assert log[["learner", "school", "concept", "item"]].nunique().tolist() == [28, 1, 8, 64]
    assert week_of(log).equals(log["concept"].cat.codes.astype(float))
    sittings = log.groupby(["learner", "concept"])
    assert (sittings.size() == 8).all()
    assert (sittings["item"].nunique() == 8).all()
    assert (sittings["time"].nunique() == 1).all()
    assert 2 <= 28 * 8 - sittings.ngroups <= 20
    hours = log["time"].dt.hour.groupby(log["concept"])
    assert (hours.nunique() == 1).all()
    assert hours.first().nunique() > 2


def test_classes_average_about_70_percent_with_one_hard_quiz():
    marks = np.sort(
        [weekly(seed=seed).log.groupby("concept")["correct"].mean() for seed in range(20)]
    )
    assert marks.mean() == pytest.approx(0.7, abs=0.03)
    hardest, next_hardest = marks.mean(0)[:2]
    assert hardest < 0.45 < 0.55 < next_hardest


@pytest.mark.parametrize("kind", ["realistic", "plain"])
def test_the_truth_is_the_mean_chance_over_a_quiz_that_teaches_nothing(kind):
    cohort = weekly(learners=500, kind=kind)
    chance, truth = cohort.chance.reshape(-1, 8), cohort.lesson_chance.reshape(-1, 8)
    np.testing.assert_allclose(truth, chance.mean(1, keepdims=True).repeat(8, 1))
    surprise = cohort.log["correct"] - cohort.chance
    assert surprise.groupby(pd.qcut(cohort.chance, 4)).mean().abs().max() < 0.02


def test_topics_return_when_there_are_more_quizzes_than_topics():
    log = weekly(learners=5, concepts=3, items=4, answers=26).log
    assert log["concept"].cat.codes.groupby(week_of(log)).first().tolist() == [0, 1, 2, 0, 1, 2, 0]
    assert (log.groupby(["learner", "time"]).size() == 4).all()


def test_the_smallest_class_misses_nothing():
    assert len(weekly(learners=1, concepts=100).log) == 800
    assert len(weekly(learners=100, concepts=1).log) == 800


def test_weekly_quizzes_cannot_do_without_rests():
    with pytest.raises(ebbtrace.InputError, match="rests"):
        weekly(rests=False)


@pytest.mark.parametrize(
    ("options", "sizes"),
    [
        (["--schedule", "weekly"], [28, 1, 8]),
        (["--schedule", "weekly", "--learners", 400, "--schools", 10], [400, 10, 8]),
        (["--concepts", 3], [400, 10, 3]),
    ],
)
def test_the_commands_sizes_follow_the_schedule_unless_chosen(run, options, sizes):
    run("generate", "--out", "log.csv", *options)
    assert pd.read_csv("log.csv")[["learner", "school", "concept"]].nunique().tolist() == sizes
