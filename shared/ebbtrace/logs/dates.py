"""Dates and times of day as people write them.

The two are parsed apart: even ten million answers have few distinct days and clock readings.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ebbtrace.arrays import Flags, Floats, Integers
from ebbtrace.choices import DateOrder
from ebbtrace.logs.formats.column import Column

# Some of these have other meanings too, which would change no day and no gap within one zone.
_ZONES = {
    name: offset
    for offset, names in {
        "-10": "hst",
        "-09": "akst",
        "-08": "pst akdt",
        "-07": "mst pdt",
        "-06": "cst mdt",
        "-05": "est cdt",
        "-04": "ast edt",
        "-03": "adt",
        "+00": "wet",
        "+01": "cet mez bst west",
        "+02": "eet oez cest mesz sast",
        "+03": "eest oesz",
        "+08": "awst hkt sgt",
        "+09": "jst",
        "+10": "aest",
        "+11": "aedt",
        "+12": "nzst",
        "+13": "nzdt",
    }.items()
    for name in names.split()
}
NOT_A_TIME = "is not a date and time. Write it like 2026-03-04 14:30, or as Unix seconds."
CLOCK = (
    r"(?P<hour>[0-9]{1,2})(?P<rest>:[0-5][0-9](?::[0-5][0-9](?:[.,][0-9]+)?)?)"
    r" *(?:(?P<half>[ap])\.? ?m\.?)? *"
    rf"(?P<zone>z|utc|gmt|(?:{'|'.join(_ZONES)})\b)? *"
    r"(?:(?P<zone_hours>[+-][01]?[0-9])(?::?(?P<zone_minutes>[0-5][0-9]))?\b)?"
)
_HOURS = {f"{h:02}{half}": str(h % 12 + 12 * (half == "p")) for h in range(13) for half in "ap"}
_FILLER = re.compile(
    r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*|st|nd|rd|th|of|at|de|um|uhr|à|t"
    r"|lunes|martes|miércoles|jueves|viernes|sábado|domingo|dienstag|mittwoch|donnerstag|freitag"
    r"|samstag|sonntag|lundi|mardi|mercredi|jeudi|vendredi|samedi|dimanche"
)
_UNAMBIGUOUS = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y")
_AMBIGUOUS = {"dmy": ("%d %m %Y", "%d %m %y"), "mdy": ("%m %d %Y", "%m %d %y")}
_MONTHS = {
    name: names[:3]
    for names in (  # English, German, Spanish, French and Portuguese.
        "january januar enero janvier janeiro",
        "february februar febrero février fevereiro",
        "march märz marzo mars março",
        "april abril avril",
        "may mai mayo maio",
        "june juni junio juin junho",
        "july juli julio juillet julho",
        "august agosto août",
        "september sept septiembre septembre setembro",
        "october oktober octubre octobre outubro",
        "november noviembre novembre novembro",
        "december dezember diciembre décembre dezembro",
    )
    for name in names.split()
}


class Times(NamedTuple):
    seconds: Floats
    """Unix seconds. A time without a zone is taken as UTC."""
    offset: Floats
    """The seconds by which the written clock is ahead of UTC, or NaN if it names no zone."""


def read_dates(column: Column, date_order: DateOrder | None) -> Times:
    """Return each text's time."""
    days, day_codes, (seconds, offset) = _days_and_clocks(column.texts)
    midnights = ([_midnight(day, _UNAMBIGUOUS + f) for day in days] for f in _AMBIGUOUS.values())
    # Times are rounded to the microsecond, so that they equal Arrow's in a column of ISO times.
    dmy, mdy = (np.round(np.array(each)[day_codes] + seconds, 6) for each in midnights)
    column.refuse(np.isnan(dmy) & np.isnan(mdy), NOT_A_TIME)
    if date_order is not None:
        times: Floats = dmy if date_order == "dmy" else mdy
        column.refuse(np.isnan(times), f"does not fit --date-order {date_order}. Correct either.")
        return Times(times, offset)
    year_may_lead = days.str.fullmatch(r"\s*\d\d-\d\d-\d\d(\D.*)?").to_numpy(dtype=bool)
    return Times(_settled(column, dmy, mdy, year_may_lead[day_codes]), offset)


def _days_and_clocks(texts: "pd.Series[str]") -> tuple["pd.Series[str]", Integers, Times]:
    """Return the distinct days and, for each text, its day and its time after midnight UTC."""
    texts = texts.str.replace("−", "-")
    texts = texts.where(texts.str.contains(":", regex=False), texts + " 0:00")
    # A pattern is too slow for every text, so each is first cut at the colon after its hour.
    halves = pc.split_pattern(pa.array(texts), ":", max_splits=1)
    head, heads = pd.factorize(pc.list_element(halves, 0).to_pandas())
    start = _groups(heads, "^(?P<day>.*?)(?P<hour>[0-9]{0,2})$").take(head).reset_index()
    clock, clocks = pd.factorize(start["hour"] + ":" + pc.list_element(halves, 1).to_pandas())
    parts = _groups(clocks, f"^{CLOCK}(?P<day>.*)")  # The year may follow the clock.
    day, days = pd.factorize(start["day"] + " " + parts["day"].take(clock).array)
    return pd.Series(days), day, Times(*(part[clock] for part in _clock_times(parts)))


def _groups(texts: "pd.Index[str]", pattern: str) -> pd.DataFrame:
    """Return a column for each named group, in lower case, and empty where a text does not fit."""
    found = pc.extract_regex(pa.array(texts.str.lower()), f"(?s){pattern}")
    return pd.DataFrame(pa.Table.from_struct_array(found).to_pandas()).fillna("")


def _clock_times(parts: pd.DataFrame) -> Times:
    """Return each clock's seconds after midnight UTC, or NaN, from the groups of CLOCK."""
    hour = (parts["hour"].str.zfill(2) + parts["half"]).replace(_HOURS)
    rest = parts["rest"].str.replace(",", ".").str[: len(":00:00.123456789")]
    zone = (parts["zone_hours"] + ":" + parts["zone_minutes"]).str.rstrip(":")
    zone = zone.mask(zone == "", parts["zone"].map(_ZONES).fillna("").astype("str"))

    def seconds(ending: "pd.Series[str] | str") -> Floats:
        # pandas is given ISO 8601 alone: its lenient parser would read GMT+1 as behind UTC.
        iso = ("1970-01-01 " + hour + rest + ending).mask(rest == "")
        moments = pd.to_datetime(iso, format="ISO8601", utc=True, errors="coerce")
        return (moments - pd.Timestamp(0, tz=UTC)).dt.total_seconds().to_numpy()

    utc = seconds(zone)
    return Times(utc, np.where((zone + parts["zone"]) == "", np.nan, np.rint(seconds("") - utc)))


def _settled(column: Column, dmy: Floats, mdy: Floats, year_may_lead: Flags) -> Floats:
    """Choose day first or month first, whichever fits every date, and ask if that is unclear."""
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
    words = re.findall(r"[0-9]+|[^\W\d]+|[+:]", day)
    spaced = " ".join(_MONTHS.get(word, word) for word in words if not _FILLER.fullmatch(word))
    for candidate in formats:
        with suppress(ValueError):
            return datetime.strptime(spaced, candidate).replace(tzinfo=UTC).timestamp()
    return np.nan
