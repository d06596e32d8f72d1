"""Workbooks, Parquet, JSON and packed files."""

import bz2
import gzip
import json
import lzma
import re
from datetime import UTC, date, datetime, time
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ebbtrace.errors import InputError
from ebbtrace.logs.reader import read_log
from log_files import answers, frame, saved, workbook, zipped

HEADER = ["learner", "concept", "correct"]
CSV = b"learner,concept,correct\nann,sums,1\n"
WRITERS = {
    "csv": lambda table, path: table.to_csv(path, index=False),
    "csv.gz": lambda table, path: table.to_csv(path, sep=";", decimal=","),
    "tsv.zip": lambda table, path: table.to_csv(path, sep="\t", encoding="utf-16"),
    "xlsx": lambda table, path: table.to_excel(path, startrow=2, startcol=1),
    "ods": lambda table, path: table.to_excel(path, index=False, engine="odf"),
    "parquet": lambda table, path: table.set_index("learner").to_parquet(path),
    "jsonl": lambda table, path: table.to_json(
        path, orient="records", lines=True, date_format="iso"
    ),
    "json.xz": lambda table, path: table.to_json(
        path, orient="records", indent=2, date_format="iso"
    ),
}
names = st.text("aZ07é漢 ,;\"'^()-.", min_size=1, max_size=6).map(str.strip).filter(bool)
rows = st.tuples(
    names | st.sampled_from(["007", "7", "NA"]),
    names,
    names,
    st.integers(0, 1000).map(lambda points: points / 1000),
    st.integers(0, 10**7),
)


@pytest.mark.parametrize("suffix", WRITERS)
@settings(derandomize=True, max_examples=10, deadline=None)
# The reader counts a repeated answer once, and refuses a time that is years from the rest.
@given(
    later=st.lists(rows, min_size=1, max_size=8, unique_by=lambda row: (row[0], row[2], row[4])),
    start=st.integers(10**9, 2 * 10**9),
)
def test_what_is_written_is_read_back(tmp_path_factory, suffix, later, start):
    written = [(*row[:4], start + row[4]) for row in later]
    table = pd.DataFrame(written, columns=["learner", "concept", "item", "correct", "time"])
    path = tmp_path_factory.getbasetemp() / f"log.{suffix}"
    WRITERS[suffix](table.assign(time=pd.to_datetime(table["time"], unit="s")), path)
    log, expected = read_log(path), sorted(written, key=lambda row: (row[0], row[4]))
    assert answers(log) == [row[:4] for row in expected]
    assert log.time.tolist() == [row[4] for row in expected]


@pytest.mark.parametrize(
    "pack",
    [
        gzip.compress,
        bz2.compress,
        lzma.compress,
        lambda data: pa.compress(data, "zstd", asbytes=True),
        lambda data: zipped({"a/": "", "a/log": data, "README.txt": "Hi", "__MACOSX/._log": "x"}),
    ],
)
def test_any_format_may_be_packed_whatever_its_name(tmp_path, pack):
    for content in (CSV, frame(correct=[1]).to_parquet(), workbook(a=[HEADER, ["ann", "sums", 1]])):
        assert answers(read_log(saved(tmp_path, pack(content)))) == [("ann", "sums", None, 1)]


def test_an_archive_of_several_files_asks_which(tmp_path):
    path = saved(tmp_path, zipped({"a.csv": CSV, "b.csv": CSV.replace(b"ann", b"bo")}), "logs.zip")
    with pytest.raises(InputError, match=r"'a.csv', 'b.csv'.*logs.zip#a.csv"):
        read_log(path)
    assert read_log(f"{path}#b.csv").learners == ("bo",)


def test_cells_of_a_workbook_keep_their_meaning(tmp_path):
    def style(sheet):
        sheet["C4"].number_format = "0%"
        sheet.merge_cells("A1:E1")
        sheet.merge_cells("A4:A5")

    cells = [
        ["Quiz results"],
        [],
        ["Student ID", "Skill", "Score (%)", "Date", "Time"],
        [123456789012, 7, 0.85, date(2026, 3, 4), time(9, 15)],
        [None, "007", True, datetime(2026, 3, 5), time(0, 0)],
    ]
    log = read_log(saved(tmp_path, workbook(style, quiz=cells), "log.xlsx"))
    assert answers(log) == [("123456789012", "7", None, 0.85), ("123456789012", "007", None, 1)]
    moments = [datetime(2026, 3, 4, 9, 15, tzinfo=UTC), datetime(2026, 3, 5, tzinfo=UTC)]
    assert log.time.tolist() == [moment.timestamp() for moment in moments]
    assert log.row.tolist() == [4, 5]


