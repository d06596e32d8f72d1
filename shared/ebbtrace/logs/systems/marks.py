"""From the cells under a question to each attempt's score."""

import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ebbtrace.arrays import Flags, Floats
from ebbtrace.logs.formats.column import NO_VALUE, Column
from ebbtrace.logs.formats.header import NO_VOTE
from ebbtrace.logs.formats.roles import plain
from ebbtrace.logs.scores import RIGHT, WRONG
from ebbtrace.logs.systems.layout import Attempts, Layout, Marks, Question, number
from ebbtrace.names import narrow

_NUMBER = r"[-+]?(?:[0-9]{1,20}(?:[.,][0-9]{0,20})?|[.,][0-9]{1,20})(?:[eE][-+]?[0-9]{1,2})?"
_MARK = re.compile(rf"(?P<points>{_NUMBER}) ?(?:(?P<percent>%)|/ ?(?P<maximum>{_NUMBER}))?")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\.\d)")
_NOT_A_MARK = "a word in place of a mark"
_BY_BEST_MARK = (
    "Where a file gives no maxima, and all who gained points on a question gained the same, "
    'that counts as full marks. If it is not, end the heading like "(out of 10)".'
)
_MOST_EXTRA_CREDIT = 1.25
"""Past this share of its maximum, a typed mark is taken for a slip."""


class _Cell(NamedTuple):
    points: float = np.nan
    maximum: float = np.nan
    reason: str = ""


@lru_cache(10_000)
def _cell(text: str, layout: Layout) -> _Cell:
    # Moodle puts an apostrophe before a minus, so that spreadsheets see no formula.
    text = text.removeprefix("'")
    if mark := _MARK.fullmatch(_THOUSANDS.sub("", narrow(text).replace("−", "-"))):
        most = 100 if mark["percent"] else number(mark["maximum"] or "nan")
        return _Cell(number(mark["points"]), most)
    word = text.lower()
    if word in (*RIGHT, *WRONG, "complete", "incomplete"):
        return _Cell(float(word in (*RIGHT, "complete")), 1)
    meaning = next((its for form, its in layout.words.items() if re.fullmatch(form, text)), None)
    if isinstance(meaning, int | float):
        return _Cell(meaning)
    if word in NO_VALUE:
        return _Cell()
    # Google Forms gives the maximum of a question that has no mark too.
    stated = re.search(rf"/ *({_NUMBER})$", text) if meaning else None
    return _Cell(np.nan, number(stated[1]) if stated else np.nan, meaning or _NOT_A_MARK)


def read_question(attempts: Attempts, place: int, marks: Marks) -> Question:
    table, layout = attempts.table, attempts.layout
    column, beside = table.column_at(place), {}
    for role, forms in layout.beside.items():
        names = forms.replace("{}", plain(marks.key)).split("|")
        # `HW 1.1` and `HW 11` are alike once they are plain, so the nearest counts.
        if places := [at for name in names for at in attempts.places.get(name, ())]:
            beside[role] = table.column_at(min(places, key=lambda at: abs(at - place - 1)))
    if (marks.maximum or 0) >= 1000:
        column = column.mapped(lambda text: re.sub(r"(?<=\d),(?=\d{3})", "", text))
    attempts.known |= {column.heading, *(each.heading for each in beside.values())}
    if override := beside.get("override"):
        cells = column.by_row().masked(~override.has_no_value(), override.by_row())
        column = Column.of(table.name, column.heading, cells, table.rows)
    points, maxima, reasons = zip(*(_cell(t, layout) for t in column.texts.tolist()), strict=True)
    left_out = {why: (np.array(reasons) == why)[column.codes] for why in set(reasons) - {""}}
    if layout.is_typed and _NOT_A_MARK in left_out:
        column.refuse_rows(
            left_out[_NOT_A_MARK] & attempts.in_play(),
            "is not a mark. Write a number, or absent, or leave the cell empty.",
        )
    stated: Floats | float = np.nan if marks.maximum is None else marks.maximum
    if most := beside.get("maximum"):
        stated = most.texts.numbers()[most.codes]
    own = np.array(maxima, np.float64)[column.codes]
    maximum = np.where(np.isnan(own) | (stated == 0), stated, own)
    scored = np.array(points, np.float64)[column.codes]
    return Question(marks, column, scored, maximum, left_out, beside)


def scores_of(question: Question, attempts: Attempts, in_play: Flags) -> Floats:
    """Give each row's share of the maximum. A penalty counts as 0, and extra credit as 1."""
    points, maximum = np.where(in_play, question.points, np.nan), question.maximum
    if (is_open := np.isnan(maximum) & ~np.isnan(points)).any():
        maximum = np.where(is_open, _unstated_maximum(question, attempts, is_open), maximum)
    shares = points / np.where(maximum > 0, maximum, np.nan)
    if attempts.layout.is_typed:
        is_odd = (shares < 0) | (shares > np.where(is_open, 1, _MOST_EXTRA_CREDIT))
        question.column.refuse_rows(
            is_odd,
            f"is not between 0 and {maximum[is_odd.argmax()]:g}. Give its maximum in its heading, "
            "as in Q1 /4, or give every question's with --out-of.",
        )
    return np.asarray(shares.clip(0, 1))


def _unstated_maximum(question: Question, attempts: Attempts, rows: Flags) -> Floats | float:
    """Where the answers are all right or wrong, a right one shows the maximum. Otherwise ask."""
    points, layout, private = question.points, attempts.layout, attempts.sought.private
    is_earned, verdict = rows & (points > 0), question.beside.get("verdict")
    if layout.is_typed or not is_earned.any() or (attempts.out_of and not verdict):
        return attempts.out_of or 1
    fix = "Pass --out-of, if every question has the same maximum."
    if not layout.gives_maxima:
        fix = f'End the heading with its maximum, as in "(out of 10)". Or p{fix[1:]}'
    if verdict:
        is_full = is_earned & verdict.says("C")
    elif layout.gives_maxima:
        is_full = np.zeros_like(rows)
    else:
        is_full = is_earned & (points == 1 if private else np.ptp(points[is_earned]) == 0)
    maximum = np.where(is_full, points, attempts.out_of or np.nan)
    if len(full := np.unique(points[is_full])) == 1 and not private:
        maximum[~is_full] = full[0]
        if not verdict and full[0] != 1:
            attempts.notes.append(_BY_BEST_MARK)
    question.column.refuse_rows(
        is_earned & ~(points <= maximum),
        "may be part of the marks, and the file does not say out of how many. "
        f"{f'{NO_VOTE} ' * private}{fix}",
    )
    return np.nan_to_num(maximum, nan=1)
