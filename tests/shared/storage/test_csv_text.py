"""`write_csv` writes what `DataFrame.to_csv` would."""

import numpy as np
import pandas as pd
import pytest

from ebbtrace.storage.outputs import write_csv

NAMES = ["plain", "a, b", 'say "hi"', "two\nlines", " padded ", "分数", "كسور", "", None, "-12"]
TABLE = pd.DataFrame(
    {
        "name": NAMES,
        "kind, of": pd.Categorical(NAMES),
        "any": pd.Series(NAMES, dtype=object),
        "flag": [True, False] * 5,
        "maybe": pd.array([True, None] * 5, "boolean"),
        "id": [2**62 + 1, -3] * 5,
        "count": pd.array([7, None] * 5, "Int64"),
        "share": [1 / 3, 1, 0, -0.0, np.nan, np.inf, 1e-300, 999999999.7, 0.99999999996, -1e30],
        "single": np.float32([0.1, 12345.678] * 5),
        "day": pd.to_datetime(["2026-03-04", None] * 5),
        "moment": pd.to_datetime(["2026-03-04 00:00", "2026-03-04 14:30"] * 5),
    }
)


@pytest.mark.parametrize(
    "table",
    [TABLE, TABLE[:0], TABLE[["name"]], TABLE[["share"]], pd.concat([TABLE, TABLE])[3:]],
    ids=["whole", "empty", "one text", "one number", "in pieces"],
)
def test_the_text_is_that_of_pandas(table, tmp_path, monkeypatch):
    monkeypatch.setattr("ebbtrace.storage.csv_text._ROWS_AT_ONCE", 8)
    write_csv(path := tmp_path / "table.csv", table)
    assert path.read_bytes() == table.to_csv(index=False, float_format="%.9g").encode()


def test_numbers_of_any_size_keep_nine_digits(tmp_path):
    rng = np.random.default_rng(0)
    powers = 10.0 ** np.arange(-12, 12)
    numbers = [*rng.normal(size=5000) * rng.choice(powers, 5000), *powers, *np.nextafter(powers, 0)]
    write_csv(path := tmp_path / "table.csv", pd.DataFrame({"x": numbers}))
    assert [*map(float, path.read_text().split()[1:])] == [float(f"{x:.9g}") for x in numbers]


def test_formulas_get_an_apostrophe_and_a_carriage_return_is_quoted(tmp_path):
    write_csv(path := tmp_path / "table.csv", pd.DataFrame({"x": ["=1,2", " @a", "-b", "c\rd"]}))
    assert pd.read_csv(path)["x"].tolist() == ["'=1,2", "' @a", "'-b", "c\rd"]


@pytest.mark.parametrize("ending", ["txt", "csv.gz", "csv.bz2", "csv.xz", "zip", "tar", "tar.gz"])
def test_blocks_are_packed_by_the_ending(ending, tmp_path):
    write_csv(plain := tmp_path / "table.csv", TABLE)
    write_csv(packed := tmp_path / f"table.{ending}", iter([TABLE[:0], TABLE[:4], TABLE[4:]]))
    pd.testing.assert_frame_equal(pd.read_csv(packed), pd.read_csv(plain))
