"""Class lists, and who is put in which class."""

import pandas as pd
import pytest

from ebbtrace import InputError, read_log
from ebbtrace.logs.other_tables import OtherTableError, unless_a_class_list
from ebbtrace_client.weekly.class_lists import read_class_lists
from ebbtrace_client.weekly.classes import UNPLACED, sort_into_classes

ANSWERED = {"a@example.com": "Pupil A", "b@example.com": "Pupil Bé"}


def sorted_with(folder, lists, answered=ANSWERED, **columns):
    """Give each class's learners, then those with no answers, then those in doubt after a `?`."""
    answers = {"learner": list(answered), "learner name": list(answered.values()), **columns}
    pd.DataFrame(answers).assign(concept="c", correct=1).to_csv(folder / "log.csv", index=False)
    for name, text in lists.items():
        (folder / name).write_text(text, "utf-8")
    log, classes = sort_into_classes(read_log(folder))
    return {
        each.name: [log.learners[learner].split("@")[0] for learner in each.learners]
        + each.silent
        + [f"?{name}" for name in each.unsure]
        for each in classes
    }


MOODLE = (
    "First name,Last name,Email address,Groups\n"
    'Other,Name,A@example.com,"7A, Chess"\nPupil,B,b@example.com,7B\n'
    "Pupil,C,c@example.com,7C\nThe,Teacher,t@example.com,\n"
)
TWO = {"7A": ["a"], "7B": ["b", "Pupil C"]}


@pytest.mark.parametrize(
    ("lists", "expected"),
    [
        ({}, {"": ["a", "b"]}),
        (
            {"courseid_5_participants.csv": MOODLE, "courseid_5_participants (1).csv": MOODLE},
            {"7A": ["a"], "7B": ["b"], "7C": ["Pupil C"], "Chess": ["a"]},
        ),
        ({"mine.csv": "Name;Class\nPUPIL  A;7A\nBé Pupil;7B\n;\nPupil C;7b\n"}, TWO),
        ({"mine.csv": "Nom,Prénom,Classe\nA,Pupil,7A\nBE,Pupil,7B\nC,Pupil,7B\n"}, TWO),
        ({"7A.csv": "Name\nA, Pupil\n", "Class list - 7B.txt": "Pupil\nBe Pupil\nPupil C\n"}, TWO),
        (
            {"roster.csv": "Our pupils\n\nStudent,Lunch\nPupil A,y\nPupil Bé,n\nPupil C,n\n"},
            {"": ["a", "b", "Pupil C"]},
        ),
        (
            {"mine.csv": "Name,Year,Class\nPupil A,7,X\nPupil Bé,8,X\n"},
            {"7 X": ["a"], "8 X": ["b"]},
        ),
        ({"mine.csv": 'Students\nStudent,Class\n"A, Pupil",7A\n"Bé, Pupil",7B\nPupil C,7B\n'}, TWO),
        ({"7A.csv": "Name,Role\nPupil A,Student\nT,Teacher\n"}, {"7A": ["a"], UNPLACED: ["b"]}),
    ],
)
def test_lists_are_read_as_teachers_have_them(folder, lists, expected):
    assert sorted_with(folder, lists) == expected


def test_a_workbook_may_have_a_sheet_for_each_class(folder):
    with pd.ExcelWriter(folder / "classes.xlsx") as book:
        for sheet, names in {"7A": ["Pupil A"], "7B": ["Pupil Bé", "Pupil C"]}.items():
            pd.DataFrame({"Name": names}).to_excel(book, sheet_name=sheet, index=False)
    assert sorted_with(folder, {}) == TWO


@pytest.mark.parametrize(
    ("rows", "answered", "expected"),
    [
        ("P Q,,7A\nP Q,,7B", "a", {"7A": ["?P Q"], "7B": ["?P Q"], UNPLACED: ["a"]}),
        ("P Q,,7A", "ab", {"7A": ["?P Q"], UNPLACED: ["a", "b"]}),
        ("P Q,z@example.com,7A", "a", {"7A": ["?P Q"], UNPLACED: ["a"]}),
        ("P Q,,7A\nP Q,,7A", "ab", {"7A": ["a", "b"]}),
        ("P Q,,7A|7B", "a", {"7A": ["a"], "7B": ["a"]}),
        ("P Q,b@example.com,7A\nP Q,,7B", "ab", {"7A": ["b"], "7B": ["a"]}),
    ],
)
def test_namesakes_are_asked_about_unless_there_is_no_choice(
    folder, caplog, rows, answered, expected
):
    learners = {f"{letter}@example.com": "P Q" for letter in answered}
    assert sorted_with(folder, {"mine.csv": f"name,email,class\n{rows}"}, learners) == expected
    assert ("Which pupil" in caplog.text) == (UNPLACED in expected)


def test_a_place_in_the_register_is_not_another_systems_id(folder):
    lists = {"7A.csv": "No,Name\n1,Pupil A\n", "7B.csv": "No,Name\n1,Pupil B\n2,Pupil C\n"}
    assert sorted_with(folder, lists, {"2": "Pupil A", "1": "Pupil B"}) == {
        "7A": ["2"],
        "7B": ["1", "Pupil C"],
    }


def test_the_exports_classes_stand_where_no_list_says_otherwise(folder, caplog):
    lists = {"mine.csv": "Name,Class\nPupil A,7B\nPupil C,7C\n"}
    found = sorted_with(folder, lists, **{"class": ["7A", "7c"]})
    assert found == {"7B": ["a"], "7C": ["b", "Pupil C"]}
    assert "'Pupil Bé (b@example.com)'" in caplog.text


def test_two_schools_may_each_have_a_7a(folder):
    found = sorted_with(folder, {}, school=["North", "South"], **{"class": "7A"})
    assert found == {"North, 7A": ["a"], "South, 7A": ["b"]}


@pytest.mark.parametrize("name", ["Word classes.csv", "participants.csv"])
def test_marks_that_cannot_be_read_are_not_taken_for_a_class_list(folder, name):
    with pytest.raises(InputError, match=name):
        sorted_with(folder, {name: "Name,Part 1,Part 2\nPupil A,1,0\n"})


@pytest.mark.parametrize("text", ["Name;Class\nA, Pupil;7A\n", "Name\nA, Pupil\n"])
def test_a_surname_and_a_comma_do_not_make_a_row_the_header(folder, text):
    (path := folder / "7A.csv").write_text(text)
    with pytest.raises(OtherTableError), unless_a_class_list(path):
        raise InputError("It has no learner column.")
    assert [(p.name, *p.classes) for p in read_class_lists([str(path)])] == [("A, Pupil", "7A")]

    path.write_text("Name\nWho,Part,Part\nPupil A,1,0\n")
    with pytest.raises(InputError, match="no learner"), unless_a_class_list(path):
        raise InputError("It has no learner column.")
