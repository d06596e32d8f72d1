"""What a school is told of the chance that the shared model would show on devices."""

from dataclasses import replace

import pytest

import ebbtrace
from ebbtrace.model.model import Privacy
from ebbtrace.model.readout import Calibration
from ebbtrace_client.school import outcome

RECOMMENDED = "the one to put on devices"


@pytest.fixture
def told(model, monkeypatch):
    """Compare on a new cohort's learners. No test here is about the models trained at school."""
    for name in ("fit_log", "tune_log"):
        monkeypatch.setattr(outcome, name, lambda *_, **__: model)
    table = ebbtrace.generate_cohort(learners=300, concepts=4, answers=30, schools=3, seed=1).log
    shared = replace(model, privacy=Privacy(kind="private", epsilon=4, delta=1e-6))

    def compare(without=(), **changes):
        log = ebbtrace.read_log(table.drop(columns=list(without)))
        return outcome.compare(shared, log, log.learner % 2 == 0, replace(shared, **changes))

    return compare


def test_a_model_whose_chance_holds_is_recommended_with_its_figures(told):
    found = told()
    scores, said = found["shared_next_lesson"], found["before_exporting"]
    assert RECOMMENDED in said
    assert f"show {scores['mean_chance']:.0%} where {scores['share_right']:.0%} were" in said


@pytest.mark.parametrize(("offset", "fault"), [(1.5, "too high"), (-1.5, "too low")])
def test_one_that_forecasts_as_well_but_shows_the_wrong_chance_is_not(told, offset, fault):
    said = told(readout=None, calibration=Calibration(offset=offset))["before_exporting"]
    assert fault in said
    assert RECOMMENDED not in said


def test_nor_is_one_that_is_right_only_on_average(told, monkeypatch):
    lessons_of = outcome.lessons_of

    def reversed_chances(*given):
        found = lessons_of(*given)
        return found._replace(chance=found.chance[::-1])

    monkeypatch.setattr(outcome, "lessons_of", reversed_chances)
    said = told()["before_exporting"]
    assert "worse than a regression" in said
    assert RECOMMENDED not in said


def test_a_log_without_lessons_leaves_the_chance_untested_and_says_so(told):
    found = told(without=["time"])
    assert found["shared_next_lesson"] is None
    assert "untested" in found["before_exporting"]
