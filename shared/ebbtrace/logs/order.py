"""The `order` column: it ranks a learner's answers, and shows which rows are the same answer."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ebbtrace.arrays import Floats, Integers
from ebbtrace.tables.column import Column

_TOLERATED_CLASHES = 0.05


def read_order(column: Column) -> Floats | Integers:
    """A number for each row to sort by."""
    if column.matches("[0-9]{1,18}").all():  # Long ids do not survive as floats.
        return column.texts.astype("int64[pyarrow]").to_numpy(np.int64)[column.codes]
    if column.matches(r"[0-9]+(\.[0-9]{3})?").all():
        column.refuse_thousands()
    numbers = column.numbers()
    column.refuse(
        ~np.isfinite(numbers),
        "is not a plain number. Correct it, or pass --column order= to ignore it.",
    )
    return numbers[column.codes]


def first_rows(
    order: Column, learner: Integers, concept: Integers, facts: Mapping[str, Floats | Integers]
) -> Integers:
    """For each row, the position of the first row of the same answer.

    Rows are one answer if they share learner, order and all of `facts`: the score, and the item
    and time where the log has them.
    """
    order.refuse_rounded()
    first = np.arange(len(learner))
    slot = learner.astype(np.int64) * len(order.texts) + order.codes
    shared = np.flatnonzero(pd.Series(slot).duplicated(keep=False) & ~order.has_no_value())
    if not len(shared):
        return first
    rows = pd.DataFrame(
        {"slot": slot[shared]} | {name: fact[shared] for name, fact in facts.items()}
    )
    # An id has one answer under it. A week number, or a count that restarts, has several.
    clashes = rows.drop_duplicates()["slot"].value_counts() > 1
    is_id, has_items = clashes.mean() <= _TOLERATED_CLASHES, "item" in facts
    if not is_id and not has_items:
        return first
    if not (is_id and has_items):
        # A concept's second row may then be a second attempt, so it stays an answer of its own.
        rows["attempt"] = rows.groupby([*rows, concept[shared]]).cumcount()
    first[shared] = pd.Series(shared).groupby([rows[key] for key in rows]).transform("min")
    return first


def refuse_restarts(column: Column, order: Floats | Integers, learner: Integers) -> None:
    """Sorting by a count that restarts, as in 1 2 3 1 2 3, would interleave the sittings."""
    rows = pd.DataFrame({"learner": learner, "order": order})
    step = rows.groupby("learner")["order"].diff()
    falls = step < 0
    if not falls.any() or (step > 0).sum() < 2 * falls.sum():  # Sorted, or shuffled.
        return
    restarts = falls & rows.duplicated()
    if restarts.any():
        column.fail(
            int(restarts.argmax()),
            "starts this learner's count again. Sort the rows as they were answered "
            "and pass --column order= to keep them so, or add a time column.",
        )
