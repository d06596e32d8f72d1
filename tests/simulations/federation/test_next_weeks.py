import numpy as np
import pandas as pd
import pytest

import ebbtrace
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.model import Model
from ebbtrace.training.fitting import curriculum_for
from ebbtrace_simulations.federation.next_weeks import draw_classes, next_weeks


def marks(learners, answers):
    """Everyone answers the same questions in order, one a day."""
    learner, turn = np.divmod(np.arange(learners * answers), answers)
    columns = {"learner": learner, "item": turn, "concept": "c", "correct": (learner + turn) % 2}
    return pd.DataFrame(columns).assign(
        time=pd.Timestamp("2026-01-05") + pd.to_timedelta(turn, "D")
    )


def watch(table, fifths):
    """Give the items of the past that a class trains on, and the result."""
    log, pasts = ebbtrace.read_log(table), []

    def way(past):
        pasts.append(sorted(map(int, past.items)))
        return Model.untrained(curriculum_for(past), Architecture(), 0)

    return pasts, next_weeks([log], {"alone": way}, fifths)


@pytest.mark.parametrize("fifths", [1, 3])
@pytest.mark.parametrize("without", [[], ["time"]])
def test_a_class_trains_on_its_past_and_is_scored_on_the_next_fifth(fifths, without):
    pasts, found = watch(marks(4, 10).drop(columns=without), fifths)
    assert pasts == [list(range(2 * fifths))]
    assert (found["answers"], found["new_items"]) == (4 * 2, 1)


def test_a_learner_who_starts_late_shows_the_class_nothing_of_its_future():
    table = marks(4, 10).query("learner > 0 or item >= 5")
    assert watch(table, 1)[0] == [[0, 1, 2]]


def test_a_quiz_is_never_cut_in_two_and_one_quiz_forecasts_nothing():
    table = marks(4, 10)
    two_quizzes = table.assign(time=table["time"].min() + pd.to_timedelta(table["item"] // 5, "D"))
    pasts, found = watch(two_quizzes, 1)
    assert (pasts, found["answers"]) == ([[0, 1, 2, 3, 4]], 4 * 5)
    assert watch(two_quizzes, 3) == ([], None)


def test_classes_are_of_one_school_where_they_can_be_and_of_learners_that_nothing_trained_on():
    log = ebbtrace.read_log(marks(100, 2))
    is_test = (log.learner >= 10) | (log.item == 1)
    school = np.arange(100) % 2
    classes = draw_classes(log, is_test, school, most=9, seed=0)
    members = [np.flatnonzero(np.isin(log.learners, own.learners)) for own in classes]
    assert [len(set(school[own])) for own in members] == [1, 1, 2]
    assert len(set(np.concatenate(members)) - set(range(10))) == 3 * 28
    assert len(draw_classes(log, is_test, school, most=1, seed=0)) == 1
    assert draw_classes(log, log.item == 1, school, most=9, seed=0) == []


def test_a_split_column_does_not_follow_a_class_into_its_own_training(cohort):
    is_test = cohort.log["learner"].isin(cohort.log["learner"].unique()[:30])
    log = ebbtrace.read_log(cohort.log.assign(split=np.where(is_test, "test", "train")))
    (drawn,) = draw_classes(log, log.is_test, np.zeros(len(log.learners), int), most=1, seed=0)
    assert drawn.is_test is None
