"""pyKT's tables, in which a row holds a run of one learner's answers."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ebbtrace import limits
from ebbtrace.arrays import Integers
from ebbtrace.errors import InputError
from ebbtrace.logs.formats.column import as_text
from ebbtrace.logs.formats.table import Table

_LISTS = ("responses", "questions", "concepts", "timestamps", "is_repeat", "selectmasks", "qidxs")
HEADINGS = ("uid", *_LISTS)
_PADDING = "-1"


def unroll(table: Table) -> Table:
    """Give each entry of the lists a row of its own. The entries of one answer share an `order`."""
    rows, values = _entries(table)
    keep = values["responses"].ne(_PADDING).to_numpy()
    if "selectmasks" in values and "qidxs" not in values:
        # Sliding windows repeat the history, masked. With qidxs the repeats are merged instead,
        # since those files mask each learner's first answer wherever it occurs.
        keep = keep & values["selectmasks"].ne(_PADDING).to_numpy()
    values = {name: cells[keep].reset_index(drop=True) for name, cells in values.items()}
    rows = rows[keep]
    values["uid"] = table.column(table.find("uid") or "").select(rows).by_row()
    if "concepts" in values:
        values["concepts"] = values["concepts"].str.replace("_", "|", regex=False)
    if "qidxs" in values:
        values["order"] = values["qidxs"]
    elif "is_repeat" in values:
        values["order"] = values["is_repeat"].ne("1").groupby(values["uid"]).cumsum()
    return Table(table.name, list(values), dict(enumerate(values.values())), table.rows[rows])


def _entries(table: Table) -> tuple[Integers, dict[str, pd.Series]]:
    """Split the lists, and return each entry's row in `table` and the entries under each name."""
    values, lengths = {}, None
    for name in _LISTS:
        if (heading := table.find(name)) is None:
            continue
        cells = as_text(table.name, heading, table.cells[table.headings.index(heading)], ",")
        counts = cells.str.count(",").to_numpy(np.int64) + 1
        limits.check_shape(table.name, rows=int(counts.sum()))
        lengths = counts if lengths is None else lengths
        if len(uneven := np.flatnonzero(counts != lengths)):
            raise InputError(
                f"{table.name}, row {table.rows[uneven[0]]}: {counts[uneven[0]]} {name} for "
                f"{lengths[uneven[0]]} responses. Export it again: a spreadsheet cuts long cells."
            )
        entries = pc.list_flatten(pc.split_pattern(pa.array(cells), ","))
        values[name] = pc.utf8_trim_whitespace(entries).to_pandas()
    return np.repeat(np.arange(len(table.rows)), counts), values
