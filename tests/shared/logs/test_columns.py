"""Finding the columns, and reading names, scores and the optional ones."""

import json

import numpy as np
import pandas as pd
import pytest

from ebbtrace.errors import InputError
from ebbtrace.logs.reader import read_log
from ebbtrace.logs.schools import NO_SCHOOL
from ebbtrace.logs.summary import check
from log_files import answers, frame, saved

ALIASES = {
    "learner": ["user_id", "Student", "student id", "Anon Student Id", " LEARNER "],
    "concept": ["Skill", "skill_name", "SkillID", "topic", "KC(Default)", "KC (Rules, v2)"],
    "correct": ["Correct First Attempt", "Outcome", "score"],
    "item": ["item_id", "problem_id", "Question", "qid"],
    "time": ["timestamp", "First Transaction Time", "Date"],
    "order": ["order_id"],
    "school": ["School-ID"],
}


@pytest.mark.parametrize(("role", "name"), [(r, n) for r, names in ALIASES.items() for n in names])
def test_other_names_are_recognised(role, name):
    log = read_log(frame(**{role: [1]}, unknown="x").rename(columns={role: name}))
    assert log.columns[role] == name.strip()
    assert set(log.columns) == {"learner", "concept", "correct", role}


def with_concept_columns(*headings):
    return frame(correct=[1]).drop(columns="concept").assign(**{name: name for name in headings})


@pytest.mark.parametrize(
    "headings",
    [
        ("skill_id", "skill_name"),
        ("topic", "skill", "concept"),
        ("KC (Single-KC)", "KC (Unique-step)", "KC Category (Default)", "KC (Default)"),
    ],
)
def test_the_best_of_several_names_wins(headings):
    assert read_log(with_concept_columns(*headings)).concepts == headings[-1:]


def test_a_tie_between_columns_asks_which():
    table = with_concept_columns("KC (A)", "KC (B)")
    with pytest.raises(InputError, match=r"'KC \(A\)', 'KC \(B\)'.*--column concept=NAME"):
        read_log(table)
    assert read_log(table, columns={"concept": "kc(b)"}).concepts == ("KC (B)",)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"concept": "sequnce_id"}, "no column 'sequnce_id'. Did you mean 'sequence_id'"),
        ({"conzept": "sequence_id"}, "'conzept' is not a role"),
        ({"concept": ""}, "no concept column"),
    ],
)
def test_a_misspelt_choice_is_named(columns, message):
    with pytest.raises(InputError, match=message):
        read_log(frame(sequence_id=[3]), columns=columns)


def test_a_chosen_column_plays_no_second_role_and_a_role_can_be_turned_off():
    log = read_log(frame(timestamp=[2, 1], split="a"), columns={"order": "timestamp", "split": ""})
    assert (log.time, log.is_test, log.row.tolist()) == (None, None, [1, 0])


def test_names_are_text(tmp_path):
    text = "learner,concept,correct\n007,Area (circles),1\n7,10^n,1\nNA,=1+1,1\nnull,NA,1\n"
    log = read_log(saved(tmp_path, text))
    assert log.learners == ("007", "7", "NA", "null")
    assert log.concepts == ("10^n", "=1+1", "Area (circles)", "NA")


def test_names_that_look_the_same_are_the_same():
    alike = ["à b", "a\u0300 b", "à\xa0b", "\u200bà b\xa0"]
    assert read_log(frame(concept=alike)).concepts == ("à b",)


@pytest.mark.parametrize("role", ["learner", "concept", "school"])
def test_a_name_typed_in_several_ways_takes_its_commonest(role):
    typed = ["O'Neil", "O'Neil", "O’Neil", "o'neil", "O'NEIL.", "Ｏ'Ｎｅｉｌ"]
    distinct = ["CO", "Co", "aBcD", "abCD", "sum x2", "sum x²"]
    log = read_log(frame(**{"learner": range(12), role: typed + distinct}))
    assert getattr(log, f"{role}s") == tuple(sorted(["O'Neil", *distinct]))


