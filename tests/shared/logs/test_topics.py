"""Tables that give quizzes and questions their concepts."""

import pandas as pd
import pytest

import school_exports as made
from ebbtrace import read_log
from ebbtrace.logs.reader import read_for_run
from ebbtrace.logs.topics import Topics, own_topic
from ebbtrace.model.curriculum import Curriculum, Placement
from log_files import answers, saved

ATTEMPTS = list(made.attempts(["Pupil One"]))


@pytest.mark.parametrize(
    ("quiz", "topic"),
    [
        ("MATH7-Fractions-grades", "Fractions"),
        ("MATH-7A-Long division-grades (2)", "Long division"),
        ("Year 7 Maths-Quiz 3 - Two-step equations-grades", "Quiz 3 - Two-step equations"),
        ("Maths - Y7-Q1-grades", "Q1"),
        ("Fractions-grades", "Fractions"),
        ("Ratios Quiz Student Analysis Report", "Ratios"),
        ("Two-step equations (2)", "Two-step equations (2)"),
    ],
)
def test_a_quiz_goes_by_its_own_name(quiz, topic):
    assert own_topic(quiz) == topic


@pytest.mark.parametrize(
    ("rows", "concepts"),
    [
        ([], ["Ratios"] * 3),
        ([("M7-Ratios-grades", "", "a")], ["a"] * 3),
        ([("ratios", "", "a"), ("M7-Ratios-grades.csv", "", "b")], ["b"] * 3),
        ([("", "M7-Ratios-grades", "a")], ["a"] * 3),
        (
            [("Ratios", "", "a"), ("Ratios", "Q. 2", "b|c"), ("Sums", "Q. 3", "d")],
            ["a", "b|c", "a"],
        ),
        ([("Ratios", "", "a"), ("", "Q. 1|Q. 2", "b"), ("Ratios", "Q. 2", "c")], ["b", "c", "a"]),
        ([("Ratios", "", ""), ("Ratios", "Q. 1", "(Skip)")], ["Ratios"] * 2),
    ],
)
def test_the_most_particular_row_wins(tmp_path, rows, concepts):
    quiz = saved(tmp_path, made.exported("moodle", ATTEMPTS), "M7-Ratios-grades.csv")
    log = read_log(quiz, concepts=pd.DataFrame(rows, columns=["quiz", "question", "topic"]))
    assert [each[1] for each in answers(log)] == concepts
    assert log.quizzes == ("M7-Ratios-grades",)


def test_only_a_private_run_skips_what_is_not_listed(tmp_path):
    quiz = saved(tmp_path, made.exported("moodle", ATTEMPTS), "Ratios.csv")
    table = pd.DataFrame({"item": ["Q. 1"], "concept": ["a"]})
    found = [len(read_for_run(quiz, ("a",), private, concepts=table)) for private in (False, True)]
    assert found == [3, 1]


def test_a_folders_table_of_topics_and_class_list_are_no_logs(tmp_path):
    saved(tmp_path, made.exported("moodle", ATTEMPTS), "Ratios.csv")
    saved(tmp_path, "quiz,question,topic\nRatios,,a", "topics.csv")
    people = saved(tmp_path, "First name,Last name,Email address,Groups\nA,B,c@d.e,7A", "7.csv")
    log = read_log(tmp_path)
    assert (len(log), log.class_lists, log.unread_files) == (3, (str(people),), {})


DISTRICT = Curriculum(
    concepts=("Angles", "Ratios", "Sums"),
    items=("Bank: Q. 1", "Q. 2"),
    links={"Bank: Q. 1": ("Sums",), "Q. 2": ("Angles",)},
    placements=(
        Placement(school="North", quiz="Quiz 8", concepts=("Angles",)),
        Placement(school="South", quiz="Quiz 8", concepts=("Ratios",)),
        Placement(school="South", quiz="Wk2", concepts=("Sums",)),
        Placement(quiz="Survey", concepts=()),
        Placement(quiz="Other", items=("Q. 2",), concepts=("Angles",)),
    ),
)


@pytest.mark.parametrize(
    ("school", "own"),
    [("North", [{"Angles"}, None]), ("south", [{"Ratios"}, {"Sums"}]), (None, [None, {"Sums"}])],
)
def test_a_curriculum_gives_a_school_its_own_topics_and_everyones(school, own):
    asked = [(quiz, f"{quiz}: Q. 1", "Q. 1") for quiz in ("Quiz 8", "Wk2", "Bank", "Survey")]
    found = Topics.of(DISTRICT, school).given([*asked, ("New", "New: Q. 2", "Q. 2")])
    assert found == [*own, {"Sums"}, set(), None]
