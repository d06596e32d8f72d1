"""One export pasted below another, in a log that has no times to tell a copy from a new sitting."""

from itertools import combinations

import numpy as np

from ebbtrace.arrays import Integers
from ebbtrace.errors import InputError
from ebbtrace.logs.formats.column import Column

_MOST_PARTS = 200


def refuse_pasted_copy(column: Column, part: Integers, rows: Integers) -> None:
    """Stop where the header comes again and then the same rows. `rows` numbers their contents."""
    starts = np.flatnonzero(np.diff(part, prepend=-1))
    parts = list(zip(starts, np.split(rows, starts[1:]), strict=True))
    for (_, earlier), (start, later) in combinations(parts[:_MOST_PARTS], 2):
        if np.array_equal(earlier, later[: len(earlier)]):
            raise InputError(
                f"{column.source}, row {column.rows[start]}: the header has come again, and now "
                "the same rows follow. If they are a copy, delete the earlier ones. "
                "If they are another sitting, add a column of dates."
            )
