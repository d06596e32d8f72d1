"""The `time` column."""

import re
from contextlib import suppress
from dataclasses import replace
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa

from ebbtrace.arrays import Floats, Integers
from ebbtrace.choices import DateOrder
from ebbtrace.errors import InputError
from ebbtrace.logs.dates import CLOCK, NOT_A_TIME, Times, read_dates
from ebbtrace.logs.formats.column import Column
from ebbtrace.logs.formats.header import NO_VOTE
from ebbtrace.logs.formats.roles import plain
from ebbtrace.logs.formats.table import Table
from ebbtrace.logs.formats.texts import Texts

YEAR_1980, _YEAR_2200 = 315_532_800, 7_258_118_400
_SERIAL_DAYS = (32_874, 54_789)  # 1990 to 2050, as spreadsheets count days.
_COMPACT_DATE = r"(19[89]\d|20\d\d)(0[1-9]|1[0-2])([0-3]\d)(?:T?([0-2]\d)([0-5]\d)([0-5]\d)?Z?)?"


def time_column(table: Table, heading: str) -> Column:
    """The column, with each time of day joined to its row's `date`."""
    column = table.column(heading)
    dates = [name for name in table.headings if plain(name) == "date" and name != heading]
    if len(dates) != 1 or not (is_clock := column.matches(f"(?i){CLOCK}")).any():
        return column
    date = table.column(dates[0])
    # A date that was typed as one has midnight for its time.
    days = date.by_row().replaced(" 00:00:00$", "")
    joined = (days + " " + column.by_row()).masked(date.has_no_value(), "")
    joined = joined.masked(~is_clock[column.codes], column.by_row())
    return Column.of(table.name, f"{date.heading} + {heading}", joined, table.rows)


def read_times(
    column: Column, date_order: DateOrder | None, private: bool, zone: ZoneInfo | None = None
) -> Times:
    """Give each row's time and offset. The school's `zone` decides both, if it is given."""
    times, offset = _strict_iso(column.texts) or _any_form(column, date_order, private)
    column.refuse(
        (times < 0) | (times > _YEAR_2200),
        "is not between 1970 and 2200. Use dates, or Unix seconds or milliseconds.",
    )
    if zone is not None:
        # A clock without a zone is the school's own. The second pass is right across a change.
        is_local = np.isnan(offset)
        offset = _offsets(times - is_local * _offsets(times, zone), zone)
        times = times - is_local * offset
    return Times(times[column.codes], offset.astype(np.float32)[column.codes])


def _offsets(times: Floats, zone: ZoneInfo) -> Floats:
    utc = pd.to_datetime(np.floor(times), unit="s")
    local = utc.tz_localize("UTC").tz_convert(zone).tz_localize(None)
    return np.asarray((local - utc).total_seconds())


def _strict_iso(texts: Texts) -> Times | None:
    """Parse a column of ISO 8601 times with Arrow, which is fast. Return None for any other."""

    def seconds(cells: Texts, zone: str | None) -> Floats:
        kind = pa.timestamp("ns" if re.search(r"\.\d{7}", cells[0]) else "us", zone)
        cells.arrow[:1].cast(kind)  # A failing cast is slow.
        ticks = np.asarray(cells.arrow.cast(kind).cast(pa.int64()))
        if kind.unit == "us":
            return np.asarray(ticks / 1e6)
        whole, part = np.divmod(ticks, 10**9)
        return np.asarray(np.round(whole + part / 1e9, 6))

    with suppress(pa.ArrowInvalid):
        return Times(seconds(texts, None), np.full(len(texts), np.nan))
    with suppress(pa.ArrowInvalid):
        utc = seconds(texts, "UTC")
        # A pattern is too slow for every text, and they have few endings.
        ending, endings = texts.last(len("+01:00")).numbered()
        zones = endings.groups(r"(?P<zone>Z|[+-]\d\d(?::?\d\d)?)$")["zone"]
        midnights = seconds(zones.replaced("^(.)", r"1970-01-01 00:00\1"), "UTC")
        return Times(utc, (0 - midnights)[ending])
    return None


def _any_form(column: Column, date_order: DateOrder | None, private: bool) -> Times:
    if column.texts.contain(":").all():  # Then none is a number.
        return read_dates(column, date_order)
    # Numbers are dates only if most look like 20260304, as a count of seconds may do by chance.
    is_compact = column.matches(_COMPACT_DATE)
    if is_compact.mean() > 0.5:
        column.refuse(~is_compact, NOT_A_TIME)
        column = replace(column, texts=_spelt_out(column.texts))
    elif private:
        column.refuse(
            is_compact,
            f"could be a date or a count of seconds. {NO_VOTE} "
            "Write every time like 2026-03-04 14:30 or as Unix seconds, or pass --column time=.",
        )
    times = _seconds(column)
    is_date, offset = np.isnan(times), np.zeros(len(times))
    if is_date.any():
        dates = column.select(is_date[column.codes])
        times[is_date], offset[is_date] = read_dates(dates, date_order)
        column.refuse(~is_date & (times < YEAR_1980), NOT_A_TIME)
    return Times(times, offset)


def refuse_durations(column: Column, time: Floats, learner: Integers) -> None:
    """Stop if the times look like time taken: they are short, and fall as often as they rise."""
    if time.min() > 600 or np.median(time) > 600:
        return
    steps = pd.Series(time).groupby(learner).diff().dropna()
    if len(steps) >= 30 and (steps < 0).mean() > 0.25:
        raise InputError(
            f"{column.source}: column {column.heading!r} looks like how long each answer took, "
            "not when it was given. Pass --column time= to ignore it, "
            f"or --column time={column.heading} to read it as seconds from a start."
        )


def _spelt_out(compact: Texts) -> Texts:
    digits = compact.replaced("[TZ]", "") + "000000"
    return digits.replaced("^(....)(..)(..)(..)(..)(..).*", r"\1-\2-\3 \4:\5:\6")


def _seconds(column: Column) -> Floats:
    """Convert each text that is a number to seconds, and any other to NaN."""
    numbers = column.numbers()
    is_serial = (numbers >= _SERIAL_DAYS[0]) & (numbers <= _SERIAL_DAYS[1])
    if is_serial.mean() > 0.9:
        column.refuse(
            is_serial,
            "looks like a spreadsheet's count of days. "
            "Format the column as dates and save again, or use Unix seconds.",
        )
    # Since 1973, seconds, milli-, micro- and nanoseconds have had ranges that do not overlap.
    units: Floats = np.select([numbers < 1e11, numbers < 1e14, numbers < 1e17], [1, 1e3, 1e6], 1e9)
    return numbers / units
