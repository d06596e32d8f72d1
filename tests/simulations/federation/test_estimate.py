import numpy as np
import pandas as pd
import pytest

from ebbtrace.curricula.file import CurriculumTable
from ebbtrace_simulations.cohorts.course import Course
from ebbtrace_simulations.cohorts.district import Spread, generate_district
from ebbtrace_simulations.federation.estimation import in_words

SCHOOLS = ("North", "South", "East")


def quizzes(schools, weeks=range(8)):
    return pd.DataFrame(
        {
            "school": school,
            "quiz": f"Quiz {week}",
            "concept": f"Topic {week}",
            "questions": "|".join(f"Quiz {week}: Q. {number}" for number in range(8)),
        }
        for school in schools
        for week in weeks
    )


def district(table, answers=None, **options):
    course, rng = Course.of(CurriculumTable.read(table)), np.random.default_rng(0)
    return generate_district(course, np.arange(40) % 4, answers, Spread(1, 1, 1), rng, **options)


def test_only_rows_without_a_school_become_shared_questions():
    table = pd.concat([quizzes([""], [0]), quizzes(SCHOOLS, [1, 2]), quizzes(["East"], [3])])
    made = district(table)
    met = pd.Series(made.log.school).groupby(np.take(made.log.items, made.log.item)).unique()
    assert len(made.curriculum.items) == 8
    assert set(met.index[met.map(len) > 1]) == set(made.curriculum.items)
    assert sorted(met.explode().value_counts()) in ([24, 24, 24, 32], [24, 24, 32, 32])


@pytest.mark.parametrize(
    ("answers", "each", "distinct"), [(None, 30, 30), (12, 12, 12), (60, 60, 30)]
)
def test_a_bank_is_met_once_sampled_or_repeated(answers, each, distinct):
    bank = pd.DataFrame({"concept": np.arange(30) % 3, "item": np.arange(30)})
    for own_order, openings in ((False, 1), (True, 3)):
        log = district(bank, answers, own_order=own_order).log
        by_learner = pd.Series(log.item).groupby(log.learner)
        assert (set(by_learner.size()), set(by_learner.nunique())) == ({each}, {distinct})
        assert len(set(log.concept_set[::each])) == openings


def test_a_table_of_concepts_alone_shares_no_questions():
    made = district(pd.DataFrame({"concept": ["a", "b"]}))
    assert (made.curriculum.items, len(made.log.items)) == ((), 4 * 2 * 8)


def test_shared_quizzes_gain_and_a_schools_own_gain_nothing(run):
    quizzes(SCHOOLS).to_csv("own.csv")
    quizzes([""]).to_csv("shared.csv")
    sizes = ("--schools", 3, "--learners", 360, "--districts", 1)
    printed = run("estimate", "own.csv", *sizes).out
    assert printed.count("can expect nothing from joining") == 2
    assert "0% of a school's questions are shared" in printed
    found = run("estimate", "shared.csv", *sizes, "--json")
    assert (found["for_a_class"]["expect"], found["shared_questions"]) == ("a clear gain", 1)
    assert found["for_a_school"]["auc_gain"]["mean"] < found["for_a_class"]["auc_gain"]["mean"]


def test_a_small_gain_counts_only_if_the_districts_agree():
    assert in_words(np.array([0.015, 0.02, 0.025])) == "a little"
    assert in_words(np.array([-0.02, 0.02, 0.06])) == "nothing"
    assert in_words(np.array([0.005, 0.005, 0.005])) == "nothing"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--learners 90", "needs 3 schools or more"),
        ("--learners 2 --schools 3", "counts all 3 schools' learners"),
        ("--learners 90 --schools 3 --answers 2", "Raise --answers"),
        ("--learners 90 --schools 3 --epsilon 0", "This budget does not work"),
    ],
)
def test_an_impossible_district_is_refused(run, options, message):
    quizzes([""]).to_csv("curriculum.csv")
    assert message in run("estimate", "curriculum.csv", *options.split(), status=2).err
