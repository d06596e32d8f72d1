from datetime import UTC

import numpy as np
import pandas as pd
import pytest

import ebbtrace
from ebbtrace_client.mastery.cutoff import answers_until, zone_at
from ebbtrace_client.mastery.standing import Standing
from ebbtrace_client.report.last_week import before, last_week, moment_before
from weekly_classes import weekly


def compared_with(times, at=None):
    table = pd.DataFrame({"learner": "a", "concept": "c", "correct": 1, "time": times})
    log, (moment,) = answers_until(ebbtrace.read_log(table), at)
    zone = zone_at(log, moment)
    then = moment_before(log, moment, zone)
    return then and f"{pd.Timestamp(then, unit='s', tz=zone):%d %H:%M}"


@pytest.mark.parametrize(
    ("times", "at", "wanted"),
    [
        (["02 14:00", "02 15:00", "09 09:00"], None, "02 15:00"),
        (["02 09:00", "09 15:00"], None, "02 09:00"),
        (["02 09:00", "06 09:00", "12 09:00"], None, "06 09:00"),
        (["02 09:00", "03 09:00", "04 09:00", "10 09:00"], None, "03 09:00"),
        (["01 09:00", "02 09:00", "22 09:00", "23 09:00"], None, "02 09:00"),
        (["02 09:00", "09 09:00", "16 09:00"], "2026-03-09", "02 09:00"),
        (["02 09:00", "09 09:00"], "2026-03-12T08:00", "05 23:59"),
        (["02 09:00"], "2026-03-08", None),
        (["02 09:00", "04 09:00"], None, None),
    ],
)
def test_last_week_is_chosen_in_whole_days(times, at, wanted):
    assert compared_with([f"2026-03-{time}" for time in times], at) == wanted


def test_the_days_are_the_schools_own():
    # In UTC, the first two fall on different days.
    times = [f"2026-03-{time}:00+12:00" for time in ("02T09:00", "02T15:00", "09T09:00")]
    assert compared_with(times) == "02 15:00"


def test_one_class_has_the_whole_logs_moment_and_last_weeks_own_figures(model):
    log = weekly(0, 2).log.query("learner != 'Pupil 01' or concept == 'Decimals'")
    log = log.assign(**{"class": (log["learner"] < "Pupil 10").map({True: "7A", False: "7B"})})
    standing = Standing.read(model, log, None, 0.7, {"class": "7A"}, {})
    last = last_week(standing)
    assert last.moment == pd.Timestamp("2026-03-02 09:27", tz=UTC).timestamp()
    then, now = before(standing, last), standing.practised
    known = [
        (standing.log.learners[learner], standing.concepts[concept], right)
        for learner, concept, right, answers in zip(
            now.learner, now.concept, then.right, then.answers, strict=True
        )
        if answers
    ]
    marks = log.query("concept == 'Fractions' and learner < 'Pupil 10'")
    marks = marks.groupby(["learner", "concept"], as_index=False)["correct"].sum()
    assert known == list(marks.itertuples(index=False, name=None))


def test_a_tuned_model_is_fitted_again_and_another_classs_is_not():
    log = weekly(3, weeks=3).log
    is_last = log["concept"] == log["concept"].iloc[-1]
    # The first topic returns, and goes badly.
    log.loc[is_last, ["concept", "correct"]] = log["concept"].iloc[0], 0
    other, earlier = ebbtrace.fit(weekly(4, weeks=3).log), log[~is_last]
    for now, then, error in (
        (ebbtrace.tune(other, log), ebbtrace.tune(other, earlier), 0.04),
        (other, other, 1e-9),
    ):
        found = last_week(Standing.read(now, log, None, 0.7, {}, {})).practised.chance
        wanted = ebbtrace.mastery(then, earlier).query("answers > 0")["chance"]
        np.testing.assert_allclose(found, wanted, atol=error)


@pytest.mark.parametrize("only", [None, "A"])
def test_last_weeks_figures_are_those_of_last_weeks_own_model(only):
    log = weekly(3, weeks=3).log
    log["class"] = np.where(log["learner"] < "Pupil 15", "A", "B")
    earlier = log[log["concept"] != log["concept"].iloc[-1]]
    wanted = ebbtrace.mastery(ebbtrace.fit(earlier), earlier, class_=only)["chance"]
    standing = Standing.read(ebbtrace.fit(log), log, None, 0.7, {"class": only}, {})
    np.testing.assert_allclose(last_week(standing).practised.chance, wanted, atol=1e-9)
    assert not np.allclose(standing.practised.chance[standing.practised.concept < 2], wanted)
