"""Made-up rows in the shapes of ASSISTments, DataShop and pyKT files."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ebbtrace.errors import InputError
from ebbtrace.logs.reader import read_log
from log_files import answers, saved

ASSIST09 = (
    "order_id,assignment_id,user_id,assistment_id,problem_id,original,correct,attempt_count,"
    "sequence_id,position,skill_id,skill_name,teacher_id,school_id,answer_text\n"
)


def tabbed(*lines):
    return "".join(line.replace(";", "\t") + "\n" for line in lines)


@pytest.mark.parametrize(
    "several",
    [
        "20,1,5,1,52,1,0,1,1,1,1,Area,1,1,\n20,1,5,1,52,1,0,1,1,1,2,Sums,1,1,\n",
        "20,1,5,1,52,1,0,1,1,1,1_2,Area,1,1,\n",
    ],
    ids=["a row a skill", "collapsed"],
)
def test_assistments_2009(tmp_path, several):
    text = (
        f"{ASSIST09}30,1,5,1,53,1,1,1,1,1,1,Area,1,1,\x81½\n{several}"
        "10,1,5,1,51,1,1,1,1,1,2,Sums,1,1,\n40,1,5,1,54,1,1,1,1,1,3,,1,1,\n"
        "50,1,5,1,55,0,1,1,1,1,,,1,1,\n"
    )
    log = read_log(saved(tmp_path, text.encode("latin-1")))
    assert [row[1:] for row in answers(log)] == [
        ("Sums", "51", 1),
        ("Area|Sums", "52", 0),
        ("Area", "53", 1),
        ("3", "54", 1),
    ]
    assert log.skipped == {"no concept": 1}


def test_assistments_2012(tmp_path):
    text = (
        "problem_log_id,skill,problem_id,user_id,assistment_id,start_time,end_time,correct,"
        "actions,skill_id,school_id,problemlogid,Average_confidence(BORED)\n"
        f'2,Area,52,5,1,2012-09-28 15:11:27.5,,0.25,"--- \n{"- a" * 60_000}\n",1,9,2,0.1\n'
        "1,Sums,51,5,1,2012-09-28 15:10:27,,1,,2,9,1,0.1\n"
        "3,,53,5,1,2012-09-29 08:00:00,,1,,,9,3,0\n"
    )
    log = read_log(saved(tmp_path, text))
    assert answers(log) == [("5", "Sums", "51", 1), ("5", "Area", "52", 0.25)]
    assert np.diff(log.time).tolist() == [60.5]


def test_assistments_2015(tmp_path):
    log = read_log(saved(tmp_path, "user_id,log_id,sequence_id,correct\n5,9,70,0.5\n5,8,71,1\n"))
    assert (answers(log), log.time) == ([("5", "71", None, 1), ("5", "70", None, 0.5)], None)


def test_assistments_2017(tmp_path):
    text = (
        "studentId,MiddleSchoolId,AveCorrect,action_num,skill,problemId,assistmentId,startTime,"
        "endTime,timeTaken,correct\n8,2,0.4,2,area,52,1,1096470350,1096470354,4,1\n"
        "8,2,0.4,1,sums,51,1,1096470301,1096470350,49,0\n8,2,0.4,3,noskill,53,1,1096470360,0,1,0\n"
    )
    log = read_log(saved(tmp_path, text))
    assert answers(log) == [("8", "sums", "51", 0), ("8", "area", "52", 1)]
    assert (log.schools, log.columns["time"]) == (("2",), "startTime")


STEPS = [("s1", "Add|Carry", "P1/x=1", 0), ("s1", "Add", 'P2/"x', 1)]


@pytest.mark.parametrize(
    ("heading", "wrong", "right"),
    [("Correct First Attempt", 0, 1), ("First Attempt", "hint", "correct")],
    ids=["KDD Cup", "DataShop"],
)
def test_student_steps(tmp_path, heading, wrong, right):
    text = tabbed(
        "Row;Anon Student Id;Problem Hierarchy;Problem Name;Problem View;Step Name;Step Start Time;"
        f"First Transaction Time;{heading};Corrects;KC(Default);Opportunity(Default)",
        f"1;s1;Unit 1, Section 2;P1;1;x=1;;2005-09-09 12:24:35.0;{wrong};1;Add~~Carry;1~~1",
        f'2;s1;Unit 1, Section 2;P2;1;"x;;2005-09-09 12:25:00.0;{right};1;Add;2',
        f"3;s1;Unit 1, Section 2;P2;1;done;;2005-09-09 12:26:00.0;{right};1;;",
        f'4;s1;Unit 1, Section 2;P3;1;y";;;{right};1;Add;3',
    )
    log = read_log(saved(tmp_path, text))
    assert (answers(log), log.skipped) == (STEPS, {"no concept": 1, "no time": 1})


def test_transactions_give_the_first_attempt_at_each_step(tmp_path):
    text = tabbed(
        "Anon Student Id;Time;Time Zone;Problem Name;Problem Start Time;Step Name;Attempt At Step;"
        "Outcome;KC (Default);KC Category (Default);KC (Default);KC (Unique-step);School",
        "s1;2005-09-09 12:24:35;US/Eastern;P1;;x=1;1;HINT;Add;;Carry;KC1;North",
        "s1;2005-09-09 12:24:50;US/Eastern;P1;;x=1;2;CORRECT;Add;;Carry;KC1;North",
        's1;2005-09-09 12:25:00;US/Eastern;P2;;"x;1;CORRECT;Add;;;KC2;North',
        "s1;2005-09-09 12:26:00;US/Eastern;P3;;;;STUDY;Add;;;;North",
    )
    log = read_log(saved(tmp_path, text))
    assert (answers(log.answered()), log.skipped) == (STEPS, {"a later attempt": 1})
    assert log.is_answer.tolist() == [True, True, False]


PYKT = "fold,uid,questions,concepts,responses,selectmasks,is_repeat\n"
PYKT_FORMS = {
    "an answer cut between padded rows": PYKT
    + '0,9,"5,6","1,1","1,0","1,1","0,0"\n0,9,"6,5,-1","2,1,-1","0,1,-1","1,1,-1","1,0,-1"\n',
    "sliding windows": PYKT
    + '-1,9,"5,6,6","1,1,2","1,0,0","1,1,1","0,0,1"\n'
    + '-1,9,"6,6,5","1,2,1","0,0,1","-1,-1,1","0,1,0"',
    "by question": 'uid,questions,concepts,responses\n9,"5,6,5","1,1_2,1","1,0,1"\n',
    "question windows": "uid,questions,concepts,responses,selectmasks,qidxs\n"
    '9,"5,6","1,1","1,0","-1,1","0,1"\n9,"5,6","1,2","1,0","-1,1","0,1"\n'
    '9,"5,6,6,5","1,1,2,1","1,0,0,1","-1,-1,-1,1","0,1,1,2"\n',
    "six lines": "9,3\n5,6,5\n1,1_2,1\n1,0,1\nNA\nNA\n",
}


@pytest.mark.parametrize("form", PYKT_FORMS)
def test_pykt(tmp_path, form):
    log = read_log(saved(tmp_path, PYKT_FORMS[form]))
    assert answers(log) == [("9", "1", "5", 1), ("9", "1|2", "6", 0), ("9", "1", "5", 1)]


def test_forget_se_as_pykt_saves_it(forget_se):
    path = forget_se.with_name("forget_se_pykt.csv")
    log, table = read_log(path), pd.read_csv(path)
    responses = [int(value) for cell in table["responses"] for value in cell.split(",")]
    assert (len(log.learners), len(log.concepts)) == (len(table), 10)
    assert log.correct[np.argsort(log.row, kind="stable")].tolist() == responses


histories = st.lists(
    st.lists(st.tuples(st.integers(2, 9), st.integers(2, 9), st.integers(0, 1)), min_size=1),
    min_size=1,
    max_size=9,
)


@settings(derandomize=True, max_examples=30, deadline=None)
@given(
    histories=histories, items=st.booleans(), named=st.booleans(), end=st.sampled_from(["", ","])
)
def test_three_and_four_lines_are_read_back(tmp_path_factory, histories, items, named, end):
    lines, expected = [], []
    for learner, history in enumerate(histories, 1):
        lines.append(f"{learner},77" if named else str(len(history)))
        lines += [",".join(map(str, field)) + end for field in zip(*history, strict=True)][
            not items :
        ]
        expected += [(str(learner), str(c), str(q) if items else None, r) for q, c, r in history]
    assert answers(read_log(saved(tmp_path_factory.getbasetemp(), "\n".join(lines)))) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2\n4,5\n1,0\n3\n4,5,6\n1,0\n", "row 4: the 3 lines from here"),
        ('uid,concepts,responses\n1,"4,5","1,0"\n2,"4","1,0"\n', "row 3: 1 concepts for 2"),
        ('uid,concepts,responses\n1,"4,5","1,7"\n', "row 2, column 'responses': '7'"),
        ("uid,concepts,responses\n", "no answers"),
    ],
)
def test_a_broken_sequence_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_log(saved(tmp_path, text))
