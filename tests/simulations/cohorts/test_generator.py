"""The generator's kinds, schedules and true chances."""

import numpy as np
import pandas as pd
import pytest

from ebbtrace.errors import InputError
from ebbtrace_simulations.cohorts import generator
from ebbtrace_simulations.cohorts.generator import follow, generate_cohort
from ebbtrace_simulations.cohorts.schedules import Schedule


def chances(gaps, learners=400, **nature):
    """Return the true chances of learners who practise one item after the given days of rest."""
    gap = np.tile(np.array(gaps, dtype=float), (learners, 1))
    schedule, school = Schedule(np.zeros(gap.shape, dtype=int), gap), np.zeros(learners, dtype=int)
    rng = np.random.default_rng(0)
    cohort = follow(schedule, school, 1, rng, "realistic", items=1, noise=0, **nature)
    return cohort.chance.reshape(gap.shape)


def opens_a_lesson(log):
    return ~(log.groupby("learner", observed=True)["time"].diff() <= pd.Timedelta(hours=6))


def test_the_plain_kind_keeps_its_numbers():
    cohort = generate_cohort(20, 3, 30, kind="plain")
    assert cohort.log["correct"].sum() == 433
    assert cohort.chance.mean() == pytest.approx(0.6935479858043491, abs=1e-12)
    np.testing.assert_array_equal(np.sort(cohort.forgetting), np.geomspace(0.01, 0.12, 3))


def test_about_two_answers_in_three_are_right():
    assert 0.6 < np.mean([generate_cohort(seed=s).log["correct"].mean() for s in range(5)]) < 0.7


def test_spacing_beats_cramming():
    crammed, spaced = chances([0] * 10 + [7]), chances([0] + [3] * 9 + [7])
    assert spaced[:, -1].mean() > crammed[:, -1].mean() + 0.05


def test_one_pair_in_eight_is_stuck():
    odds = 1 / (1 / chances([0] * 20, learners=4000) - 1)
    assert np.mean(odds[:, -1] < 2 * odds[:, 0]) == pytest.approx(1 / 8, abs=0.02)


def test_nothing_fades_without_forgetting():
    rested, unrested = (chances([0, 0, 0, days], forgetting=0) for days in (100, 0))
    np.testing.assert_array_equal(rested, unrested)
    assert not generate_cohort(5, forgetting=0).forgetting.any()


def test_forgetting_leaves_as_much_after_a_week_as_the_two_stores():
    cohort = generate_cohort(5, lasting_share=0.4, lasting_rates=(0.01, 0.01), forgetting=0.5)
    kept = 0.4 * np.exp(-7 * 0.005) + 0.6 * np.exp(-7 * 0.5)
    np.testing.assert_allclose(np.exp(-7 * cohort.forgetting), kept)


@pytest.mark.parametrize("item_memory", [0, 2])
def test_lesson_chance_is_the_chance_as_the_lesson_opens(item_memory):
    cohort = generate_cohort(30, items=1, item_memory=item_memory)
    opens = opens_a_lesson(cohort.log)
    np.testing.assert_allclose(cohort.lesson_chance[opens], cohort.chance[opens])
    lessons = pd.Series(cohort.lesson_chance).groupby([opens.cumsum(), cohort.log["concept"]])
    assert lessons.nunique().max() == 1


def test_bands_of_difficulty_stand_for_all_the_items(monkeypatch):
    banded = generate_cohort(30, items=101)
    monkeypatch.setattr(generator, "_BANDS", 101)
    exact = generate_cohort(30, items=101)
    np.testing.assert_allclose(banded.lesson_chance, exact.lesson_chance, atol=0.002)


def test_a_year_has_hundreds_of_short_lessons_on_school_days():
    log = generate_cohort(5, 40, 2000, schedule="year", items=100).log
    assert 230 < opens_a_lesson(log).sum() / 5 < 270
    assert log["item"].nunique() > 3000
    assert log["time"].dt.day_of_week.max() == 4
    rests = log.groupby("learner", observed=True)["time"].diff().dropna()
    assert rests.min() > pd.Timedelta(0)
    assert (rests > pd.Timedelta(days=14)).sum() == 5
    behind = np.tile(np.arange(2000) // 50, 5) - log["concept"].cat.codes
    assert behind.min() == 0
    assert 0.2 < (behind > 0).mean() < 0.3


def test_the_command_takes_a_kind(run):
    found = run("generate", "--out", "log.csv", "--kind", "plain", "--learners", 5, "--json")
    assert found["forgetting"] == generate_cohort(5, kind="plain").forgetting.tolist()


def test_an_unknown_kind_is_refused():
    with pytest.raises(InputError, match="realistic or plain"):
        generate_cohort(kind="real")
