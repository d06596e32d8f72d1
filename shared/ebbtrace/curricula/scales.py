"""Difficulties and half-lives, from the words, numbers and units in which people type them."""

import re

import numpy as np

from ebbtrace.arrays import Floats
from ebbtrace.logs.formats.column import NO_VALUE, Column
from ebbtrace.logs.formats.roles import plain
from ebbtrace.logs.formats.texts import Texts
from ebbtrace.model.readout import USUAL_SPREAD
from ebbtrace.names import narrow

_STEPS = {
    "veryeasy": -2,
    **dict.fromkeys(("easy", "low"), -1),
    **dict.fromkeys(("medium", "moderate", "normal", "average", "typical"), 0),
    **dict.fromkeys(("hard", "difficult", "high"), 1),
    **dict.fromkeys(("veryhard", "verydifficult"), 2),
}
"""Each step is the usual spread of questions."""
_FURTHEST = 2.5
"""One number far from the rest would otherwise be many spreads from their mean."""
_WORDS = "very easy, easy, medium, hard or very hard"

_DAYS = {
    "min(ute)?s?": 1 / 1440,
    "h|hrs?|hours?": 1 / 24,
    "d|days?": 1,
    "w|wks?|weeks?": 7,
    "mos?|months?": 30,
    "y|yrs?|years?": 365,
}
_LONGEST_YEARS = 100


def logits_in(column: Column) -> Floats:
    """Give the logits by which each row is harder than is typical, or NaN where it does not say."""
    column = column.mapped(narrow)
    is_empty = column.texts.lower().among(NO_VALUE)
    steps = np.array([_STEPS.get(plain(text), np.nan) for text in column.texts.tolist()])
    numbers = _numbers(column, column.texts.replaced(r"\s*%$", ""))
    is_word, is_number = np.isfinite(steps), np.isfinite(numbers)
    column.refuse(
        ~(is_empty | is_word | is_number), f"is no difficulty. Write {_WORDS}, or a number."
    )
    if not is_number.any():
        return np.asarray(USUAL_SPREAD * steps[column.codes])
    column.refuse(is_word, "is a word among numbers, whose scale is not known. Use only one kind.")
    values = _direction(column, numbers) * numbers[column.codes]
    values /= np.nanmax(np.abs(values)) or 1
    steps = (values - np.nanmean(values)) / (np.nanstd(values) or 1)
    return np.asarray(USUAL_SPREAD * steps.clip(-_FURTHEST, _FURTHEST)).round(3)


def _direction(column: Column, numbers: Floats) -> int:
    """Test theory calls the share of right answers an item's difficulty, so a share is in doubt."""
    if named := direction_named(column.heading):
        return named
    is_share = (numbers > 0) & (numbers < 1) & ~((numbers < 0) | (numbers > 1)).any()
    column.refuse(
        is_share | column.texts.contain("%"),
        "may be the share who get it right. Name the column `difficulty (higher is harder)` or "
        "`difficulty (higher is easier)`.",
    )
    return 1


def direction_named(heading: str) -> int | None:
    return {"harder": 1, "easier": -1}.get(plain(heading).rpartition("higheris")[2])


def days_in(column: Column) -> Floats:
    """Give each row's half-life in days, or NaN. A bare number has the heading's unit, or days."""
    column = column.mapped(narrow)
    usual = re.sub("^halflife(in)?", "", plain(column.heading)) or "days"
    parts = column.texts.lower().groups(r"^(?P<count>[^a-z]*?)[\s-]*(?P<unit>[a-z]*)\.?$")
    units = [_days_of(unit or usual) for unit in parts["unit"].tolist()]
    days = _numbers(column, parts["count"]) * units
    is_empty = column.texts.lower().among(NO_VALUE)
    column.refuse(
        ~(is_empty | (days > 0)), "is no half-life. Write one such as 10 days or 2 weeks."
    )
    column.refuse(days > 365 * _LONGEST_YEARS, f"is over the limit of {_LONGEST_YEARS} years.")
    return np.asarray(days[column.codes])


def _days_of(unit: str) -> float:
    return next((days for name, days in _DAYS.items() if re.fullmatch(name, unit)), np.nan)


def _numbers(column: Column, numerals: Texts) -> Floats:
    return column.holding(numerals.replaced("^−", "-"), column.codes).numbers()
