"""School systems' exports: their versions and languages, and how people save them again."""

import gzip
import io
import json

import pandas as pd
import pytest

import school_exports as made
from ebbtrace import InputError, check, read_log
from log_files import answers, saved, workbook

NAMES = ["Zoë One", "Pupil Two", "Pupil Three"]
ATTEMPTS = list(made.attempts(NAMES))
RESAVED = {
    "semicolons": lambda rows: made.as_csv(rows, ";"),
    "tabs in UTF-16": lambda rows: made.as_csv(rows, "\t").encode("utf-16"),
    "a byte-order mark": lambda rows: made.as_csv(rows).encode("utf-8-sig"),
    "Windows-1252": lambda rows: made.as_csv(rows).encode("cp1252"),
    "a title": lambda rows: made.as_csv([["Year 7"], [], *rows]),
    "empty cells": lambda rows: made.as_csv([[*row, "", ""] for row in [*rows, []]]),
    "gzip": lambda rows: gzip.compress(made.as_csv(rows).encode()),
    "a workbook": lambda rows: workbook(notes=[["Marked"]], marks=[[*map(typed, r)] for r in rows]),
    "pandas": lambda rows: pd.read_csv(io.StringIO(made.as_csv(rows))).to_csv(),
    "twice": lambda rows: made.as_csv(rows) * 2,
}


def typed(cell):
    return float(cell) if cell.replace(".", "").isdigit() else cell


@pytest.mark.parametrize("system", [*made.ALL_TABLES, "xapi"])
def test_each_mark_reaches_its_learner(tmp_path, system):
    log = read_log(saved(tmp_path, made.exported(system, ATTEMPTS), "Fractions.csv"))
    found = {
        log.names.get(id_, id_): log.correct[log.learner == n].tolist()
        for n, id_ in enumerate(log.learners)
    }
    assert found == {
        made.email(name) if system == "forms" else name: [
            float(mark > 0) if system == "kahoot" else mark / 2 for mark in marks
        ]
        for name, _, marks in ATTEMPTS
    }
    assert (log.concepts, len(log.items)) == (("Fractions",), 3)


@pytest.mark.parametrize("form", RESAVED)
@pytest.mark.parametrize("system", made.ALL_TABLES)
def test_a_file_saved_again_reads_the_same(tmp_path, system, form):
    rows = made.ALL_TABLES[system](ATTEMPTS)
    clean = read_log(saved(tmp_path, made.as_csv(rows)))
    again = saved(tmp_path, RESAVED[form](rows))
    if form == "twice" and system in ("gradebook", "blackboard"):
        with pytest.raises(InputError, match=r"is on two rows|the same rows follow"):
            read_log(again)
        return
    log = read_log(again)
    assert (answers(log), str(log.time)) == (answers(clean), str(clean.time))


@pytest.mark.parametrize(
    "text",
    [
        'Nachname,Vorname,E-Mail-Adresse,Status,Begonnen,Beendet,Dauer,"Bewertung/4,00",'
        '"F 1 /2,00","F 2 /1,00","F 3 /1,00"\nEins,Kind,k@example.com,Beendet,'
        '"9. März 2026  08:28","9. März 2026  08:34",6 Min,"1,50","1,50",Bewertung notwendig,'
        '"-0,25"\nGesamtdurchschnitt,,,,,,,"1,50","1,50",-,"0,00"',
        'Apellido(s),Nombre,Estado,Comenzado el,Finalizado,"Calificación/3,00","P. 1 /2,00",'
        '"P. 2 /1,00"\nUno,Niño,Finalizado,9 de marzo de 2026  08:28,'
        '"lunes, 9 de marzo de 2026, 8:34 a. m.","1,50","1,50","0,00"',
        "Zeitstempel,Nutzername,Gesamtpunktzahl,A,A [Punktzahl],A [Feedback],B,B [Punktzahl],"
        "B [Feedback]\n2026/03/09 9:34:00 AM MEZ,k@example.com,3 / 5,x,3.00 / 4,,y,0.00 / 1,",
        "Name,ID,Abschnitt,Abschnitt-ID,abgegeben,Versuch,1: A,4.0,2: B,1.0,3: Text,0.0,Punkte\n"
        "Kind,7,7A,1,2026-03-09 08:34:00 UTC,1,x,3.0,y,0.0,z,0.0,3.0",
        "Student,ID,Date,Quiz (81),Test (82),Current Score\n"
        "  Points Possible,,,4,10,(read only)\nPupil,7,2026-03-09 08:34,3,0,21",
    ],
    ids=["Moodle de", "Moodle es", "Forms de", "Canvas de", "a row of maxima"],
)
def test_other_languages_and_layouts(tmp_path, text):
    log = read_log(saved(tmp_path, text))
    assert log.correct.tolist() == [0.75, 0]
    assert str(pd.Timestamp(log.time[0], unit="s")) == "2026-03-09 08:34:00"


def test_kahoots_workbook_gives_the_game_and_its_day(tmp_path):
    rows = made.kahoot(ATTEMPTS)
    rows[0][4] = "Answer Status"
    rows += [["4 Poll", "Fun?", NAMES[0], "no", "Incorrect", 0], ["5", "Why?", "x", "", "Wrong", 0]]
    overview = [["Fractions"], ["Played on", None, "9 Mar 2026"]]
    summary = [["Rank", "Player", "Q1", "Why 1?"], [1, NAMES[0], 900, "so"]]
    book = workbook(Overview=overview, Summary=summary, **{"RawReportData Data": rows})
    log = read_log(saved(tmp_path, book))
    assert (log.concepts, len(log), set(log.time)) == (("Fractions",), 9, {1_773_014_400})


