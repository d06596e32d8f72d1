"""The sequence of a learner's answers, and rows that repeat one answer."""

import numpy as np
import pandas as pd
import pytest

from ebbtrace.errors import InputError
from ebbtrace.logs.reader import read_log
from log_files import answers, frame


def rows(**columns):
    return read_log(frame(**columns)).row.tolist()


def test_time_comes_before_order_which_breaks_its_ties():
    year = 365 * 86_400
    assert rows(time=[year, 5, 5, 1, 5], order=[1, 4, 3, 5, 2]) == [3, 4, 2, 1, 0]
    assert rows(time=5, order=["x", "b", 2**59 + 1, 2**59]) == [3, 2, 0, 1]


def test_order_is_numeric():
    assert rows(order=["10", "9", "1.5"]) == [2, 1, 0]
    assert rows(order=[2**59 + 1, 2**59]) == [1, 0]


def test_without_time_or_order_the_file_decides():
    assert rows(learner=["b", "a", "b", "a"]) == [1, 3, 0, 2]


def test_a_row_without_an_order_is_skipped_only_where_order_decides():
    assert read_log(frame(order=[1, None])).skipped == {"no order": 1}
    assert rows(order=[1, None, None], time=5, item=list("abc")) == [0, 1, 2]


@pytest.mark.parametrize("role", ["time", "order"])
def test_shuffled_rows_give_the_same_log(role):
    random = np.random.default_rng(0)
    names = {name: random.integers(0, 9, 200) for name in ("learner", "concept", "item")}
    table = frame(**names, correct=random.random(200), **{role: 10**9 + np.arange(200)})
    log, shuffled = read_log(table), read_log(table.sample(frac=1, random_state=0))
    assert answers(shuffled) == answers(log)
    assert shuffled.concept_sets == log.concept_sets


# As in ASSISTments, which is sorted by skill and has some rows twice.
PER_SKILL = frame(
    order=[2, 3, 1, 2, 2],
    item=["q2", "q3", "q1", "q2", "q2"],
    concept=list("aabbb"),
    correct=[0, 1, 1, 0, 0],
)


def test_rows_for_each_skill_of_one_answer_are_merged():
    log = read_log(PER_SKILL)
    assert answers(log) == [("ann", "b", "q1", 1), ("ann", "a|b", "q2", 0), ("ann", "a", "q3", 1)]
    assert (log.merged, log.row.tolist()) == (2, [2, 0, 1])


def test_they_are_merged_under_a_concepts_table_too():
    table = pd.DataFrame({"item": ["q1", "q2", "q3"], "concept": "z"})
    assert read_log(PER_SKILL, concepts=table).row.tolist() == [2, 0, 1]


def test_they_are_merged_without_items_where_the_order_is_an_id():
    log = read_log(frame(order=[1, 1, 2], concept=list("aba"), correct=[1, 1, 0]))
    assert answers(log) == [("ann", "a|b", None, 1), ("ann", "a", None, 0)]


@pytest.mark.parametrize("role", ["learner", "item", "correct", "time"])
def test_rows_that_differ_are_not_merged(role):
    log = read_log(frame(**{"order": 1, "item": "q", "concept": ["a", "b"], role: [0, 1]}))
    assert (len(log), log.merged) == (2, 0)


def test_a_coarse_order_loses_no_answers():
    week = [1, 1, 1, 2, 2]
    assert rows(order=week, concept=list("ababa"), correct=[1, 1, 0, 1, 1]) == [0, 1, 2, 3, 4]
    assert rows(order=week, item=["q1", "q1", "q2", "q3", "q3"]) == [0, 1, 2, 3, 4]


def test_an_order_that_restarts_is_refused_unless_times_decide():
    table = frame(order=[1, 2, 3, 1, 2, 3], item=list("abcabd"))
    with pytest.raises(InputError, match=r"row 3.*count again.*--column order="):
        read_log(table)
    assert read_log(table, columns={"order": ""}).row.tolist() == list(range(6))
    assert read_log(table.assign(time=range(6))).row.tolist() == list(range(6))
