"""pyKT's tables, in which a row holds a run of one learner's answers."""

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from ebbtrace import limits
from ebbtrace.arrays import Integers
from ebbtrace.errors import InputError
from ebbtrace.logs.formats.column import as_text
from ebbtrace.logs.formats.table import Table
from ebbtrace.logs.formats.texts import Texts

_LISTS = ("responses", "questions", "concepts", "timestamps", "is_repeat", "selectmasks", "qidxs")
HEADINGS = ("uid", *_LISTS)
_PADDING = "-1"


def unroll(table: Table) -> Table:
    """Give each entry of the lists a row of its own. The entries of one answer share an `order`."""
    rows, values = _entries(table)
    keep = ~values["responses"].equal(_PADDING)
    if "selectmasks" in values and "qidxs" not in values:
        # Sliding windows repeat the history, masked. With qidxs the repeats are merged instead,
        # since those files mask each learner's first answer wherever it occurs.
        keep = keep & ~values["selectmasks"].equal(_PADDING)
    values = {name: cells.take(keep) for name, cells in values.items()}
    rows = rows[keep]
    values["uid"] = table.column(table.find("uid") or "").select(rows).by_row()
    if "concepts" in values:
        values["concepts"] = values["concepts"].replaced("_", "|")
    if "qidxs" in values:
        values["order"] = values["qidxs"]
    elif "is_repeat" in values:
        turns = pd.Series(~values["is_repeat"].equal("1")).groupby(values["uid"].series()).cumsum()
        values["order"] = as_text(table.name, "order", turns)
    return Table(table.name, list(values), dict(enumerate(values.values())), table.rows[rows])


def _entries(table: Table) -> tuple[Integers, dict[str, Texts]]:
    """Split the lists, and return each entry's row in `table` and the entries under each name."""
    values, lengths = {}, None
    for name in _LISTS:
        if (heading := table.find(name)) is None:
            continue
        cells = as_text(table.name, heading, table.cells[table.headings.index(heading)], ",".join)
        counts = np.asarray(pc.count_substring(cells.arrow, ","), np.int64) + 1
        limits.check_shape(table.name, rows=int(counts.sum()))
        lengths = counts if lengths is None else lengths
        if len(uneven := np.flatnonzero(counts != lengths)):
            raise InputError(
                f"{table.name}, row {table.rows[uneven[0]]}: {counts[uneven[0]]} {name} for "
                f"{lengths[uneven[0]]} responses. Export it again: a spreadsheet cuts long cells."
            )
        values[name] = Texts(pc.list_flatten(pc.split_pattern(cells.arrow, ","))).stripped()
    return np.repeat(np.arange(len(table.rows)), counts), values