def test_xapi_in_any_wrapping_and_voided_from_a_later_file(tmp_path):
    found = made.statements(ATTEMPTS)
    pages = [{"statements": found[:4]}, {"statements": found[4:]}]
    texts = ["\n".join(map(json.dumps, each)) for each in (found, pages)]
    texts += ["\n".join(json.dumps(page, indent=2) for page in pages), json.dumps(found, indent=1)]
    logs = [answers(read_log(saved(tmp_path, text))) for text in texts]
    assert logs == [logs[0]] * 4
    saved(tmp_path, json.dumps([made.voiding(found[0])]), "later.json")
    assert check(tmp_path)["answers"] == len(found) - 1


def test_a_table_of_concepts_may_name_questions_with_or_without_their_quiz(tmp_path):
    quiz = saved(tmp_path, made.exported("moodle", ATTEMPTS), "week 1.csv")
    table = pd.DataFrame({"item": ["week 1: Q. 1", "Q. 1", "Q. 2"], "concept": list("abc")})
    found = check(quiz, concepts=table)
    assert (found["concepts"], found["answers"]) == (["a", "c", "week 1"], 9)
    assert not any("is the concept" in note for note in found["notes"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Timestamp,Total score,A,A [Score]\n2026/03/09 9:34,1 / 1,x,1 / 1", "no name or email"),
        ("Student,Q1,Q2\nPupil,3,1", r"row 2, column 'Q1'.*as in Q1 /4.*--out-of"),
        ("Student,Q1 /2\nPupil,3", "not between 0 and 2"),
        ("student,topic,points\nPupil,sums,3", "--out-of, or in a column named max points"),
        ("student,topic,points,max\nPupil,sums,5,4", "not between 0 and its 'max'"),
        ("Surname,First name,Started on,Grade/10.00\nOne,Pupil,,5", "Marks for each question"),
        ("name,id,submitted,1: A,2.0,2: B,two,score\nPupil,7,,x,1,y,1,2", "'2: B' is not part"),
        ("No,ID,Name,Q1\n1,1,Ann,1\n2,1,Cy,1", "has two names"),
        ("Student,Class,Q1 /1\nAnn,7A,1\nStudent,Class,Q1 /2\nBo,7A,1", "heads another quiz"),
        ("Timestamp,Score,Name,Q1\n2026-03-09,1 / 2,Ann,Yes", "Download responses"),
        ("Player,Question,Answer Status\nSam,A,Correct\nsam,A,Correct", "nickname"),
        ("Name,SectionNames,ItemID,ItemType,EarnedPoints\nPupil,7A,1,choice,1", "New Quizzes"),
        ("ada,Fractions,1\nbo,Score,0", "^(?!.*(ada|bo)).*no row of column names"),
        ('who,what,how\nada,"a,b,c",Score', "only 'who', 'what', 'how'"),
        ("learner,correct\nada,1", "^(?!.*--column).*no concept column.*--concepts"),
        ('{\n "data": [\n  {"learner": "ada"}\n ]\n}', "^(?!.*not JSON).*no learner column"),
        ('learner,item,concept,correct\na,"q1,sums,1\nb,q2",sums,1', "row 2: a quote"),
    ],
)
def test_messages_name_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_log(saved(tmp_path, text))


def test_a_gradebooks_totals_and_averages_are_no_answers(tmp_path):
    text = "Student,Q2(a) /4,Angle sum /4,Test /8,Q2 Total /4\nAnn,1,3,4,1\nAvg,1,3,4,1"
    assert [each[2:] for each in answers(read_log(saved(tmp_path, text)))] == [
        ("log: Q2(a)", 0.25),
        ("log: Angle sum", 0.75),
    ]


@pytest.mark.parametrize("extra", ["Started,Grade/10", "Test,Test [Score]", "completed,note"])
def test_a_whole_log_stays_one_whatever_else_it_has(tmp_path, extra):
    text = f"learner,concept,correct,{extra}\na,F,1,2026-03-04,x\na,F,0,,y"
    assert len(read_log(saved(tmp_path, text))) == 2


def test_an_id_in_two_classes_is_one_person(tmp_path):
    text = "Student,Email,Class,Q1\nPupil,a@example.com,7A,1\nPupil,a@example.com,7B,0"
    assert read_log(saved(tmp_path, text)).learners == ("a@example.com",)


def test_unused_times_are_mentioned(tmp_path):
    text = "learner,concept,correct,handed in,submitted\nada,sums,1,2026-03-09 08:34,yes"
    (note,) = check(saved(tmp_path, text))["notes"]
    assert '--column "time=handed in"' in note


def test_research_exports_as_r_writes_them(tmp_path):
    steps = "Anon.Student.Id,Problem.Name,First.Attempt,KC..Default.\na,p,correct,sums"
    assert read_log(saved(tmp_path, steps)).concepts == ("sums",)
    skills = "user_id,assistment_id,correct,skill_id,skill_name\n1,1,1,NA,NA\n1,2,1,5,sums"
    assert read_log(saved(tmp_path, skills)).concepts == ("sums",)