def test_several_concepts_in_a_cell_are_a_set():
    log = read_log(frame(concept=["b|a", "a ~~ b", "a|a|", "c"]))
    assert log.concepts == ("a", "b", "c")
    assert [log.concept_sets[index] for index in log.concept_set] == [(0, 1), (0, 1), (0,), (2,)]


def test_incomplete_rows_are_skipped_and_counted(tmp_path):
    text = (
        "learner,concept,correct,time\na,x,1,5\n"
        "b,,7,never\nb,|,1,5\n,y,1,5\nb,y,,5\nb,y,NA,5\nb,y,1,\n,,,\n"
    )
    log = read_log(saved(tmp_path, text))
    assert (log.learners, log.concepts) == (("a",), ("x",))
    assert log.skipped == {"no learner": 1, "no concept": 2, "no score": 2, "no time": 1}


def test_a_concepts_table_replaces_the_concept_column(tmp_path):
    table = saved(tmp_path, "problem_id;skill\n1;a\n1;b\n2;b|c\n9;z\n;y\n", "concepts.csv")
    log = read_log(frame(item=[1, 2, 3, None]), concepts=table)
    assert [row[1:3] for row in answers(log)] == [
        *(("a|b", "1"), ("b|c", "2")),
        *(("sums", "3"), ("sums", None)),
    ]
    assert not log.skipped


def test_a_curriculum_serves_as_a_concepts_table(tmp_path):
    table = saved(tmp_path, "concept,item,prerequisites\na,q1|q2,\nb,q2,a\nc,|q1|,\n")
    log = read_log(frame(item=["q1", "q2", "|q1|"]), concepts=table)
    assert [row[1:3] for row in answers(log)] == [("a", "q1"), ("a|b", "q2"), ("c", "|q1|")]


def test_a_concepts_table_that_fits_nothing_is_pointed_out(run):
    pd.DataFrame({"item": ["q1"], "concept": ["a"]}).to_csv("table.csv")
    with pytest.raises(InputError, match="no item column"):
        read_log(frame(correct=[1]).drop(columns="concept"), concepts="table.csv")
    frame(item=["Q1"]).to_csv("log.csv")
    said = run("check", "log.csv", "--concepts", "table.csv").err
    assert "table.csv lists nothing in this log, such as 'Q1'" in said


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["0.9", "0,25", ".5", "1.0", "1e-1"], [0.9, 0.25, 0.5, 1, 0.1]),
        (["TRUE", "false", "Correct", "INCORRECT", "hint"], [1, 0, 1, 0, 0]),
        (["85%", "12,5 %", "1%", "100%", "0"], [0.85, 0.125, 0.01, 1, 0]),
        ([True, False], [1, 0]),
        (np.array([0.9, 0], dtype=np.float32), [0.9, 0]),
    ],
)
def test_scores(cells, expected):
    assert read_log(frame(correct=cells)).correct.tolist() == expected


@pytest.mark.parametrize("bad", ["7", "85", "-1", "120%", "inf", "5/4", "3/0", "maybe"])
def test_a_bad_score_names_its_row(tmp_path, bad):
    with pytest.raises(InputError, match=f"row 4, column 'correct': '{bad}'"):
        read_log(saved(tmp_path, f"learner,concept,correct\na,x,1\na,x,0\na,x,{bad}\n"))


def test_points_are_percentages_only_under_a_heading_that_says_so():
    def scores(heading, cells):
        return read_log(frame(correct=cells).rename(columns={"correct": heading})).correct.tolist()

    assert scores("Score (%)", [85, 1, 100]) == [0.85, 0.01, 1]
    assert scores("% correct", [0.85, 1]) == [0.85, 1]
    for heading, cells in [("score", [85, 1, 100]), ("% correct", [1, 0, 1, 7])]:
        with pytest.raises(InputError, match="not between 0 and 1"):
            scores(heading, cells)


