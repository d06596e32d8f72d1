"""Small invented files that were once misread. They are in `cases`."""

from pathlib import Path

import pytest

import ebbtrace
from ebbtrace import InputError, check, read_log
from log_files import answers
from problems import renamed

CASES = Path(__file__).with_name("cases")


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("moodle-grades.csv", {"learners": 2, "answers": 8, "mean_correct": 0.8125, "items": 3}),
        ("canvas-student-analysis.csv", {"learners": 2, "answers": 5, "mean_correct": 0.6}),
        ("google-forms.csv", {"learners": 2, "answers": 4, "mean_correct": 0.625}),
        ("kahoot-raw-data.csv", {"learners": 2, "answers": 4, "mean_correct": 0.75}),
        ("points.csv", {"learners": 2, "answers": 3, "mean_correct": 2 / 3}),
        ("xapi-statements.json", {"learners": 2, "answers": 3, "mean_correct": 5 / 12}),
        ("overlapping-exports.csv", {"answers": 3, "duplicates": 2}),
        ("float-ids.csv", {"learners": 2, "items": 2}),
        ("semicolon-in-heading.csv", {"answers": 2}),
    ],
)
def test_counts(name, facts):
    found = check(CASES / name)
    assert {key: found[key] for key in facts} == pytest.approx(facts)
    is_timed = name.startswith(("moodle", "canvas", "google", "points", "xapi", "overlapping"))
    assert (found["span_days"] is not None) == is_timed


def test_what_the_exports_name():
    canvas = read_log(CASES / "canvas-student-analysis.csv")
    assert (canvas.classes, canvas.names["71"]) == (("7A", "7B"), "Pupil One")
    assert "502: Read this. Then give 0.2 as a fraction." in canvas.items
    assert read_log(CASES / "xapi-statements.json").concepts == ("Fractions",)
    moodle = check(CASES / "moodle-grades.csv")
    assert moodle["concepts"] == ["moodle-grades"]
    assert "file's name is the concept" in moodle["notes"][0]


def test_a_name_in_two_classes_is_asked_about():
    with pytest.raises(InputError, match=r"'Pupil One'.* one person or two"):
        read_log(CASES / "gradebook.csv")
    for learner, count in (("Class+Student", 3), ("Student", 2)):
        found = check(CASES / "gradebook.csv", columns={"learner": learner})
        assert (found["learners"], found["answers"], found["mean_correct"]) == (count, 8, 0.625)


def test_rows_that_are_one_answer_or_tie():
    assert answers(read_log(CASES / "one-answer-two-rows.csv")) == [
        ("ada", "Decimals|Fractions", "q1", 1),
        ("ada", "Fractions", "q2", 0),
    ]
    assert read_log(CASES / "tied-dates.csv").correct.tolist() == [0, 0, 1]
    assert read_log(CASES / "listed-concepts.csv").concepts == ("14", "15", "3", "92")


def test_a_mistyped_year_names_its_row():
    with pytest.raises(InputError, match=r"row 5: .*2062"):
        read_log(CASES / "mistyped-year.csv")


def test_days_are_the_logs_own(forgetful):
    model = renamed(forgetful, "Fractions")
    table = ebbtrace.mastery(model, CASES / "local-day.csv", target=0.99)
    assert table["review_on"].dropna().astype(str).tolist() == ["2026-03-04"] * 2
    assert table.attrs["at"] == "2026-03-04T09:05:00+11:00"
    with pytest.raises(InputError, match="before the log's first answer, at 2026-03-04 09:00"):
        ebbtrace.mastery(model, CASES / "local-day.csv", at="2026-03-03")
