"""Which system wrote a table."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from ebbtrace.errors import InputError
from ebbtrace.logs.export import Export
from ebbtrace.logs.formats.header import Sought
from ebbtrace.logs.formats.roles import plain
from ebbtrace.logs.formats.table import Table
from ebbtrace.logs.systems import gradebook, kahoot, research, wide, xapi
from ebbtrace.logs.systems.layout import Layout, matching
from ebbtrace.logs.systems.layouts import LAYOUTS, refusal

_PLAIN_LOG = Sought(("learner", "concept", "correct"))


def is_export(headings: Sequence[str], sought: Sought) -> bool:
    return xapi.fits(headings) or _is_kahoot(headings) or bool(_layout(headings, sought))


def recognise(table: Table, sought: Sought, out_of: float | None) -> Export:
    if xapi.fits(table.headings):
        return xapi.read(table, sought)
    # JSON gives only the known keys' cells, and is never one of the wide tables.
    if len(table.cells) == len(table.headings):
        if _is_kahoot(table.headings):
            return kahoot.read(_tidied(table))
        if layout := _layout(table.headings, sought):
            return wide.read(layout, _tidied(table), sought, out_of)
    if problem := is_refused(table.headings, sought):
        raise InputError(f"{table.name} {problem}")
    return research.recognise(table, sought)


def is_refused(headings: Sequence[str], sought: Sought) -> str | None:
    is_log = "correct" in sought.chosen or _PLAIN_LOG.has_roles(headings)
    return None if is_log else refusal(headings)


def _is_kahoot(headings: Sequence[str]) -> bool:
    return kahoot.fits(headings) and not _PLAIN_LOG.has_roles(headings)


def _layout(headings: Sequence[str], sought: Sought) -> Layout | None:
    """A table that has every role of a log, or whose scores were named, has a row per answer."""
    layout, scores = _system(tuple(headings)), sought.chosen.get("correct")
    if layout:
        own = {plain(headings[place]) for place in layout.marks(headings)} if scores else {}
        return layout if not scores or {plain(scores)} == own else None
    if "correct" in sought.chosen or _is_log(headings, sought, gradebook.LAYOUT):
        return None
    is_named = sought.chosen.get("learner", "").split("+")[-1] in set(headings) - {""}
    fits = gradebook.fits(headings) or (is_named and gradebook.questions(headings))
    return gradebook.LAYOUT if fits and not refusal(headings) else None


@lru_cache(256)
def _system(headings: tuple[str, ...]) -> Layout | None:
    fitting = next((layout for layout in LAYOUTS if layout.fits(headings)), None)
    return None if fitting and _is_log(headings, _PLAIN_LOG, fitting) else fitting


def _is_log(headings: Sequence[str], sought: Sought, layout: Layout) -> bool:
    """Beside several questions, a column of points or marks is their total, and not a log's."""
    if not sought.has_roles(headings):
        return False
    is_points = not matching(headings, ".*correct.*|outcome")
    return not (is_points and len(layout.marks(headings)) > 1)


def _tidied(table: Table) -> Table:
    """Drop the row numbers that pandas adds, empty rows, and the header where it comes again."""
    first = int(bool(re.fullmatch("(Unnamed: 0)?", table.headings[0])))
    places = range(first, len(table.headings))
    cells = {place - first: table.cells[place] for place in places}
    table = replace(table, headings=table.headings[first:], cells=cells)
    leading = [table.column_at(place) for place in range(min(2, len(places)))]
    is_header = np.all([column.repeats_heading() for column in leading], axis=0)
    is_blank = np.all([column.is_empty() for column in leading], axis=0)
    if not (is_header | is_blank).any():
        return table
    for column in map(table.column_at, table.cells):
        is_blank &= column.is_empty()
        column.refuse_rows(
            is_header & ~column.repeats_heading() & ~column.is_empty() & bool(column.heading),
            "heads another quiz. Keep each quiz in a file of its own, and give their folder.",
        )
    return replace(table.select(~is_header & ~is_blank), headers=table.rows[is_header].tolist())
