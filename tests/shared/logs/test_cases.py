"""Small invented files that were once misread. They are in `cases`."""

import re
import shlex
from pathlib import Path

import pytest

import ebbtrace
from ebbtrace import InputError, check, read_log
from ebbtrace.logs.export import BY_TITLE
from log_files import answers, saved
from problems import renamed

CASES = Path(__file__).with_name("cases")


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("moodle-grades.csv", {"learners": 2, "answers": 9, "mean_correct": 6.5 / 9, "items": 3}),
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


def reading(log):
    return len(log.learners), len(log), pytest.approx(log.correct.mean(), abs=5e-4)


READINGS = {
    "blackboard-grade-centre.csv": (2, 4, 0.75),
    "brightspace-attempt-details.csv": (2, 4, 0.5),
    "canvas-comma-sections.csv": (2, 2, 0.5),
    "canvas-gradebook-manual-posting.csv": (2, 4, 0.75),
    "canvas-spanish-five-columns.csv": (2, 2, 0.5),
    "canvas-unmarked-essays.csv": (2, 2, 1),
    "forms-optional-email.csv": (3, 6, 0.5),
    "gradebook-extra-credit.csv": (2, 4, 0.75),
    "gradebook-not-totals.csv": (2, 8, 0.575),
    "gradescope-course.csv": (2, 4, 0.75),
    "gradescope-question-equals-sum.csv": (2, 8, 0.75),
    "gradescope-zero-point-question.csv": (2, 4, 1),
    "microsoft-forms.csv": (2, 4, 0.75),
    "moodle-blank-answers.csv": (2, 6, 0.5),
    "moodle-escaped-penalty.csv": (2, 4, 0.75),
    "moodle-grade-items.csv": (2, 8, 0.5),
    "moodle-names-removed.csv": (3, 6, 0.5),
    "moodle-quick-retries.csv": (2, 8, 0.5),
    "prairielearn-all-submissions.csv": (2, 3, 0.917),
    "two-untimed-weeks": (25, 100, 0.62),
    "xapi-h5p-standalone.json": (1, 2, 0.5),
    "xapi-h5p-summary-total.json": (1, 2, 0.5),
    "xapi-moodle-attempt-parent.json": (2, 6, 0.5),
    "xapi-openedx-evaluated.json": (2, 3, 0.667),
    "xapi-raw-without-max.json": (2, 2, 0.5),
    "xapi-scorm-responded.json": (2, 2, 0.5),
    "zipgrade-full.csv": (2, 6, 0.5),
}


@pytest.mark.parametrize("name", READINGS)
def test_learners_answers_and_mean_score(name):
    assert reading(read_log(CASES / name)) == READINGS[name]


@pytest.mark.parametrize(
    ("name", "key", "value"),
    [
        ("bar-in-listed-name.jsonl", "concepts", ["Cost/benefit"]),
        ("blackboard-grade-centre.csv", "concepts", ["Quiz 1", "Quiz 2"]),
        ("canvas-comma-sections.csv", "classes", 2),
        ("canvas-spanish-five-columns.csv", "classes", 1),
        ("canvas-gradebook-manual-posting.csv", "concepts", ["Lab 1", "Lab 2"]),
        ("canvas-gradebook-manual-posting.csv", "left_out", []),
        ("canvas-unmarked-essays.csv", "left_out", ["Left out 2 entries with no mark yet."]),
        ("forms-optional-email.csv", "left_out", []),
        ("gradescope-course.csv", "span_days", 7),
        ("gradescope-question-equals-sum.csv", "span_days", pytest.approx(60 / 86_400)),
        (
            "gradescope-zero-point-question.csv",
            "left_out",
            ["Left out 1 column with no points to gain: '1: Sign here'."],
        ),
        (
            "gradebook-not-totals.csv",
            "left_out",
            ["Left out 1 column with the total of other columns: 'Total /25'."],
        ),
        ("moodle-blank-answers.csv", "notes", [BY_TITLE]),
        ("xapi-h5p-standalone.json", "concepts", ["French verbs", "Ratios"]),
        ("xapi-h5p-summary-total.json", "concepts", ["Ratios"]),
        ("xapi-moodle-attempt-parent.json", "concepts", ["Ratios"]),
        ("xapi-openedx-evaluated.json", "concepts", ["Maths"]),
        ("xapi-raw-without-max.json", "skipped", 1),
        ("zipgrade-full.csv", "concepts", ["Ratios"]),
    ],
)
def test_what_check_says(name, key, value):
    assert check(CASES / name)[key] == value


@pytest.mark.parametrize(
    ("name", "right"),
    [
        ("moodle-other-language-retries.csv", (2, 6, 0.667)),
        ("moodle-colon-heading.csv", (2, 4, 0.75)),
        ("mixed-offsets", (1, 2, 0.5)),
    ],
)
def test_the_advice_in_a_message_leads_to_the_right_reading(run, name, right):
    message = run("check", CASES / name, status=2).err
    options = shlex.split(" ".join(re.findall(r'--column "[^"]*"|--timezone \w+/\w+', message)))
    found = run("check", CASES / name, *options, "--json")
    assert (found["learners"], found["answers"], round(found["mean_correct"], 3)) == right
    assert found["span_days"] is not None


def test_prairielearns_questions_may_be_the_concepts():
    log = read_log(CASES / "prairielearn-all-submissions.csv", columns={"concept": "Question"})
    assert (reading(log), log.concepts) == ((2, 3, 0.917), ("ratios",))


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("pasted-twice.csv", "row 6: the header has come again"),
        ("moodle-download.json", "Moodle's JSON download.* as CSV"),
        ("pybkt-no-response.csv", "row 4.*no response"),
        ("kahoot-totals-only.xlsx", "sheet of raw data.* is missing"),
    ],
)
def test_the_message_names_the_real_cause(name, cause):
    with pytest.raises(InputError, match=cause):
        read_log(CASES / name)


@pytest.mark.parametrize("heading", ["name", "student_name", "Full name"])
def test_a_name_beside_an_id_is_what_the_learner_is_called(tmp_path, heading):
    text = (CASES / "id-and-name.csv").read_text().replace(",name,", f",{heading},")
    assert read_log(saved(tmp_path, text)).names == {"1001": "Ann Example", "1002": "Bo Sample"}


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
