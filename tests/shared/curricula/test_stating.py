"""The columns in which a curriculum states difficulties, half-lives, texts and answers."""

import io
from datetime import date

import pandas as pd
import pytest

import ebbtrace
from ebbtrace.curricula.file import read_curriculum
from ebbtrace.model.curriculum import Wording
from ebbtrace.storage.outputs import write_csv
from log_files import saved, workbook

COURSE = """\
concept,item,prerequisites,Difficulty,Half life (days),text,answer
Halves,q9|q1,,easy,2 weeks,,
Halves,q3,,Very Hard,14,"Half of 1, as a fraction?",1/2 | 0.5
Decimals,q2,Halves,,"3,5","Seven, in
three digits",007
Decimals,q4,,medium,,<b>3.5</b> to two places,3.50
Areas,,Decimals,hard,36h,,
Areas,q5,,,,=1 is what?,=1|-1/2
Areas,q6,,,,The size of x,\\|x\\|
"""


def stated(text):
    return read_curriculum(pd.read_csv(io.StringIO(text), dtype=str)).stated


def test_what_a_table_states_is_kept_in_its_order_and_out_of_the_fingerprint(tmp_path):
    curriculum = read_curriculum(saved(tmp_path, COURSE))
    found = curriculum.stated
    assert found.concepts == ("Halves", "Decimals", "Areas")
    assert found.items == ("q9", "q1", "q3", "q2", "q4", "q5", "q6")
    assert found.difficulties == {"q9": -0.8, "q1": -0.8, "q3": 1.6, "q4": 0}
    assert found.concept_difficulties == {"Areas": 0.8}
    assert found.half_lives == {"Halves": 14, "Decimals": 3.5, "Areas": 1.5}
    assert {item: (each.text, *each.answers) for item, each in found.wording.items()} == {
        "q3": ("Half of 1, as a fraction?", "1/2", "0.5"),
        "q2": ("Seven, in\nthree digits", "007"),
        "q4": ("<b>3.5</b> to two places", "3.50"),
        "q5": ("=1 is what?", "=1", "-1/2"),
        "q6": ("The size of x", "|x|"),
    }
    bare = pd.read_csv(io.StringIO(COURSE)).iloc[::-1, :3]
    assert read_curriculum(bare).fingerprint() == curriculum.fingerprint()


@pytest.mark.parametrize(
    ("text", "item", "answers"),
    [
        ("concept,question,answer\na,Is |2| 2?,yes", "Is /2/ 2?", ("yes",)),
        ("concept,text\na,Is |2| 2?", "Is /2/ 2?", ()),
        ("concept,question,item,answer\na,Is |2| 2?,q1,yes", "q1", ("yes",)),
        ("topic,Question ID,Question\na,q1,Is |2| 2?", "q1", ()),
        ("concept,question,Question text,Correct answer\na,q1,Is |2| 2?,yes", "q1", ("yes",)),
    ],
)
def test_a_question_is_a_text_beside_an_item_or_an_answer(text, item, answers):
    assert stated(text).wording == {item: Wording(text="Is |2| 2?", answers=answers)}


def test_a_question_alone_is_a_name():
    found = stated("concept,question\na,q1|q2")
    assert (found.items, found.wording) == (("q1", "q2"), {})


