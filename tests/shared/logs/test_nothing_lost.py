"""A row, column or file is left out only on proof, and then every command says so."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import school_exports as made
from ebbtrace import InputError, check, read_log, save_model
from ebbtrace.logs.reader import read_for_run
from log_files import answers, frame, saved, workbook

CASES = Path(__file__).with_name("cases")
MOODLE = (
    "Last name,First name,Email address,Status,Started,Completed,Duration,Grade/2.00,"
    "Q. 1 /1.00,Q. 2 /1.00,Q. 3 /0.00\n"
)
CANVAS = "name,id,section,section_id,submitted,attempt,1: A,1.0,2: B,1.0,3: Why,4.0,a,b,score\n"
MICROSOFT = "ID,Completion time,Email,Name,Total points,Name2,Points - Name,A,Points - A\n"


def scores(tmp_path, text, **reading):
    return read_log(saved(tmp_path, text), **reading).correct.tolist()


def test_moodle_counts_blanks_and_leaves_out_only_what_has_no_mark(tmp_path):
    day = "9 March 2026  9:0"
    text = MOODLE + (
        f"A,Pupil,a@example.com,Finished,{day}1 AM,{day}5 AM,4 mins,1.00,1.00,-,-\n"
        f"B,Pupil,,Finished,{day}1 AM,{day}5 AM,4 mins,Not yet graded,-,Requires grading,-\n"
        f"C,Pupil,c@example.com,Never submitted,{day}1 AM,-,-,-,1.00,-,-\n"
        "D,Pupil,d@example.com,-,-,-,-,-,-,-,-\n"
        "Overall average,,,,,,,1.00 (1),0.50 (2),0.00 (1),-\n"
    )
    log = read_log(saved(tmp_path, text))
    assert [(row[0], row[3]) for row in answers(log)] == [
        ("Pupil B", 0),
        ("a@example.com", 1),
        ("a@example.com", 0),
    ]
    assert log.skipped == {"no finished attempt": 2, "no mark yet": 1}
    assert log.unread_columns == {"Q. 3": "no points to gain"}


@settings(max_examples=25)
@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1, max_size=4))
def test_attempts_in_one_minute_all_count_and_their_copies_do_not(tmp_path_factory, marks):
    time, folder = "9 March 2026  9:05 AM", tmp_path_factory.mktemp("exports")
    rows = [
        f"A,Pupil,a@example.com,Finished,{time},{time},9 secs,1.00,{one:d},{two:d},-\n"
        for one, two in marks
    ]
    whole = MOODLE + "".join(rows)
    assert scores(folder, whole) == np.ravel(marks).tolist()
    saved(folder, MOODLE + "".join(rows[:2]), "earlier.csv")
    saved(folder, whole * 2, "pasted.csv")
    assert len(read_log(folder)) == 2 * len(marks)


def test_two_quizzes_stay_two_when_their_times_are_turned_off(tmp_path):
    for quiz in "ab":
        saved(tmp_path, made.exported("moodle", made.attempts(["Pupil A"])), f"{quiz}.csv")
    assert len(read_log(tmp_path, columns={"time": ""})) == 6


@pytest.mark.parametrize(
    ("text", "questions"),
    [
        ("A /5,B /5,Essay /10\n5,4,3\n2,1,3", "A B Essay"),
        ("A /5,B /5,Both /10\n5,4,9\n2,,2", "A B"),
        ("A /5,B /5,Essay /10\n5,5,10\n0,0,0", "A B Essay"),
        ("Total /10,A /5,B /5\n9,5,4\n3,2,1", "A B"),
        ("A /5,B /5,One /10,C /2,D /2,Two /4,All /14\n5,4,9,1,2,3,12", "A B C D"),
        ("A /5,B /4,Average /5,Percent /100\n5,2,3.9,78\n1,1,1.1,22", "A B"),
        ("Mean /5,Median /5,Sum /5,Totals /5\n5,4,3,2\n1,2,0,5", "Mean Median Sum Totals"),
        ("Mark /20\n17\n4", "Mark"),
        ("Essay （out of 20）,Q2 ／4\n17,1", "Essay Q2"),
    ],
)
def test_a_column_is_a_total_only_if_its_values_are_the_sum(tmp_path, text, questions):
    rows = zip(("Student", "Ann", "Bo"), text.split("\n"), strict=False)
    log = read_log(saved(tmp_path, "\n".join(map(",".join, rows))))
    assert log.items == tuple(sorted(f"log: {name}" for name in questions.split()))
    assert len(log.unread_columns) == text.split("\n")[0].count(",") + 1 - len(log.items)


def test_a_total_that_does_not_add_up_is_asked_about(tmp_path):
    text = "Student,A /5,B /5,{}Total /10\nAnn,5,4,9\nBo,2,1,4"
    with pytest.raises(InputError, match=r"not the sum.* head it like 'Q3. Total /10'"):
        scores(tmp_path, text.format(""))
    assert len(scores(tmp_path, text.format("Q3. "))) == 6


@pytest.mark.parametrize(
    ("rows", "counted"),
    [
        (["x,0,x,0,so,0,1,2", "x,1,x,0,so,0,2,1", "x,0,x,1,so,0,2,1"], [0, 0, 1, 0, 0, 1]),
        (["x,1,x,1,so,3,3,0", "x,1,x,0,so,0,2,1"], [1, 1, 0.75, 1, 0, 0]),
        (["x,1,x,0,so,0,2,1", "x,0,x,0,so,0,1,2"], "may be an essay that awaits marking"),
    ],
    ids=["unmarked", "marked 0", "beside a question that everyone failed"],
)
def test_canvas_shows_which_essays_await_marking(tmp_path, rows, counted):
    text = CANVAS + "".join(
        f"Pupil {n},{n},7A,1,2026-03-09 08:34:10 UTC,1,{row},0\n" for n, row in enumerate(rows)
    )
    if isinstance(counted, str):
        with pytest.raises(InputError, match=f"{counted}.*last three columns"):
            scores(tmp_path, text)
        text, counted = "\n".join(r.rsplit(",", 3)[0] for r in text.split("\n")), [1, *[0] * 5]
    assert scores(tmp_path, text) == counted


def test_a_maximum_that_no_file_gives_is_shown_by_right_answers_or_asked_for(tmp_path):
    def text(*points):
        rows = (f"{n},2026-03-09 8:34,anonymous,,0,Pupil {n},,x,{p}" for n, p in enumerate(points))
        return MICROSOFT + "\n".join(rows)

    assert scores(tmp_path, text(5, 0, 5)) == [1, 0, 1]
    with pytest.raises(InputError, match=r"does not say out of how many.*--out-of"):
        scores(tmp_path, text(7, 0, 4))
    assert scores(tmp_path, text(7, 0, 4), out_of=10) == [0.7, 0, 0.4]
    assert scores(tmp_path, text(7, 4).replace("- A", "- A (out of 10)")) == [0.7, 0.4]


@pytest.mark.parametrize(
    "text",
    [
        MICROSOFT + "1,2026-03-09 8:34,a@example.com,Pupil,5,,,x,5",
        "Student,A /5,B /5,Both /10\nAnn,5,4,9",
        CANVAS + "Pupil,1,7A,1,2026-03-09 08:34:10 UTC,1,x,1,x,1,so,0,3,0,2",
    ],
    ids=["a maximum", "a total", "an essay"],
)
def test_a_private_run_stops_where_the_rows_would_prove_something_together(tmp_path, text):
    read_log(path := saved(tmp_path, text))
    with pytest.raises(InputError, match="In a private run"):
        read_for_run(path, (), private=True)


@pytest.mark.parametrize(
    "text",
    [
        'Last Name,First Name,Username,Last Access,"All [Total Pts: up to 1,470 Score] |1",'
        '"Sums [Total Pts: 1,000 Score] |2",Ratios [Total Pts: 8 Percentage] |3,'
        "Essay [Total Pts: 5 Score] |4\nA,Pupil,pa,2026-03-09,757,750.00,50,Needs Grading(4.00)",
        "OrgDefinedId,Username,Last Name,First Name,Sums Points Grade <Numeric MaxPoints:4>,"
        "Ratios Points Grade <Numeric MaxPoints:10 Weight:8.3 Category:Lab work>,"
        "Calculated Final Grade Numerator,End-of-Line Indicator\n#,#pa,A,Pupil,3,5,8,#",
        "First name,Last name,Username,Quiz: Sums (Real),Quiz: Sums (Percentage),"
        "Quiz: Ratios (Percentage),Course total (Percentage),Last downloaded from this course\n"
        "Pupil,A,pa,3.00,75.00 %,50.00 %,62.50 %,1773014400",
        "Student;ID;Section;Sums (81);Ratios (82);Survey (83);Essay (84);Current Score\n"
        "  Points Possible;;;4,00;10,00;0,00;5,00;(read only)\n"
        '"A, Pupil";pa;7A;3,00;5,00;1,00;EX;57\n"Student, Test";9;7A;4,00;;;;100',
    ],
    ids=["Blackboard", "Brightspace", "Moodle", "Canvas"],
)
def test_each_column_of_a_courses_gradebook_is_a_quiz(tmp_path, text):
    saved(tmp_path, text, "2026-03-09_Grades.csv")
    saved(tmp_path, text, "2026-03-16_Grades.csv")
    found = [(who, concept, score) for who, concept, _, score in answers(read_log(tmp_path))]
    assert found == [("pa", "Sums", 0.75), ("pa", "Ratios", 0.5)]


def test_two_systems_that_know_a_learner_differently_are_asked_about(tmp_path):
    for system, day in (("moodle", "2026-03-02"), ("canvas", "2026-03-09")):
        saved(tmp_path, made.exported(system, made.attempts(["Pupil A"], day)), f"{system}.csv")
    with pytest.raises(InputError, match=r'--column "learner=\(name\)"'):
        read_log(tmp_path)
    assert read_log(tmp_path, columns={"learner": "(name)"}).learners == ("pupil.a@example.com",)


def test_names_link_files_but_never_join_namesakes(tmp_path):
    saved(
        tmp_path, "Email,Name,Q1\na@x.org,Pupil A,1\nb@x.org,Pupil A,0\nc@x.org,Pupil C,1", "1.csv"
    )
    saved(tmp_path, 'Name,Q1\n"C, Pupil",0', "2.csv")
    by_name = {"learner": "(name)"}
    assert read_log(tmp_path, columns=by_name).learners == ("a@x.org", "b@x.org", "c@x.org")
    with pytest.raises(InputError, match="Names cannot link"):
        read_for_run(tmp_path, (), private=True, columns=by_name)
    saved(tmp_path, "Name,Q1\nPupil A,0", "3.csv")
    with pytest.raises(InputError, match=r"3.csv: 'Pupil A' may be 'a@x.org' or 'b@x.org'"):
        read_log(tmp_path, columns=by_name)
    saved(tmp_path, "Name,Email,Q1\nPupil A,b@x.org,0\nPupil C,,1", "3.csv")
    assert np.bincount(read_log(tmp_path, columns=by_name).learner).tolist() == [1, 2, 3]


def test_a_newer_download_of_a_gradebook_has_the_last_word(tmp_path):
    text = "Student,ID,SIS Login ID,Sums (81)\nPoints Possible,,,4\nPupil,7,p,{}"
    for day, mark in (("09T0900", 1), ("16T0900", 1), ("16T1400", 3)):
        saved(tmp_path, text.format(mark), f"2026-03-{day}_Grades-M7.csv")
    log = read_log(tmp_path)
    assert (log.correct.tolist(), log.skipped) == ([0.75], {"another mark in a newer download": 2})


def test_a_whole_on_another_page_is_known_by_its_parts(tmp_path):
    *parts, whole = json.loads((CASES / "xapi-h5p-summary-total.json").read_text())
    earlier = whole | {"id": "earlier", "timestamp": "2026-03-01T09:00:00Z"}
    saved(tmp_path, json.dumps([earlier, *parts]), "1.json")
    saved(tmp_path, json.dumps([whole]), "2.json")
    assert [row[1::2] for row in answers(read_log(tmp_path))] == [
        ("Ratios", score) for score in (0.5, 1, 0)
    ]


@pytest.mark.parametrize(
    ("text", "marks"),
    [
        ("Name,1,2,3\nAnn,1,0,1", [1, 0, 1]),
        ("Name,Score\nAnn,3/4", [0.75]),
        ("Student,Topic,Q1,Q2,Mark\nAnn,Sums,1,0,1", [1, 0]),
        ("Student,ID,Section,Q1 (4),Essay /10\nAnn,7,7A,2,3", [0.5, 0.3]),
        ("Student,Q1a /2,Q1b /3,Q1 /5,Q2 /5\nAnn,1,3,4,4", [0.5, 1, 0.8]),
        ("Student,A /10,B /10,C /10,Average /10\nAnn,4,,7,6", [0.4, 0.7]),
        ("Student,Q1,Q2\nAnn,1,0\nBo,0/0,1", [1, 0, 1]),
        (MOODLE.replace("Q. 2", "Q. 1.1") + "A,P,a@x.org,,9/9/26,9/9/26,,1,'-,1,-", [0, 1]),
        ('Username,"Sums [Total Pts: 2,000 Score] |2"\npa,"1,000"', [0.5]),
    ],
)
def test_marks_as_they_are_typed_or_written(tmp_path, text, marks):
    assert scores(tmp_path, text) == marks


def test_an_email_that_was_given_once_is_the_same_learners(tmp_path):
    text = "Timestamp,Name,Email,A,A [Score]\n2026-03-09 9:01,Ann,a@example.com,x,0 / 1\n"
    assert read_log(saved(tmp_path, text + "2026-03-09 9:05,ann,,x,1 / 1")).correct.size == 2
    assert read_log(tmp_path).learners == ("a@example.com",)


def test_an_untimed_file_is_a_copy_only_if_too_much_agrees():
    week = frame(learner=[f"p{n}" for n in range(30)], correct=[0, 1] * 15)
    later = frame(learner=["p0", "p31"]).pipe(lambda more: week.merge(more, how="outer"))
    assert (len(read_log([week, later])), read_log([week, later]).duplicates) == (32, 30)
    assert len(read_log([week.assign(correct=1), later.assign(correct=1)])) == 62
    with pytest.raises(InputError, match="another sitting"):
        read_log([week[:3], week[:3]])


def test_a_second_table_and_other_sheets_are_not_passed_over_in_silence(tmp_path):
    with pytest.raises(InputError, match="both look like the header"):
        scores(tmp_path, "learner,concept,correct\na,x,1\nlearner,concept,correct,item\nb,x,1,q")
    rows = [["learner", "concept", "correct"], ["a", "x", 1]]
    book = saved(tmp_path, workbook(May=rows, June=[["who", *rows[0][1:]], rows[1]]), "book.xlsx")
    assert "'book.xlsx#June'" in check(book)["left_out"][0]


def test_a_whole_counts_if_its_parts_have_no_scores(tmp_path):
    whole, part, _ = made.statements(made.attempts(["Pupil A"]))
    part |= {"result": {}, "context": {"contextActivities": {"parent": whole["object"]}}}
    assert read_log(saved(tmp_path, json.dumps([part, whole]))).items == (whole["object"]["id"],)


@pytest.mark.parametrize(
    "command",
    [
        ("check",),
        ("curriculum", "--least-learners", "1", "--out", "out.csv"),
        ("predict", "model.ebb", "--out", "out.csv"),
        ("mastery", "model.ebb", "--out", "out.csv"),
    ],
    ids=lambda command: command[0],
)
def test_commands_say_what_is_left_out(run, tmp_path, model, command):
    save_model(model, "model.ebb")
    log = saved(tmp_path, "Student,Q1 /2,Q2 /2,Oral\nAnn,1,,B\nBo,2,absent,A")
    said = run(*command, log).err
    assert "Left out 1 entry with no score." in said
    assert "Left out 1 entry with a learner who was absent or excused." in said
    assert "Left out 1 column with no maximum mark in the heading: 'Oral'." in said
