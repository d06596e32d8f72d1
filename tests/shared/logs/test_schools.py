"""One id in two schools."""

import pytest

from ebbtrace.errors import InputError
from ebbtrace.logs.reader import read_log
from log_files import frame


@pytest.mark.parametrize("timing", [{}, {"time": [1, 3, 5, 2, 4]}])
def test_ids_that_restart_in_each_school_ask_for_the_school_as_well(timing):
    table = frame(learner=[1, 2, 3, 1, 2], school=list("nnnss"), **timing)
    with pytest.raises(InputError, match=r"'1' is in both 'n' and 's'.*learner=school\+learner"):
        read_log(table)
    log = read_log(table, columns={"learner": "school+learner"})
    assert (log.learners, log.schools) == (("n/1", "n/2", "n/3", "s/1", "s/2"), ("n", "s"))
    assert read_log(table, columns={"school": ""}).learners == ("1", "2", "3")


def test_namesakes_who_answer_by_turns_are_not_one_learner():
    with pytest.raises(InputError, match=r"'ann' is in both.*by turns"):
        read_log(frame(school=list("nnnsss"), time=[1, 3, 5, 2, 4, 6]))


def test_a_learner_may_move_and_come_back_or_lack_a_school():
    table = frame(learner=list("aaabbbbbcc"), school=[*"nsn", "n", "", "n", "", "n", "s", ""])
    assert read_log(table).learners == ("a", "b", "c")