def test_an_excel_97_workbook():
    """Its second sheet has a title, a merged id, a percentage, a boolean and dates."""
    log = read_log(Path(__file__).parent / "stored" / "quiz.xls")
    assert answers(log) == [
        ("123456789012", "7", None, 0.85),
        ("123456789012", "007", None, 1),
        ("Иван", "Größe", None, 0),
    ]
    moments = ["2026-03-04 09:15", "2026-03-05 00:00", "2026-03-05 14:30"]
    assert log.time.tolist() == [pd.Timestamp(moment).timestamp() for moment in moments]
    assert log.row.tolist() == [4, 5, 6]


def test_the_sheet_with_the_needed_columns_is_read(tmp_path):
    book = workbook(
        empty=[],
        notes=[["Student", "Remark"], ["ann", "Good"]],
        answers=[["learner", "item", "correct"], ["ann", "q1", 1]],
        items=[["item", "concept"], ["q1", "sums"]],
    )
    path = saved(tmp_path, book, "log.xlsx")
    assert answers(read_log(path, concepts=path)) == [("ann", "sums", "q1", 1)]
    with pytest.raises(InputError, match="no concept column, only 'learner', 'item'"):
        read_log(path)


def test_two_sheets_of_answers_ask_which(tmp_path):
    book = workbook(May=[HEADER, ["ann", "x", 1]], June=[[*HEADER, "item"], ["bo", "x", 1, "q"]])
    path = saved(tmp_path, book, "log.xlsx")
    for unsettled in (path, f"{path}#July"):
        with pytest.raises(InputError, match=r"'May', 'June'.*log.xlsx#May"):
            read_log(unsettled)
    assert read_log(f"{path}#June").learners == ("bo",)


@pytest.mark.parametrize(
    "pack",
    [
        bytes,
        gzip.compress,
        lambda book: zipped({"a.xlsx": book}),
        lambda book: zipped({"a #1.xlsx": book, "b.csv": CSV}),
    ],
)
def test_the_choice_that_a_message_offers_works(tmp_path, pack):
    sheets = {"Quiz #1": [HEADER, ["cy", "x", 1]], "Quiz #2": [HEADER, ["bo", "x", 1]]}
    name = str(saved(tmp_path, pack(workbook(**sheets)), "class #3"))
    while not name.endswith("Quiz #1"):
        with pytest.raises(InputError, match="Choose one") as refusal:
            read_log(name)
        name = re.search("as in '(.*)', or", str(refusal.value))[1]
    assert read_log(name).learners == ("cy",)
    assert read_log(name.replace("Quiz #1", "Quiz #2")).learners == ("bo",)


def test_a_name_with_a_hash_is_not_cut_short_or_passed_over(tmp_path):
    with pytest.raises(InputError, match=r"class #3\.csv: No such file"):
        read_log(tmp_path / "class #3.csv")
    with pytest.raises(InputError, match="no sheet or file 'May'"):
        read_log(f"{saved(tmp_path, CSV)}#May")


def test_json_types_and_keys_may_vary(tmp_path):
    records = [
        {"learner": 7, "concept": ["a", "b"], "correct": True, "device": {"os": "x"}},
        {"correct": "50%", "learner": "007", "concept": "a", "item": 2**63 + 1},
        {"learner": 7, "concept": None, "correct": 0},
    ]
    log = read_log(saved(tmp_path, "\n\n".join(map(json.dumps, records))))
    assert answers(log) == [("007", "a", str(2**63 + 1), 0.5), ("7", "a|b", None, 1)]
    assert (log.row.tolist(), log.skipped) == ([3, 1], {"no concept": 1})


@pytest.mark.parametrize("value", ["9" * 5000, "[" * 100_000], ids=["long", "deep"])
def test_json_past_the_parsers_limits_is_refused(tmp_path, value):
    with pytest.raises(InputError, match="from row 1: a number is too long, or lists nest"):
        read_log(saved(tmp_path, f'{{"learner": {value}}}\n'))


@pytest.mark.parametrize(
    ("line", "fault"), [('{"learner": ', "is not JSON"), ("[1]", "value is not an object")]
)
def test_a_broken_json_line_is_named(tmp_path, line, fault):
    with pytest.raises(InputError, match=f"row 2: this {fault}"):
        read_log(saved(tmp_path, f'{{"learner": "a"}}\n{line}\n'))


def test_parquet_keeps_long_ids_beside_gaps_and_lists(tmp_path):
    ids = pd.array([2**60 + 1, None, 2**60], dtype="Int64")
    table = frame(learner=ids, concept=[["a", "b"], ["a"], ["b"]], extra=[{"a": 1}] * 3)
    log = read_log(saved(tmp_path, table.to_parquet()))
    assert answers(log) == [(str(2**60), "b", None, 1), (str(2**60 + 1), "a|b", None, 1)]
