"""Files as they are really saved."""

import csv
import gzip
import io

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ebbtrace.errors import InputError
from ebbtrace.logs.reader import read_log
from ebbtrace.logs.summary import check
from log_files import answers, saved

HEADER = "learner,concept,correct\n"
CLEAN = HEADER + 'Zoë,"Fractions, mixed",0.9\nZoë,l’aire,1\nÅsa,Größe,0\n'
EXPECTED = [
    ("Zoë", "Fractions, mixed", None, 0.9),
    ("Zoë", "l’aire", None, 1),
    ("Åsa", "Größe", None, 0),
]
SEMICOLONS = "learner;concept;correct\nZoë;Fractions, mixed;0,9\nZoë;l’aire;1\nÅsa;Größe;0\n"
SAVED_FORMS = {
    "utf-8": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "cp1252": CLEAN.encode("cp1252"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "decomposed accents": CLEAN.replace("ë", "e\u0308", 1),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "semicolons": SEMICOLONS,
    "tabs": SEMICOLONS.replace(";", "\t"),
    "comma in a heading": SEMICOLONS.replace("correct", "correct;Note, if any"),
    "separator hint": "sep=;\n" + SEMICOLONS,
    "title": "Quiz results, spring\nTopic,all\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "spaces": CLEAN.replace(",", " , ").replace('Fractions ,  mixed" ', 'Fractions, mixed"'),
    "trailing delimiters": CLEAN.replace("\n", ",,,\n").replace("correct,,,", "correct"),
    "empty first column": "".join("," + line for line in CLEAN.splitlines(keepends=True)),
    "heading on two lines": CLEAN.replace("correct", 'correct,"Note,\nif any"'),
    "short rows": CLEAN.replace("correct", "correct,note,more"),
    "header again": CLEAN.replace("Åsa", HEADER + "Åsa"),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_every_saved_form_reads_like_the_clean_file(tmp_path, form):
    log = read_log(saved(tmp_path, SAVED_FORMS[form]))
    assert answers(log) == EXPECTED
    assert log.skipped == {}


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
@pytest.mark.parametrize("name", ["é", "Ñandú", "Søren Ærø", "x² ± ½ × ¾ §§§"])
def test_one_accent_far_down_a_file_is_decoded(tmp_path, encoding, name):
    text = HEADER + "ann,sums,1\n" * 3000 + f"ann,{name},0\n"
    assert set(read_log(saved(tmp_path, text.encode(encoding))).concepts) == {"sums", name}


@pytest.mark.parametrize(
    ("name", "encoding", "as_read"),
    [
        ("Zoë", "cp1252", "Zoë"),
        ("Иван", "cp1251", "Èâàí"),
        ("Jiří", "cp1250", "Jiøí"),
        ("数", "shift-jis", r"\\x90”"),
    ],
)
def test_a_guessed_encoding_is_shown_with_its_fix(tmp_path, caplog, name, encoding, as_read):
    text = HEADER + "ann,sums,1\r\n" * 3000 + f"{name},sums,0\r\nbo,sums,1\r\n"
    for certain in ("utf-8", "utf-16"):
        assert name in read_log(saved(tmp_path, text.encode(certain))).learners
    assert not caplog.messages
    read_log(saved(tmp_path, text.encode(encoding)))
    (notice,) = caplog.messages
    assert f"as in '{as_read},sums,0'" in notice
    assert "save it as CSV UTF-8" in notice


def test_rows_are_numbered_as_in_a_spreadsheet(tmp_path):
    text = '"A title\non two lines"\n\nlearner,concept,correct,note\na,x,1,"one\ntwo"\n\na,x,0,\n'
    assert read_log(saved(tmp_path, text)).row.tolist() == [4, 6]


@pytest.mark.parametrize(
    ("rows", "concepts"),
    [
        ('a\t"x\t1\na\ty"\t0\n', ('"x', 'y"')),
        ('"a\tx"\t1\n', ('x"',)),
        ('a\t"x\ty"\t1\n', ("x\ty",)),
        ('a\t"x""y"\t1\n', ('x"y',)),
    ],
)
def test_a_file_with_tabs_is_unquoted_only_if_that_evens_its_rows(tmp_path, rows, concepts):
    assert read_log(saved(tmp_path, HEADER.replace(",", "\t") + rows)).concepts == concepts


def test_a_header_of_chosen_names_is_found_below_a_title(tmp_path):
    path = saved(tmp_path, "Student,all\nwer;was;wie\nann;sums;1\n")
    log = read_log(path, columns={"learner": "wer", "concept": "was", "correct": "wie"})
    assert answers(log) == [("ann", "sums", None, 1)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\ufeff\n\n", "is empty"),
        (HEADER, "no answers"),
        (HEADER + ",,\n", "no answers"),
        (HEADER + "a,,1\n", "1 with no concept"),
        ("a,x,1\nb,x,0\n", "no learner column"),
        (HEADER + "a,x,0,9\n", "row 2: 4 cells"),
        (HEADER + "a,x,0,,,9\na,x,1\n", "row 2: 6 cells"),
        (HEADER + "a,x,1\n\na,Fractions, mixed, hard,1\n", "row 4: 5 cells"),
        (HEADER + 'a,x,1\na,"x,1\na,x,1\n', "row 3: a quote"),
        ('learner,concept,correct,note\na,x,1,"so\na,x,0,\na,x,1,"so"\n', "row 2: a quote"),
        (HEADER + 'a,"x,1\na,y",0\n', "row 2: a quote"),
        (HEADER + 'a,"x\ny",0\n', "row 2.*several lines"),
        ("learner,concept,correct,correct\na,x,1,0\n", "two columns named 'correct'"),
        (HEADER + "1.23457E+11,x,1\n", "row 2.*lost digits"),
        (b"PK\x03\x04\x14\x00", "damaged"),
        (b"PAR1\x15\x04", "damaged"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "damaged"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cut short"),
        (HEADER + 'a,x,1\na,"x,1\n', "row 3: a quote"),
        ('// Export\n{"learner": "a"}\n', "row 1: this is not JSON"),
        (bytes(range(256)), "not text"),
        (HEADER + "a,x\0y,1\n", "NUL"),
    ],
)
def test_a_broken_file_is_named_with_its_fault(tmp_path, content, message):
    with pytest.raises(InputError, match=f"log.csv.*{message}"):
        read_log(saved(tmp_path, content))


def test_a_missing_file_and_a_folder_are_told_apart(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv: No such file"):
        read_log(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="is a folder"):
        read_log(tmp_path)


names = st.text("aZ07é漢 ,;\t\"'=^()-.", min_size=1, max_size=6).map(str.strip).filter(bool)


@settings(derandomize=True, max_examples=40)
@given(
    rows=st.lists(st.tuples(names, names, names, st.floats(0, 1)), min_size=1, max_size=8),
    delimiter=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_what_is_written_is_read_back(tmp_path_factory, rows, delimiter, quoting, encoding):
    header = ["learner", "concept", "item", "correct"]
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows([header, *rows])
    path = saved(tmp_path_factory.getbasetemp(), text.getvalue().encode(encoding))
    expected = sorted(rows, key=lambda row: row[0])
    assert answers(read_log(path)) == expected
    assert answers(read_log(pd.DataFrame(rows, columns=header))) == expected


def test_forget_se(forget_se):
    summary = check(forget_se, columns={"concept": "sequence_id", "time": "log_id"})
    assert check(forget_se) == summary
    plain = pd.read_csv(forget_se)
    assert (summary["learners"], summary["answers"], len(summary["concepts"])) == (186, 10_873, 10)
    assert summary["mean_correct"] == pytest.approx(plain["correct"].mean())
    seconds = plain["log_id"].max() - plain["log_id"].min()
    assert summary["span_days"] == pytest.approx(seconds / 86_400)
