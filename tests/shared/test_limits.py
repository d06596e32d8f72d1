"""Inputs past the limits. Most limits are lowered here, so that the files can be small."""

import bz2
import gzip
import lzma

import pandas as pd
import pyarrow as pa
import pytest

import ebbtrace
from ebbtrace import limits
from ebbtrace.curricula.file import read_curriculum
from ebbtrace.errors import InputError
from ebbtrace.logs.reader import read_log
from ebbtrace.model import file as model_file
from ebbtrace.model.curriculum import Curriculum
from log_files import frame, saved, workbook, zipped

HEADER = ["learner", "concept", "correct"]


def test_a_thousand_concepts_are_read_saved_and_forecast(model, tmp_path):
    log = read_log(frame(learner=[index % 50 for index in range(1000)], concept=range(1000)))
    ebbtrace.save_model(model.including(log.concepts), tmp_path / "m.ebb")
    assert ebbtrace.predict(tmp_path / "m.ebb", log)["p"].between(0, 1).sum() == 1000


@pytest.mark.parametrize("read", [read_log, read_curriculum])
@pytest.mark.parametrize(("role", "limit"), [("concept", "CONCEPTS"), ("item", "ITEMS")])
def test_too_many_names(monkeypatch, read, role, limit):
    monkeypatch.setattr(limits, limit, 5)
    read(frame(**{role: [*range(5), *range(5)]}))
    with pytest.raises(InputError, match=f"has 6 {role}s, and the limit is 5"):
        read(frame(**{role: range(6)}))


def test_a_model_cannot_grow_past_the_limit():
    full = Curriculum(concepts=tuple(map(str, range(limits.CONCEPTS))))
    with pytest.raises(InputError, match="4,001 concepts"):
        full.including(("one more",), ())


def test_too_many_concepts_in_one_answer_however_they_come():
    names = [str(index) for index in range(limits.CONCEPTS_PER_ANSWER + 1)]
    read_log(frame(concept=["|".join(names[1:])]))
    for table in (frame(concept=["|".join(names)]), frame(concept=names, order=1)):
        with pytest.raises(InputError, match=r"row 0.*more concepts than the limit"):
            read_log(table)


def test_a_long_cell_matters_only_where_it_is_used(tmp_path):
    long = "x" * (limits.FIELD_LENGTH + 1)
    read_log(saved(tmp_path, f"learner,concept,correct,essay\na,x,1,{long}\n"))
    with pytest.raises(InputError, match=r"row 2, column 'learner'.*longer than the limit"):
        read_log(saved(tmp_path, f"learner,concept,correct\n{long},x,1\n"))


@pytest.mark.parametrize(
    ("limit", "what"), [("ROWS", "rows"), ("COLUMNS", "columns"), ("TABLE_BYTES", "bytes")]
)
@pytest.mark.parametrize("write", [pd.DataFrame.to_csv, pd.DataFrame.to_parquet])
def test_too_large_a_table(tmp_path, monkeypatch, limit, what, write):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(InputError, match=f"{what}.*the limit is 2"):
        read_log(saved(tmp_path, write(frame(correct=[1, 0, 1]))))


BLANK = b"\n" * 8 * limits.MIB
BOMBS = {
    "gz": lambda: gzip.compress(BLANK),
    "bz2": lambda: bz2.compress(BLANK),
    "xz": lambda: lzma.compress(BLANK, preset=0),
    "zst": lambda: pa.compress(BLANK, "zstd", asbytes=True),
    "zip": lambda: zipped({"log.csv": BLANK}),
    "xlsx": lambda: zipped({"[Content_Types].xml": "", "xl/worksheets/sheet1.xml": BLANK}),
    "shared text": lambda: workbook(a=[HEADER, *[["x" * 30_000, "a", 1]] * 300]),
    "ods": lambda: zipped(
        {
            "META-INF/manifest.xml": "",
            "content.xml": '<table:table ><table:table-row table:number-rows-repeated="900000">'
            '<table:table-cell office:value-type="string"><text:p>x</text:p>',
        }
    ),
    "parquet": lambda: frame(correct=[1] * 200_000).to_parquet(),
}


@pytest.mark.parametrize("kind", BOMBS)
def test_a_small_file_that_unpacks_to_a_huge_one(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(limits, "EXPANSION_FREE_BYTES", limits.MIB)
    with pytest.raises(InputError, match="more than 300 times its size"):
        read_log(saved(tmp_path, BOMBS[kind]()))


def test_a_stray_cell_in_the_far_corner_of_a_sheet(tmp_path):
    book = workbook(lambda sheet: sheet.cell(1_048_576, 16_384, "x"), a=[HEADER, ["a", "x", 1]])
    with pytest.raises(InputError, match=r"17,179,869,184 cells.*stray cells"):
        read_log(saved(tmp_path, book))


@pytest.mark.parametrize(
    ("limit", "what"), [("MODEL_BYTES", "bytes"), ("CONCEPTS", "concepts"), ("ITEMS", "items")]
)
def test_too_large_a_model(model, tmp_path, monkeypatch, limit, what):
    path = saved(tmp_path, model_file.to_bytes(model), "m.ebb")
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(InputError, match=rf"m\.ebb has .* {what}, and the limit is 1"):
        ebbtrace.load_model(path)
