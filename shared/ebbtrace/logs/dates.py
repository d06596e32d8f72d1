"""Dates and times of day as people write them.

The two are parsed apart: even ten million answers have few distinct days and clock readings.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pandas as pd

from ebbtrace.arrays import Floats
from ebbtrace.choices import DateOrder
from ebbtrace.tables.column import Column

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
    texts = column.texts.str.lower()
    day_codes, days = pd.factorize(texts.str.replace(CLOCK, " ", n=1, regex=True))
    clock_codes, clocks = pd.factorize(
        texts.str.replace(r"^[^:]*?([0-9]{1,2}:|$)", r"\1", n=1, regex=True)
    )
    seconds = _clock_seconds(pd.Series(clocks))[clock_codes]
    dmy, mdy = (
        np.array([_midnight(day, _UNAMBIGUOUS + formats) for day in days])[day_codes] + seconds
        for formats in _AMBIGUOUS.values()
    )
    column.refuse(np.isnan(dmy) & np.isnan(mdy), NOT_A_TIME)
    if date_order is not None:
        times: Floats = dmy if date_order == "dmy" else mdy
        column.refuse(np.isnan(times), f"does not fit --date-order {date_order}. Correct either.")
        return times
    return _settled(column, dmy, mdy)


def _settled(column: Column, dmy: Floats, mdy: Floats) -> Floats:
    """The one reading that fits every date."""
    ask = "Pass --date-order dmy or --date-order mdy, or write dates like 2026-03-04."
    column.refuse(column.matches(r"\d\d-\d\d-\d\d(\D.*)?"), f"may start with its year. {ask}")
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


def _clock_seconds(clocks: "pd.Series[str]") -> Floats:
    """Seconds after midnight UTC: 0 where there is no clock, NaN where it is impossible."""
    parts = clocks.str.extract(CLOCK)

    def number(part: str) -> Floats:
        return parts[part].str.replace(",", ".").astype(float).fillna(0).to_numpy()

    hour, has_half = number("hour"), parts["half"].notna().to_numpy()
    is_possible = hour <= np.where(has_half, 12, 23)
    hour = np.where(has_half, hour % 12 + 12 * (parts["half"] == "p"), hour)
    zone = np.where(parts["sign"] == "-", -1, 1) * (
        60 * number("zone_hours") + number("zone_minutes")
    )
    return np.where(
        is_possible, 60 * (60 * hour + number("minute") - zone) + number("second"), np.nan
    )
