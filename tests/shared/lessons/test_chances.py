"""The numbers that `mastery` shows, under the default settings, on generated and real logs."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import ebbtrace
from ebbtrace.training.metrics import log_losses

NOW, MINUTE, DAY = 1.8e9, 60, 86_400


@cache
def generated():
    return ebbtrace.generate_cohort()


@cache
def fitted(path):
    log = ebbtrace.read_log(path or generated().log)
    return log, ebbtrace.fit(log)


@pytest.fixture(params=["generated", "lkt", "forget_se"])
def course(request):
    return fitted(None if request.param == "generated" else request.getfixturevalue(request.param))


def test_runs_of_answers_show_what_anyone_would_expect(course):
    log, model = course
    runs = {"one wrong": (0, 1, MINUTE), "ten wrong": (0, 10, MINUTE), "five": (1, 5, MINUTE)}
    runs |= {"twenty": (1, 20, MINUTE), "crammed": (1, 12, MINUTE), "spaced": (1, 12, 14 * DAY)}
    rng, rows = np.random.default_rng(0), []
    for number, (place,) in enumerate(log.concept_sets):
        items = rng.choice(log.item[log.concept_set == number], 20)
        for run, (correct, count, gap) in runs.items():
            for turn, item in enumerate(items[:count], 1):
                question = log.concepts[place], log.items[item]
                rows.append((f"{run}/{place}", *question, correct, NOW - (count - turn) * gap))
    invented = pd.DataFrame(rows, columns=["learner", "concept", "item", "correct", "time"])
    for days in (0, 1, 30):
        table = ebbtrace.mastery(model, invented, at=NOW + days * DAY).query("answers > 0")
        table["run"] = table["learner"].str.partition("/")[0]
        for figure in ("chance", "mastery"):
            shown = table.pivot_table(figure, "concept", "run")
            assert (shown["ten wrong"] < np.minimum(0.5, shown["one wrong"])).all()
            assert (shown["twenty"] >= shown["five"]).all()
            if days and model.support("forgetting").supported:
                assert (shown["spaced"] >= shown["crammed"]).all()


def test_nine_right_show_above_seven_wrong(forget_se):
    log, model = fitted(forget_se)
    table = ebbtrace.mastery(model, log).query("concept == '1'").set_index("learner")
    assert (table.loc["1901", ["chance", "mastery"]] > 0.5).all()
    assert (table.loc["1744", ["chance", "mastery"]] < 0.5).all()


@pytest.mark.parametrize("name", ["lkt", "forget_se"])
def test_chance_holds_at_the_next_lesson_as_well_as_a_regression(request, name):
    log = ebbtrace.read_log(request.getfixturevalue(name))
    found = pd.DataFrame(
        ebbtrace.compare(log, models="ode", seed=n)["next_lesson"] for n in range(3)
    )
    assert found["log_loss"].mean() <= found["regression_log_loss"].mean()
    # In one split of FORGET-SE, the 37 learners' share right is itself unsure by about 0.015.
    assert found["mean_chance"].mean() == pytest.approx(found["share_right"].mean(), abs=0.02)


def before_each_second_lesson(cohort, model):
    """What `mastery` shows a second before the lesson, beside its first answer on each concept."""
    log = cohort.log.assign(truth=cohort.lesson_chance).astype({"learner": str, "concept": str})
    is_start = log.groupby("learner")["time"].diff() > pd.Timedelta(hours=6)
    lesson = is_start.groupby(log["learner"]).cumsum()
    first = log[lesson == 1].drop_duplicates(["learner", "concept"])
    at = first.groupby("learner")["time"].min() - pd.Timedelta(seconds=1)
    shown = first.merge(ebbtrace.mastery(model, log, at=at), on=["learner", "concept"])
    return shown, log[lesson <= 1]


def test_evaluate_scores_the_very_number_that_is_shown():
    model = fitted(None)[1]
    shown, log = before_each_second_lesson(generated(), model)
    shown, found = shown.query("answers > 0"), ebbtrace.evaluate(model, log)["next_lesson"]
    assert found["answers"] == len(shown) > 100
    expected = log_losses(shown["correct"].to_numpy(), shown["chance"].to_numpy()).mean()
    assert found["log_loss"] == pytest.approx(expected, abs=1e-4)
    assert ebbtrace.evaluate(model, log.drop(columns="time"))["next_lesson"] is None


def test_the_interval_holds_the_true_chance_about_four_times_in_five():
    shown, _ = before_each_second_lesson(generated(), fitted(None)[1])
    assert 0.72 <= shown.eval("low <= truth <= high").mean() <= 0.88
