"""The benchmarks of what one class is shown."""

import numpy as np
import pandas as pd
import pytest

import ebbtrace
from ebbtrace_simulations.bench.classes import judge_chances
from ebbtrace_simulations.bench.first_lesson import bench_first_lesson, in_first_lesson


def test_bench_classes_reports_the_first_week_apart(run):
    result = run("bench", "classes", "--classes", 1, "--weeks", 3, "--json")
    first, later, weeks = result["first_week"], result["later_weeks"], result["by_week"]
    assert first["largest_idle_move"] is first["new_quiz_log_loss"] is None
    assert None not in (later["largest_idle_move"], later["new_quiz_log_loss"])
    assert later["pairs"] == weeks[1]["pairs"] + weeks[2]["pairs"] > 4 * 28
    assert later["random_effects_error_ratio"] < 0.9
    assert later["worst_quiz_log_loss"] == pytest.approx(
        max(week["new_quiz_log_loss"] for week in weeks[1:])
    )
    printed = run("bench", "classes", "--classes", 1, "--weeks", 2)
    assert "Later weeks" in printed.out
    assert "does not know" not in printed.err


def test_the_figures_of_a_worked_example():
    pairs = pd.DataFrame(
        [
            ("old", 0.2, 0.0, 0.3, 0.1, 0.5, True, 0.4),
            ("old", 0.7, 0.9, 0.8, 0.75, 0.9, True, 0.9),
            ("new", 0.25, 0.45, 0.35, 0.2, 0.5, False, np.nan),
            ("new", 0.9, 0.7, 0.8, 0.6, 0.95, False, np.nan),
        ],
        columns=["concept", "truth", "correct", "chance", "low", "high", "stuck", "last_week"],
    )
    found = judge_chances(pairs.assign(seed=0, week=2, random_effects=pairs["truth"] + 0.05))
    assert found == pytest.approx(
        {
            "largest_gap_from_marks": 0.1,
            "mean_gap_from_marks": 0.05,
            "error_ratio": 0.5,
            "worst_class_error_ratio": 0.5,
            "random_effects_error_ratio": 0.25,
            "interval_holds": 0.75,
            "largest_idle_move": 0.1,
            "pairs": 4,
            "stuck_pairs": 2,
            "share_of_stuck_that_are_fine": 0.5,
            "weak_pairs": 2,
            "share_of_weak_that_are_stuck": 0.5,
        }
    )


def test_a_first_lesson_ends_at_a_rest_of_over_six_hours():
    hours = pd.Timestamp("2026-01-12") + pd.to_timedelta([0, 5, 10, 17, 18, 19, 40], unit="h")
    log = pd.DataFrame(
        {
            "learner": ["Ann"] * 6 + ["Bob"],
            "concept": ["a", "b", "a", "a", "c", "b|c", "a"],
            "time": hours,
            "correct": 1,
        }
    )
    assert in_first_lesson(ebbtrace.read_log(log)).tolist() == [1, 1, 1, 0, 1, 0, 1]


def test_without_times_a_first_lesson_is_eight_answers():
    log = pd.DataFrame({"learner": "Ann", "concept": ["a"] * 9 + ["b", "a|b"], "correct": 1})
    assert in_first_lesson(ebbtrace.read_log(log)).tolist() == [1] * 8 + [0, 1, 0]


@pytest.mark.parametrize("dropped", [[], ["time", "item"]])
def test_bench_first_lesson_scores_three_answers_in_ten(run, dropped):
    log = ebbtrace.generate_cohort(40, 4, schedule="weekly").log
    log.drop(columns=dropped).to_csv("log.csv", index=False)
    result = run("bench", "first-lesson", "log.csv", "--classes", 2, "--json")
    assert result["scored_a_class"] == pytest.approx(0.3 * result["answers_a_class"], abs=2)
    losses = result["log_loss"]
    assert 0.4 < losses["random_effects"] < np.log(2)
    assert 0.4 < losses["smoothed_marks"] < np.log(2)
    excess = losses["chance"] - losses["random_effects"]
    assert result["over_random_effects"] == pytest.approx(excess)


def test_no_contender_sees_the_hidden_answers():
    log = ebbtrace.generate_cohort(concepts=3, schedule="weekly").log
    log["correct"] = np.random.default_rng(0).integers(2, size=len(log))
    losses = bench_first_lesson(ebbtrace.read_log(log), 2, 28, seed=0)["log_loss"]
    assert min(losses.values()) > np.log(2) - 0.01


def test_a_log_smaller_than_a_class_is_refused(cohort):
    with pytest.raises(ebbtrace.InputError, match="too few for a class of 61"):
        bench_first_lesson(ebbtrace.read_log(cohort.log), 1, 61, seed=0)
