"""Dates, clocks and counts of seconds."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ebbtrace.errors import InputError
from ebbtrace.logs.formats.column import Column
from ebbtrace.logs.reader import read_log
from ebbtrace.logs.times import read_times
from log_files import frame

MIDNIGHT = datetime(2026, 3, 14, tzinfo=UTC).timestamp()
AFTERNOON = MIDNIGHT + 14.5 * 3600


def times(cells, **options):
    """In the order of `cells`."""
    log = read_log(frame(time=cells), **options)
    return log.time[np.argsort(log.row)].tolist()


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-14 14:30",
        "2026-03-14T14:30:00.000Z",
        "2026-03-14T20:00:00+05:30",
        "2026-03-14 09:30:00 -0500",
        "2026-03-15 00:30:00+10",
        "2026-03-14 14:30:00 UTC",
        "2026/3/14 14:30",
        "14.03.2026, 14:30",
        "14/03/26 14:30",
        "3/14/2026 2:30 PM",
        "2026/03/14 3:30:00\u202fp.m. GMT+1",
        "14 Mar 2026 20:00:00,0 +530",
        "14 Mar 2026 0:30 PM -2",
        "14-Mar-26 14:30",
        "March 14th, 2026 at 2:30pm",
        "Saturday, 14 March 2026, 2:30 PM",
        "Sat Mar 14 14:30:00 2026",
        "20260314143000",
        "202603141430",
        "20260314T143000Z",
        f"{AFTERNOON:.0f}",
        f"{AFTERNOON:.0f},0",
        f"{AFTERNOON:.0f}000",
        f"{AFTERNOON:.0f}000000",
    ],
)
def test_ways_to_write_one_moment(text):
    assert times([text]) == [AFTERNOON]


@pytest.mark.parametrize("cell", ["2026-03-14", "14 Mar 2026", 20260314, "3/14/2026 12:00 AM"])
def test_ways_to_write_midnight(cell):
    assert times([cell]) == [MIDNIGHT]


@pytest.mark.parametrize("zone", [None, "UTC", "America/New_York"])
@pytest.mark.parametrize("dtype", [None, object, "category"])
def test_typed_times(zone, dtype):
    moments = pd.Series(pd.to_datetime([AFTERNOON, None, AFTERNOON + 0.5], unit="s", utc=True))
    cells = moments.dt.tz_convert(zone)
    assert times(cells.astype(dtype or cells.dtype)) == [AFTERNOON, AFTERNOON + 0.5]


def test_forms_may_be_mixed():
    assert times(["2026-03-14", "14 Mar 2026 14:30", str(MIDNIGHT)]) == [
        MIDNIGHT,
        AFTERNOON,
        MIDNIGHT,
    ]


@pytest.mark.parametrize("other", ["14 Mar 2026", "14 Mar 2026 1:00:00.1234567891 PM GMT+1"])
def test_a_time_is_the_same_whatever_other_rows_hold(other):
    text = "2026-03-14 14:30:05.654321"
    assert times([text, other], timezone="UTC")[:1] == times([text])


def test_small_numbers_are_seconds():
    assert times([0, 45_000, 4_184_209, 20_260_314]) == [0, 45_000, 4_184_209, 20_260_314]


def test_a_date_column_and_a_clock_column_are_joined():
    log = read_log(frame(Date=["2026-03-14", "", "2026-03-14"], Time=["14:30", "9:00", "0:00"]))
    assert log.time.tolist() == [MIDNIGHT, AFTERNOON]
    assert (log.columns["time"], log.skipped) == ("Date + Time", {"no time": 1})


def test_day_and_month_are_settled_by_the_column_or_asked_for():
    with pytest.raises(InputError, match=r"row 1.*'03/04/2026'.*--date-order dmy"):
        times(["03/03/2026", "03/04/2026"])
    april, march = times(["2026-04-03", "2026-03-04"])
    assert times(["03/04/2026"], date_order="dmy") == [april]
    assert times(["03/04/2026"], date_order="mdy") == [march]
    assert times(["03/04/2026", "14/03/2026"]) == [april, MIDNIGHT]
    assert times(["03/04/2026", "03/14/2026"]) == [march, MIDNIGHT]
    with pytest.raises(InputError, match="does not fit --date-order mdy"):
        times(["14/03/2026"], date_order="mdy")


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        *(
            (["2026-03-14", bad], "row 1.*not a date")
            for bad in ["2026-02-30", "now", "14:30", "March 2026", "2026", "2026-03-14 25:00"]
        ),
        (["2026-03-14 14:30 IST"], "not a date"),
        *(([f"14 Mar 2026 {bad}"], "not a date") for bad in ["14:3", "13:30 PM", "24:00", ":30"]),
        ([20260314, 20260315, 20260231], "row 2.*not a date"),
        (["14/03/2026", "03/14/2026"], "row 1.*month first, but row 0"),
        (["26-03-14"], "may start with its year"),
        ([46095.6, 46096], "count of days"),
        (["1.77350E+12"], "lost digits"),
        ([0, 5e10], "row 1.*not between"),
        ([5, -1], "row 1.*not between"),
    ],
)
def test_a_doubtful_time_names_its_row(cells, message):
    with pytest.raises(InputError, match=message):
        times(cells)


def test_time_taken_is_not_mistaken_for_when():
    taken = np.random.default_rng(0).integers(3, 90, 50).tolist()
    with pytest.raises(InputError, match="how long each answer took"):
        times(taken)
    assert read_log(frame(time=taken), columns={"time": ""}).time is None
    assert times(taken, columns={"time": "time"}) == taken


@settings(derandomize=True, max_examples=30)
@given(
    seconds=st.lists(st.integers(10**9, 2 * 10**9), min_size=1, max_size=6),
    form=st.sampled_from(
        [
            "%Y-%m-%dT%H:%M:%S%z",
            "%d/%m/%Y %H:%M:%S%z",
            "%B %d, %Y %I:%M:%S %p %z",
            "%a %b %d %H:%M:%S %z %Y",
        ]
    ),
    zone=st.sampled_from(["UTC", "Asia/Kolkata", "America/St_Johns"]),
)
def test_written_times_are_read_back(seconds, form, zone):
    moments = pd.to_datetime(seconds, unit="s", utc=True).tz_convert(zone)
    # The column is read by itself, since in a log such scattered times would be taken for typos.
    column = Column.of("log", "time", pd.Series(moments.strftime(form)), np.arange(len(seconds)))
    found = read_times(column, "dmy", private=False)
    assert found.seconds.tolist() == seconds
    assert found.offset.tolist() == [moment.utcoffset().total_seconds() for moment in moments]
