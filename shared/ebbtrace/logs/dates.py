"""Dates and times of day as people write them.

The two are parsed apart: even ten million answers have few distinct days and clock readings.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from ebbtrace.arrays import Flags, Floats, Integers
from ebbtrace.choices import DateOrder
from ebbtrace.logs.formats.column import Column
from ebbtrace.logs.formats.texts import Texts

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
        "+00": "wet z utc gmt",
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
_AFTER_HOUR = re.compile(
    r"(?P<minutes>[0-5][0-9])(?::(?P<seconds>[0-5][0-9](?:[.,][0-9]+)?))?"
    r" *(?:(?P<half>[ap])\.? ?m\.?)? *"
    rf"(?P<zone>z|utc|gmt|(?:{'|'.join(_ZONES)})\b)? *"
    r"(?:(?P<zone_hours>[+-][01]?[0-9])(?::?(?P<zone_minutes>[0-5][0-9]))?\b)?"
)
CLOCK = f"[0-9]{{1,2}}:{_AFTER_HOUR.pattern}"
_HALVES = {"a": 0, "p": 12}
_FEW = 20_000
"""So many clocks are read one by one. More differ only in their fractions of a second."""
_FILLER = re.compile(
    r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*|st|nd|rd|th|of|at|de|um|uhr|à|t"
    r"|lunes|martes|miércoles|jueves|viernes|sábado|domingo|dienstag|mittwoch|donnerstag|freitag"
    r"|samstag|sonntag|lundi|mardi|mercredi|jeudi|vendredi|samedi|dimanche"
)
_THREE_PAIRS = re.compile(r"\s*\d\d-\d\d-\d\d(\D.*)?")
_UNAMBIGUOUS = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y")
_AMBIGUOUS = {"dmy": ("%d %m %Y", "%d %m %y"), "mdy": ("%m %d %Y", "%m %d %y")}
_MONTHS = {
    name: names[:3]
    for names in (  # English, German, Spanish, French, Portuguese, Italian and Dutch.
        "january januar enero janvier janeiro gennaio januari",
        "february februar febrero février fevereiro febbraio februari",
        "march märz marzo mars março maart",
        "april abril avril aprile",
        "may mai mayo maio maggio mei",
        "june juni junio juin junho giugno",
        "july juli julio juillet julho luglio",
        "august agosto août augustus",
        "september sept septiembre septembre setembro settembre",
        "october oktober octubre octobre outubro ottobre",
        "november noviembre novembre novembro",
        "december dezember diciembre décembre dezembro dicembre",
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
    year_may_lead = np.array([bool(_THREE_PAIRS.fullmatch(day)) for day in days])
    return Times(_settled(column, dmy, mdy, year_may_lead[day_codes]), offset)


def _days_and_clocks(texts: Texts) -> tuple[list[str], Integers, Times]:
    """Return the distinct days and, for each text, its day and its time after midnight UTC."""
    texts = texts if texts.is_ascii() else texts.replaced("−", "-")
    if not (has_clock := texts.contain(":")).all():
        texts = texts.masked(~has_clock, texts + " 0:00")
    # A pattern is too slow for every text, so each is first cut at the colon after its hour.
    (head, heads), (tail, tails) = (half.numbered() for half in texts.halves(":"))
    fraction: Floats | float = 0
    if len(tails) > _FEW:
        parts = tails.groups(r"(?s)^(?P<whole>\d\d:\d\d)?(?P<fraction>[.,]\d+)?(?P<rest>.*)")
        fraction = np.nan_to_num(parts["fraction"].numbers())[tail]
        whole, tails = (parts["whole"] + parts["rest"]).numbered()
        tail = whole[tail]
    fronts, hours = zip(*map(_before_colon, heads.tolist()), strict=True)
    ends, *figures = zip(*map(_after_colon, tails.tolist()), strict=True)
    # The year may follow the clock.
    (front, firsts), (end, lasts) = Texts.of(fronts).numbered(), Texts.of(ends).numbered()
    day, pairs = pd.factorize(front.astype(np.int64)[head] * len(lasts) + end[tail])
    days = firsts.take(pairs // len(lasts)) + " " + lasts.take(pairs % len(lasts))

    hour, (seconds, half, offset) = np.array(hours)[head], (np.array(f)[tail] for f in figures)
    hour = np.where(np.isnan(half), hour, np.where(hour > 12, np.nan, hour % 12 + half))
    seconds += 3600 * hour + fraction - np.nan_to_num(offset)
    return days.tolist(), day, Times(seconds, offset)


def _before_colon(text: str) -> tuple[str, float]:
    """Give what precedes the hour, and the hour."""
    digits = min(len(text) - len(text.rstrip("0123456789")), 2)
    hour = int(text[-digits:]) if digits else np.nan
    return text[: len(text) - digits].lower(), hour if hour < 24 else np.nan


@lru_cache(_FEW)
def _after_colon(text: str) -> tuple[str, float, float, float]:
    """Give what follows the clock, the seconds past the hour, 12 for p.m., and the offset."""
    if not (clock := _AFTER_HOUR.match(text.lower())):
        return "", np.nan, np.nan, np.nan
    seconds = 60 * int(clock["minutes"]) + float((clock["seconds"] or "0").replace(",", "."))
    hours, offset = clock["zone_hours"] or _ZONES.get(clock["zone"]), np.nan
    if hours:
        ahead = 3600 * int(hours[1:]) + 60 * int(clock["zone_minutes"] or 0)
        offset = -ahead if hours[0] == "-" else ahead
    return text[clock.end() :].lower(), seconds, _HALVES.get(clock["half"], np.nan), offset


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


@lru_cache(_FEW)
def _midnight(day: str, formats: tuple[str, ...]) -> float:
    words = re.findall(r"[0-9]+|[^\W\d]+|[+:]", day)
    spaced = " ".join(_MONTHS.get(word, word) for word in words if not _FILLER.fullmatch(word))
    for candidate in formats:
        with suppress(ValueError):
            return datetime.strptime(spaced, candidate).replace(tzinfo=UTC).timestamp()
    return np.nan