@pytest.mark.parametrize(
    ("heading", "cells"),
    [
        ("Difficulty (1-5)", (1, 3, 5)),
        ("difficulty", (900, 1200, 1500)),
        ("difficulty", ("−0.5", 0, 0.5)),
        ("difficulty (higher is harder)", (0.1, 0.2, 0.3)),
        ("difficulty (higher is easier)", ("90%", "60%", "30%")),
    ],
)
def test_numbers_on_any_scale_get_the_usual_spread(heading, cells):
    table = pd.DataFrame({"concept": "a", "item": list("xyz"), heading: cells})
    found = read_curriculum(table).stated.difficulties
    assert [found[item] for item in "xyz"] == pytest.approx([-0.98, 0, 0.98], abs=1e-3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("item,difficulty\na,x,easy\na,x,hard", "row 3.*differs from what row 2 says of 'x'"),
        ("item,difficulty\na,x,tough", "row 2.*is no difficulty"),
        ("item,difficulty\na,x,1\na,y,hard", "row 3.*a word among numbers"),
        ("item,difficulty\na,x,1\na,y,0.4", "row 3.*higher is easier"),
        ("half-life\na,7\na,2 weeks", "row 3.*differs from what row 2 says of 'a'"),
        ("half_life\na,0", "row 2.*is no half-life"),
        ("half_life\na,3 m", "row 2.*is no half-life"),
        ("half_life\na,101 years", "row 2.*limit of 100 years"),
        ("item,text\na,x,Why?\na,,How?", "row 3.*has no item"),
        ("item,text\na,x|y,Why?", "row 2.*row of 2 items"),
        ("item,text\na,x,Why?\na,x,How?", "row 3.*differs from what row 2"),
        ("question,answer\na,Why?,1\na,Why?,2", "row 3.*differs from what row 2"),
        ("item,text,answer\na,x,,4", "row 2.*answers no question"),
        ("item,answer\na,x,4", "row 2.*answers no question"),
        ("question,answer\na,Why?,P(A|B)", "row 2.*within an answer"),
        ("question,answer\na,Why?,|x|", "row 2.*within an answer"),
        ("learner,item,correct\na,Ada,x,1", "column 'learner', so it seems to be a log"),
        ("text,prompt\na,Why?,How?", "both 'text' and 'prompt'"),
        ("prerequisites\na,c\nb,a\nc,b", r"circle.*'a' needs 'c' \(row 2\), 'c' needs 'b' \(row 4"),
        ("prerequisites\na,a", r"circle.*'a' needs 'a' \(row 2\)"),
    ],
)
def test_a_mistake_is_named_with_its_row(tmp_path, text, message):
    with pytest.raises(ebbtrace.InputError, match=message):
        ebbtrace.new_model(saved(tmp_path, f"concept,{text}\n"))


def test_a_concept_is_one_however_it_is_capitalised():
    found = stated("concept,prerequisites\nHalves,\nHALVES,\nHalves,\nAreas,halves")
    assert found.concepts == ("Halves", "Areas")


def test_a_concept_that_lacks_questions_is_pointed_out(tmp_path, caplog):
    ebbtrace.new_model(saved(tmp_path, "concept,item\na,q1\nTotal,\n"))
    assert "lists no question on 'Total'" in caplog.text


def test_a_log_that_stands_in_for_a_curriculum_makes_no_item_public():
    found = stated("learner,concept,item,answer\nAda,a,for Ada,4")
    assert (found.concepts, found.items, found.wording) == (("a",), (), {})


def test_an_answer_that_a_spreadsheet_made_a_date_is_pointed_out(tmp_path, caplog):
    rows = [["concept", "question", "answer"], ["a", "One?", 1], ["a", "Half?", date(2026, 1, 2)]]
    read_curriculum(saved(tmp_path, workbook(course=rows), "course.xlsx"))
    assert "row 3: the answer is a date" in caplog.text


def test_a_merged_or_extended_curriculum_states_the_same(tmp_path):
    whole = read_curriculum(saved(tmp_path, COURSE))
    table, out = pd.read_csv(io.StringIO(COURSE), dtype=str), tmp_path / "merged.csv"
    for merged in (
        ebbtrace.merge_curricula(
            [table[:2].drop(columns="prerequisites"), table], shared_questions=True
        ),
        ebbtrace.merge_curricula(table, extend=table[:2], shared_questions=True),
        ebbtrace.merge_curricula(table, extend=table, shared_questions=True),
    ):
        write_csv(out, merged)
        assert read_curriculum(out) == whole


def test_a_table_whose_questions_have_no_names_is_extended_in_its_own_columns():
    table = pd.DataFrame({"concept": "a", "question": ["One?", "Two?"], "answer": ["1", "2"]})
    extended = ebbtrace.merge_curricula(table, extend=table[:1], shared_questions=True)
    assert extended.to_dict() == table.to_dict()


def test_two_schools_may_state_different_things_of_one_name():
    draft = pd.DataFrame({"concept": ["a"], "item": "q1", "difficulty": "easy"})
    merged = ebbtrace.merge_curricula({"North": draft, "South": draft.assign(difficulty="hard")})
    assert merged.set_index("school")["difficulty"].to_dict() == {"North": "easy", "South": "hard"}
    assert read_curriculum(merged).stated.difficulties == {}