def test_intensity_school_and_split_follow_their_rows():
    log = read_log(
        frame(
            learner=["b", "a", "a"],
            intensity=["2,5", "", "0"],
            school=["south", "north", None],
            split=["Test", "train", "test"],
        )
    )
    assert log.intensity.tolist() == [1, 0, 2.5]
    assert [log.schools[index] for index in log.school] == ["north", NO_SCHOOL, "south"]
    assert log.is_test.tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("role", "cells"),
    [
        ("intensity", [1, -1]),
        ("intensity", [1, np.inf]),
        ("intensity", ["1", "much"]),
        ("intensity", ["1", "1,250"]),
        ("intensity", ["0,5", "1.250"]),
        ("order", ["999", "1.000"]),
        ("split", ["train", "valid"]),
        ("split", ["train", ""]),
        ("order", ["1", "second"]),
    ],
)
def test_a_bad_optional_value_names_its_row(role, cells):
    with pytest.raises(InputError, match=f"row 1, column '{role}'"):
        read_log(frame(**{role: cells}))


def test_an_empty_optional_column_counts_as_absent():
    log = read_log(frame(time=[None], item="", order=np.nan, school=None, split=""))
    assert (len(log), log.time, log.items, log.school, log.is_test) == (1, None, (), None, None)


@pytest.mark.parametrize("dtype", ["float64", "Int64", "int64[pyarrow]", "object", "category"])
def test_typed_ids_read_as_they_would_in_a_file(dtype):
    ids = pd.Series([7.0, None, 12345678901.0]).astype(dtype)
    log = read_log(frame(learner=ids, concept=ids))
    assert log.learners == log.concepts == ("12345678901", "7")


def test_the_callers_frame_is_untouched_and_its_index_may_repeat():
    table = frame(learner=[" b", "a", "a"], correct=["50%", "1", "0"], time=[3, 2, 1])
    table.index = [5, 5, 0]
    before = table.copy(deep=True)
    assert read_log(table).row.tolist() == [2, 1, 0]
    pd.testing.assert_frame_equal(table, before)


def test_a_list_in_a_cell_is_several_concepts():
    log = read_log(frame(concept=[["b", "a"], "a", [], None]))
    assert [row[1] for row in answers(log)] == ["a|b", "a"]
    with pytest.raises(InputError, match="'concept' holds objects"):
        read_log(frame(concept=[{"name": "a"}]))


def test_ids_too_long_for_a_float_are_refused():
    with pytest.raises(InputError, match="lost digits"):
        read_log(frame(learner=[12345678901234567890.0]))


def test_check_describes_the_log_as_json():
    log = read_log(frame(concept=["b", "a", ""], correct=[1, 0.5, 0], time=[0, 129_600, 5], qid=1))
    assert read_log(log) is log
    assert json.loads(json.dumps(check(log))) == {
        "learners": 1,
        "answers": 2,
        "concepts": ["a", "b"],
        "items": 1,
        "schools": 0,
        "study": 0,
        "mean_correct": 0.75,
        "span_days": 1.5,
        "columns": {role: role for role in ("learner", "concept", "correct", "time")}
        | {"item": "qid"},
        "skipped": 1,
        "skipped_reasons": {"no concept": 1},
        "merged": 0,
        "duplicates": 0,
        "classes": 0,
        "files": 1,
        "left_out": ["Left out 1 entry with no concept."],
        "notes": [],
    }
    assert check(frame(correct=[1]))["span_days"] is None


@pytest.mark.parametrize("read", [read_log, check])
@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("columns", {"time": ""}),
        ("concepts", pd.DataFrame({"item": ["q1"], "concept": ["sums"]})),
        ("date_order", "dmy"),
        ("out_of", 0),
        ("order_kind", "id"),
    ],
)
def test_an_option_is_refused_once_the_log_is_read(read, option, value):
    log = read_log(frame(correct=[1]))
    with pytest.raises(InputError, match=f"Pass {option}= to read_log when the file is read"):
        read(log, **{option: value})
    assert read_log(log, **{"columns": {}, option: None}) is log
