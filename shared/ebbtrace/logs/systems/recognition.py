"""Which system wrote a table."""

import re
from collections.abc import Sequence
from dataclasses import replace
from types import ModuleType

import numpy as np

from ebbtrace.logs.export import Export
from ebbtrace.logs.formats.header import Sought
from ebbtrace.logs.formats.table import Table
from ebbtrace.logs.systems import canvas, google_forms, gradebook, kahoot, moodle, research, xapi

HEADINGS = research.HEADINGS | {"section", "sectionid"}
"""These plain headings are worth parsing, besides the ones that name a role."""
_SYSTEMS = (xapi, kahoot, google_forms, canvas, moodle)
_PLAIN_LOG = Sought(("learner", "concept", "correct"))


def is_export(headings: Sequence[str], sought: Sought) -> bool:
    return bool(_systems(headings)) or _is_gradebook(headings, sought)


def recognise(table: Table, sought: Sought, out_of: float | None) -> Export:
    # JSON gives only the known keys' cells, and is never one of the wide tables.
    if len(table.cells) == len(table.headings):
        for system in _systems(table.headings):
            export: Export = system.read(_tidied(table), sought)
            return export
        if _is_gradebook(table.headings, sought):
            return gradebook.read(_tidied(table), sought, out_of)
    return research.recognise(table, sought)


def _systems(headings: Sequence[str]) -> list[ModuleType]:
    fitting = [system for system in _SYSTEMS if system.fits(headings)]
    return [] if fitting and _PLAIN_LOG.has_roles(headings) else fitting


def _is_gradebook(headings: Sequence[str], sought: Sought) -> bool:
    """A table that has every role of a log, or whose scores were named, has a row per answer."""
    if "correct" in sought.chosen or sought.has_roles(headings):
        return False
    is_named = sought.chosen.get("learner", "").split("+")[-1] in set(headings) - {""}
    return gradebook.fits(headings) or (is_named and gradebook.has_questions(headings))


def _tidied(table: Table) -> Table:
    """Drop the row numbers that pandas adds, and the header again where files were joined."""
    first = int(bool(re.fullmatch("(Unnamed: 0)?", table.headings[0])))
    places = range(first, len(table.headings))
    keep = ~np.all([table.column_at(place).repeats_heading() for place in places[:2]], axis=0)
    for column in map(table.column_at, places if not keep.all() else ()):
        column.refuse_rows(
            ~keep & ~column.repeats_heading() & ~column.is_empty() & bool(column.heading),
            "heads another quiz. Keep each quiz in a file of its own, and give their folder.",
        )
    cells = {place - first: table.cells[place][keep].reset_index(drop=True) for place in places}
    return replace(table, headings=table.headings[first:], cells=cells, rows=table.rows[keep])
