"""The table of topics, through whatever a spreadsheet does to it."""

import codecs
from pathlib import Path

import pandas as pd
import pytest

from ebbtrace import InputError, read_log
from ebbtrace.model.curriculum import Curriculum, Placement
from ebbtrace_client.weekly.topics_table import TopicsTable
from school_exports import download

PUPILS = ["Pupil A"]


def updated(folder, curriculum=None):
    """Give the topics that this run shows, and the quizzes that were new."""
    table = TopicsTable(folder, curriculum)
    log = read_log(folder, concepts=table.topics())
    return set(log.concepts), table.add_new_quizzes(log)


def test_a_new_table_opens_in_excel_with_its_accents_and_runs_no_formula(folder):
    download(folder, "Égalités", PUPILS)
    download(folder, "=1+1", PUPILS, week=1)
    assert updated(folder) == ({"Égalités", "=1+1"}, ["M7-Égalités-grades", "M7-=1+1-grades"])
    rows = "quiz,question,topic\r\nM7-Égalités-grades,,Égalités\r\nM7-=1+1-grades,,'=1+1\r\n"
    assert (folder / "topics.csv").read_bytes() == rows.encode("utf-8-sig")
    assert updated(folder) == ({"Égalités", "=1+1"}, [])


@pytest.mark.parametrize(
    ("encoding", "hers", "added"),
    [
        ("utf-8-sig", "quiz;question;topic\r\nSums;;Été\r\n", "M7-Aires, é-grades;;Aires, é\r\n"),
        ("cp1252", "quiz;question;topic\r\nSums;;Été", "\r\nM7-Aires, é-grades;;Aires, é\r\n"),
        ("utf-16", "quiz\ttopic\nSums\tÉté\n", "M7-Aires, é-grades\tAires, é\n"),
        (
            "utf-8-sig",
            'Year 7,,,\r"Topic",Marks,Taught by,Quiz\rÉté,6,"me;\rthem",sums\r,,,\r',
            '"Aires, é",,,"M7-Aires, é-grades"\r',
        ),
    ],
)
def test_rows_are_added_after_her_bytes_and_in_her_dialect(folder, encoding, hers, added):
    download(folder, "Sums", PUPILS)
    download(folder, "Aires, é", PUPILS, week=1)
    (folder / "topics.csv").write_bytes(hers.encode(encoding))
    assert updated(folder) == ({"Été", "Aires, é"}, ["M7-Aires, é-grades"])
    assert (folder / "topics.csv").read_bytes() == (hers + added).encode(encoding)
    assert updated(folder) == ({"Été", "Aires, é"}, [])


def test_the_first_accent_in_a_plain_table_brings_a_byte_order_mark(folder):
    download(folder, "É", PUPILS)
    (folder / "topics.csv").write_bytes(b"quiz,topic\n")
    updated(folder)
    rows = "quiz,topic\nM7-É-grades,É\n".encode()
    assert (folder / "topics.csv").read_bytes() == codecs.BOM_UTF8 + rows


@pytest.mark.parametrize(
    ("hers", "advice"),
    [
        (b"quiz,topic\nOld,\xe9\n", "Save it as CSV UTF-8"),
        (b"item,concept\nq,a\n", "needs a column each for quiz"),
        (b"quiz,topic\n", "If it is open, close it"),
    ],
)
def test_a_quiz_that_cannot_be_added_is_still_shown(folder, monkeypatch, caplog, hers, advice):
    def locked(*_):
        raise PermissionError(13, "Permission denied")

    download(folder, "Ułamki", PUPILS)
    (folder / "topics.csv").write_bytes(hers)
    monkeypatch.setattr(Path, "replace", locked)
    assert updated(folder)[0] == {"Ułamki"}
    assert advice in caplog.text
    assert (folder / "topics.csv").read_bytes() == hers
    assert len(list(folder.iterdir())) == 2


@pytest.mark.parametrize("hers", [b"", b"quiz,subject\nSums,a\n", b'quiz,topic\n"Sums,a\nb,c\n'])
def test_an_unreadable_table_stops_the_run_and_is_kept(folder, hers):
    download(folder, "Sums", PUPILS)
    (folder / "topics.csv").write_bytes(hers)
    with pytest.raises(InputError, match=r"Mend topics\.csv"):
        updated(folder)
    assert (folder / "topics.csv").read_bytes() == hers


def test_a_workbook_is_read_first_and_never_changed(folder):
    download(folder, "Sums", PUPILS)
    updated(folder)
    hers = pd.read_csv(folder / "topics.csv").assign(topic="Adding", week=1)
    hers.to_excel(folder / "topics.xlsx", index=False)
    before = (folder / "topics.xlsx").read_bytes()
    download(folder, "Ratios", PUPILS, week=1)
    assert updated(folder) == ({"Adding", "Ratios"}, ["M7-Ratios-grades"])
    assert (folder / "topics.xlsx").read_bytes() == before


def test_a_second_download_keeps_her_topic_whichever_came_first(folder):
    download(folder, "Sums", PUPILS)
    quiz = (folder / "M7-Sums-grades.csv").rename(folder / "M7-Sums-grades (1).csv")
    assert updated(folder)[1] == ["M7-Sums-grades"]
    table = folder / "topics.csv"
    table.write_bytes(table.read_bytes().replace(b",Sums", b",Adding"))
    for name in ("M7-Sums-grades (2).csv", "M7-Sums-grades.csv"):
        quiz = quiz.rename(folder / name)
        assert updated(folder) == ({"Adding"}, [])


def test_a_new_quiz_takes_the_shared_models_topics_and_an_old_one_is_pointed_out(folder, caplog):
    download(folder, "Quiz 1", PUPILS)
    updated(folder)
    download(folder, "Quiz 2", PUPILS, week=1)
    download(folder, "angles", PUPILS, week=2)
    links = {f"M7-Quiz {n}-grades: Q. {q}": ("Ratios",) for n in (1, 2) for q in (1, 2, 3)}
    links["M7-Quiz 2-grades: Q. 1"] = ("Area",)
    shared = Curriculum(concepts=("Angles", "Area", "Ratios"), items=tuple(links), links=links)
    assert {"Area", "Ratios"} < updated(folder, shared)[0]
    assert "'Ratios' for 'Quiz 1'" in caplog.text
    assert (folder / "topics.csv").read_text("utf-8").splitlines()[1:] == [
        "M7-Quiz 1-grades,,Quiz 1",
        "M7-Quiz 2-grades,,Ratios",
        "M7-Quiz 2-grades,Q. 1,Area",
        "M7-angles-grades,,Angles",
    ]
    assert updated(folder) == ({"Quiz 1", "Angles", "Area", "Ratios"}, [])


def test_a_curriculums_rows_for_this_school_are_written_down_as_they_are_read(folder):
    download(folder, "Quiz 8", PUPILS)
    own = {"school": "North", "quiz": "M7-Quiz 8-grades"}
    rows = Placement(**own, concepts=("Area",)), Placement(**own, items=("Q. 2",), concepts=())
    shared = Curriculum(concepts=("Area",), placements=rows)
    assert updated(folder, shared) == ({"Area"}, ["M7-Quiz 8-grades"])
    assert (folder / "topics.csv").read_text("utf-8").splitlines()[1:] == [
        "M7-Quiz 8-grades,,Area",
        "M7-Quiz 8-grades,Q. 2,(skip)",
    ]
