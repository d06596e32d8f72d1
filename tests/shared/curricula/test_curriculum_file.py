import pandas as pd
import pytest

from ebbtrace.curricula.file import read_curriculum
from ebbtrace.errors import InputError
from ebbtrace.model.curriculum import Curriculum, Stated
from log_files import saved


def test_concepts_items_and_prerequisites(tmp_path):
    text = "Year 7\nSkill;Problem ID;Prerequisites\nc;q3|q4;a ~~ b\n\nb;q2;a\na;q1;\na;;\n"
    assert read_curriculum(saved(tmp_path, text)) == Curriculum(
        concepts=("a", "b", "c"),
        items=("q1", "q2", "q3", "q4"),
        prerequisites=(("b", "a"), ("c", "a"), ("c", "b")),
        links={"q1": ("a",), "q2": ("b",), "q3": ("c",), "q4": ("c",)},
        stated=Stated(concepts=("c", "b", "a"), items=("q3", "q4", "q2", "q1")),
    )


def test_one_column_whose_names_hold_commas(tmp_path):
    path = saved(tmp_path, 'concept\nFractions, mixed\n"Area, circles"\n007\n')
    names = "Fractions, mixed", "Area, circles", "007"
    assert read_curriculum(path) == Curriculum(concepts=names[::-1], stated=Stated(concepts=names))


def test_an_empty_prerequisites_column_sets_no_limit():
    table = pd.DataFrame({"concept": ["a", "b"], "prerequisites": None})
    assert read_curriculum(table).prerequisites is None


def test_the_order_of_rows_does_not_change_the_fingerprint():
    table = pd.DataFrame({"concept": [1, 2, 3], "item": list("zyx"), "prerequisites": [None, 1, 2]})
    assert read_curriculum(table).fingerprint() == read_curriculum(table[::-1]).fingerprint()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("concept,prerequisites\na,\nb,a|c\n", "row 3.*'c', which is not one of the concepts"),
        ("concept,item\na,q1\n,q2\n", "row 3.*needs the concept"),
        ("concept\n", "lists no concepts"),
        ("Fractions\nDecimals\n", "no concept column"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_curriculum(saved(tmp_path, text))
