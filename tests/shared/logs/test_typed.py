"""Columns of numbers and of moments are read as the texts that pandas gives for them."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import ebbtrace
from ebbtrace.logs.formats.column import Column

RNG = np.random.default_rng(0)
POWERS = 10.0 ** np.arange(-8, 20)
SPREAD = RNG.normal(size=2000) * RNG.choice(POWERS, 2000)
NUMBERS = pd.Series([*SPREAD, *SPREAD.round(), *POWERS, np.nan, np.inf, 2.0**53]) + 0
WRITTEN = ["2026-01-05 00:00", "2026-07-05 14:30:01.25", "2026-10-25 00:30", "2026-10-25 01:30"]
MOMENTS = pd.Series(pd.to_datetime([*WRITTEN, None], format="ISO8601", utc=True))


def texts_of(values):
    return Column.of("the DataFrame", "x", values, np.arange(len(values))).by_row().tolist()


@pytest.mark.parametrize(
    "kind", ["float64", "float32", "Float64", "Float32", "double[pyarrow]", "float[pyarrow]"]
)
def test_floats(kind):
    expected = NUMBERS.astype(kind).astype("str").fillna("").str.removesuffix(".0")
    assert texts_of(NUMBERS.astype(kind)) == expected.tolist()


@pytest.mark.parametrize("kind", ["Int64", "UInt64", "int64[pyarrow]"])
def test_whole_numbers(kind):
    assert texts_of(pd.Series([2**62 + 1, None, 0], dtype=kind)) == [str(2**62 + 1), "", "0"]


def test_nanoseconds_are_rounded_as_in_any_other_form():
    moments = pd.Series(pd.to_datetime(np.sort(RNG.integers(10**18, 2 * 10**18, 50))))
    table = pd.DataFrame({"learner": "a", "concept": "b", "correct": 1, "time": moments})
    slashed = table.assign(time=moments.astype("str").str.replace("-", "/"))
    assert ebbtrace.read_log(table).time.tolist() == ebbtrace.read_log(slashed).time.tolist()


def test_nan_and_na_are_one_empty_text():
    values = pd.Series(pd.arrays.ArrowExtensionArray(pa.array([np.nan, None, 1.0])))
    assert Column.of("the DataFrame", "x", values, np.arange(3)).texts.tolist() == ["", "1"]


@pytest.mark.parametrize("zone", ["Europe/Paris", "America/St_Johns", "Asia/Kathmandu"])
@pytest.mark.parametrize("in_arrow", [False, True])
@pytest.mark.parametrize("rows", [slice(None), slice(1)])
def test_moments_keep_their_offsets(zone, in_arrow, rows):
    local = MOMENTS[rows].dt.tz_convert(zone)
    time = local.astype(pd.ArrowDtype(pa.timestamp("us", zone))) if in_arrow else local
    assert texts_of(time) == time.astype("str").fillna("").tolist()
    log = ebbtrace.read_log(
        pd.DataFrame({"learner": "a", "concept": "b", "correct": 1, "time": time})
    )
    assert log.time.tolist() == [each.timestamp() for each in local.dropna()]
    assert log.utc_offset.tolist() == [each.utcoffset().total_seconds() for each in local.dropna()]
