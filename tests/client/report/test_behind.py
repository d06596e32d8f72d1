import numpy as np
import pandas as pd
import pytest

import ebbtrace
from ebbtrace_client.report.marks import Marks
from ebbtrace_client.report.missed import missed
from weekly_classes import compared, listed, measured, weekly

PUPIL = "Pupil 01"


def alike(weeks):
    return weekly(0, weeks, ability=0, knack=0).log


def gaps(table):
    log = ebbtrace.read_log(table)
    found = missed(Marks.of(log), list(range(len(log.learners))))
    return {
        log.learners[learner]: [log.concepts[concept] for gap in own for concept in gap.concepts]
        for learner, own in found.items()
    }


@pytest.mark.parametrize("planted", [0, 3])
@pytest.mark.parametrize("weeks", [2, 8])
def test_the_list_holds_most_who_struggle_and_few_who_do_not(weeks, planted):
    found = measured(20, weeks, planted=planted)
    assert found["strugglers listed"] > 2 / 3
    assert found["listed above average"] < 0.05


@pytest.mark.parametrize("weeks", [1, 8])
def test_where_all_are_alike_the_list_is_almost_always_empty(weeks):
    assert measured(60, weeks, ability=0, knack=0)["empty"] >= 0.9


def test_the_worst_comes_first_and_one_concept_can_be_enough():
    table = alike(8)
    easiest = table.groupby("concept")["correct"].mean().idxmax()
    table.loc[table["learner"] == PUPIL, "correct"] = (table["concept"] != easiest).astype(int)
    table.loc[table["learner"] == "Pupil 09", "correct"] = 0
    log, found = compared(table)
    assert [(log.learners[each.learner], each.concept) for each in found.behind] == [
        ("Pupil 09", None),
        (PUPIL, log.concepts.index(easiest)),
    ]


@pytest.mark.parametrize("has_items", [True, False])
def test_one_who_missed_the_easy_quizzes_is_judged_on_the_hard_one(has_items):
    table = alike(4)
    is_hard = table["concept"] == "Angles"
    table["correct"] = np.where(is_hard, table.index % 2, 1)
    table = table[is_hard | (table["learner"] != PUPIL)]
    assert listed(table if has_items else table.drop(columns="item")) == []


def test_tries_at_one_question_count_once():
    table = alike(2)
    wrong = table.query("learner == @PUPIL and correct == 0").iloc[[0] * 200]
    wrong = wrong.assign(time=wrong["time"] + pd.to_timedelta(np.arange(1, 201), unit="min"))
    assert listed(pd.concat([table, wrong])) == []


def test_long_drill_on_one_concept_gives_no_certainty():
    table = pd.DataFrame(
        {"learner": f"{pupil}", "concept": "Drill", "correct": int(n % 20 < (14 if pupil else 11))}
        for pupil in range(28)
        for n in range(1000)
    )
    assert listed(table) == []


def test_one_slip_in_a_perfect_class_lists_nobody():
    table = alike(1).drop_duplicates("learner")
    assert listed(table.assign(correct=(table["learner"] != PUPIL).astype(int))) == []


def test_four_learners_or_work_of_ones_own_cannot_be_compared():
    table = alike(1)
    assert compared(table[table["learner"] < "Pupil 05"])[1].alone == [0, 1, 2, 3]
    table.loc[table["learner"] == PUPIL, ["concept", "item", "correct"]] = "Own", None, 0
    assert compared(table)[1] == ([], [], [0])


@pytest.mark.parametrize("has_items", [True, False])
def test_a_quiz_sat_late_is_not_missed_and_a_skipped_one_on_an_old_concept_is(has_items):
    table = alike(3)
    is_second = table["concept"] == "Decimals"
    table.loc[is_second & (table["learner"] == "Pupil 02"), "time"] += pd.Timedelta(days=2)
    table = table[~is_second | (table["learner"] != PUPIL)].assign(concept="Number")
    assert gaps(table if has_items else table.drop(columns="item")) == {PUPIL: ["Number"]}


def test_homework_done_on_different_days_can_be_missed():
    table = alike(2)
    table["time"] += pd.to_timedelta(table["learner"].str[-2:].astype(int) % 5, unit="D")
    kept = table.query("learner != @PUPIL or concept != 'Decimals'")
    assert gaps(kept) == {PUPIL: ["Decimals"]}


def test_where_everybody_has_gaps_only_one_with_far_more_is_named():
    table = alike(8).drop(columns="item")
    pupil, topic = (table[name].factorize()[0] for name in ("learner", "concept"))
    table["time"] += pd.to_timedelta(pupil, unit="D")
    is_done = np.where(pupil == 0, topic == 0, (pupil + topic) % 4 > 0)
    assert list(gaps(table[is_done])) == [PUPIL]
