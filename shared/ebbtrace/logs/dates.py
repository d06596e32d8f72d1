"""Dates and times of day as people write them.

The two are parsed apart: even ten million answers have few distinct days and clock readings.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ebbtrace.arrays import Flags, Floats, Integers
from ebbtrace.choices import DateOrder
from ebbtrace.logs.formats.column import Column, to_numbers

NOT_A_TIME = "is not a date and time. Write it like 2026-03-04 14:30, or as Unix seconds."
CLOCK = (
    r"(?P<hour>[0-9]{1,2}):(?P<minute>[0-5][0-9])(?::(?P<second>[0-5][0-9](?:[.,][0-9]+)?))?"
    r" *(?:(?P<half>[ap])\.?m\.?)? *(?:z|utc|gmt)? *"
    r"(?:(?P<sign>[+-])(?P<zone_hours>[01]?[0-9])(?::?(?P<zone_minutes>[0-5][0-9]))?\b)?"
)
_FILLER = re.compile(r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*|st|nd|rd|th|of|at|t")
_UNAMBIGUOUS = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y")
_AMBIGUOUS = {"dmy": ("%d %m %Y", "%d %m %y"), "mdy": ("%m %d %Y", "%m %d %y")}
_MONTH = re.compile(
    r"\b(?=(...))(?:january|february|march|april|june|july|august|sept|september|october|november"
    r"|december)\b"
)


def read_dates(column: Column, date_order: DateOrder | None) -> Floats:
    """For each text, its Unix seconds. A time without a zone is taken as UTC."""
    days, day_codes, seconds = _days_and_clocks(column.texts)
    midnights = ([_midnight(day, _UNAMBIGUOUS + f) for day in days] for f in _AMBIGUOUS.values())
    # To the microsecond, as Arrow reads it, so that a time is the same in any company.
    dmy, mdy = (np.round(np.array(each)[day_codes] + seconds, 6) for each in midnights)
    column.refuse(np.isnan(dmy) & np.isnan(mdy), NOT_A_TIME)
    if date_order is not None:
        times: Floats = dmy if date_order == "dmy" else mdy
        column.refuse(np.isnan(times), f"does not fit --date-order {date_order}. Correct either.")
        return times
    year_may_lead = days.str.fullmatch(r"\s*\d\d-\d\d-\d\d(\D.*)?").to_numpy(dtype=bool)
    return _settled(column, dmy, mdy, year_may_lead[day_codes])


def _days_and_clocks(texts: "pd.Series[str]") -> tuple["pd.Series[str]", Integers, Floats]:
    """The distinct days and, for each text, its day and its seconds after midnight UTC."""
    (head, heads), (tail, tails) = _halves(texts)
    has_clock = tails.ne("").to_numpy(dtype=bool)[tail]
    parts = heads.str.extract(r"(?s)^(?P<before>.*?)(?P<hour>[0-9]{0,2})$")
    before, hour = parts["before"], parts["hour"]
    clocks = "0:" + tails.str.removesuffix(":")
    after = clocks.str.replace(f"^{CLOCK}", "", regex=True).mask(tails == "", "")
    start_codes, starts = pd.factorize(pd.concat([heads, before]))
    end_codes, ends = pd.factorize(after)
    day_codes, pairs = pd.factorize(
        start_codes[head + len(heads) * has_clock] * len(ends) + end_codes[tail]
    )
    days = pd.Series(starts[pairs // len(ends)] + " " + ends[pairs % len(ends)])
    hours = np.where(has_clock, hour.replace("", "nan").astype(float).to_numpy()[head], 0)
    return days, day_codes, _clock_seconds(hours, clocks, tail)


def _halves(texts: "pd.Series[str]") -> Iterator[tuple[Integers, "pd.Series[str]"]]:
    """What comes before and after the first colon, each as codes and distinct texts.

    Patterns are too slow for every text, and this cut needs none. The second half keeps a colon
    at its end, so it is empty only where there is no clock.
    """
    halves = pc.split_pattern(pa.array(texts + ":"), ":", max_splits=1)
    for side in (0, 1):
        codes, distinct = pd.factorize(pc.list_element(halves, side).to_pandas())
        yield codes.astype(np.int32), pd.Series(distinct).str.lower()


def _settled(column: Column, dmy: Floats, mdy: Floats, year_may_lead: Flags) -> Floats:
    """The one reading that fits every date."""
    ask = "Pass --date-order dmy or --date-order mdy, or write dates like 2026-03-04."
    column.refuse(year_may_lead, f"may start with its year. {ask}")
    not_dmy, not_mdy = np.isnan(dmy), np.isnan(mdy)
    if not_dmy.any() and not_mdy.any():
        other = column.rows[not_mdy[column.codes].argmax()]
        column.refuse(
            not_dmy, f"has its month first, but row {other} has its day first. Write all alike."
        )
    if not_dmy.any():
        return mdy
    if not not_mdy.any():
        column.refuse(dmy != mdy, f"may have its day or its month first. {ask}")
    return dmy


def _midnight(day: str, formats: tuple[str, ...]) -> float:
    words = re.findall(r"[0-9]+|[^\W\d]+|[+:]", _MONTH.sub(r"\1", day))
    spaced = " ".join(word for word in words if not _FILLER.fullmatch(word))
    for candidate in formats:
        with suppress(ValueError):
            return datetime.strptime(spaced, candidate).replace(tzinfo=UTC).timestamp()
    return np.nan


def _clock_seconds(hours: Floats, clocks: "pd.Series[str]", codes: Integers) -> Floats:
    """Seconds after midnight UTC, or NaN. `clocks[codes]` holds all but the hours."""
    parts = pc.extract_regex(pa.array(clocks), CLOCK)

    def text(part: str) -> "pd.Series[str]":
        return pd.Series(pc.struct_field(parts, part).to_pandas()).fillna("")

    def number(part: str) -> Floats:
        return np.nan_to_num(to_numbers(text(part)))

    zone = np.where(text("sign") == "-", -1, 1) * (
        60 * number("zone_hours") + number("zone_minutes")
    )
    rest = (
        60 * (number("minute") - zone)
        + number("second")
        + 12 * 3600 * (text("half") == "p").to_numpy()
    )
    has_half = text("half").ne("").to_numpy(dtype=bool)[codes]
    seconds = 3600 * np.where(has_half, hours % 12, hours) + rest[codes]
    return np.where(hours <= np.where(has_half, 12, 23), seconds, np.nan)
