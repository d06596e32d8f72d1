"""The `order` column: it ranks a learner's answers, and shows which rows are the same answer."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ebbtrace.arrays import Floats, Integers
from ebbtrace.choices import OrderKind
from ebbtrace.logs.formats.column import Column
from ebbtrace.logs.formats.header import NO_VOTE
from ebbtrace.logs.log import NO_ITEM

_TOLERATED_CLASHES = 0.05


def read_order(column: Column, private: bool) -> Floats | Integers:
    """Return the number that each row is sorted by."""
    if column.matches("[0-9]{1,18}").all():  # Long ids do not survive as floats.
        return np.asarray(column.texts.arrow.cast("int64"))[column.codes]
    if column.matches(r"[0-9]+(\.[0-9]{3})?").all():
        column.refuse_thousands()
    numbers = column.numbers()
    column.refuse(
        ~np.isfinite(numbers),
        "is not a plain number. Correct it, or pass --column order= to ignore it.",
    )
    if private:
        column.refuse(
            np.abs(numbers) >= 2**53,
            f"loses digits beside orders that are not whole numbers. {NO_VOTE} "
            "Use whole numbers of up to 18 digits, or pass --column order= to ignore them.",
        )
    return numbers[column.codes]


def tie_breakers(column: Column) -> list[Floats | Integers]:
    """Give keys that sort the answers of one time. What is no number keeps the file's order."""
    numbers = column.texts.numbers()
    # Long ids can be equal as floats, and their texts then tell them apart.
    spelling = np.where(np.isnan(numbers), 0, column.texts.order().argsort())
    return [spelling[column.codes], numbers[column.codes]]


def first_rows(
    order: Column,
    learner: Integers,
    concept: Integers,
    facts: Mapping[str, Floats | Integers],
    kind: OrderKind | None,
    private: bool,
) -> Integers:
    """Return, for each row, the position of the first row of the same answer.

    Rows are one answer if they share learner, order and all of `facts`: the score, the item, and
    the time where the log has one.
    """
    order.refuse_rounded()
    first = np.arange(len(learner))
    slot = learner.astype(np.int64) * len(order.texts) + order.codes
    if len(order.texts) == len(learner):
        return first
    shared = np.flatnonzero(pd.Series(slot).duplicated(keep=False) & ~order.has_no_value())
    if not len(shared):
        return first
    rows = pd.DataFrame(
        {"slot": slot[shared]} | {name: fact[shared] for name, fact in facts.items()}
    )
    has_item = rows["item"].to_numpy() != NO_ITEM
    attempt = rows.groupby([*rows, concept[shared]]).cumcount().to_numpy()

    def merged(is_id: bool) -> Integers:
        # Unless a row has both an id and an item, a repeated concept may be a second attempt.
        apart = np.where(has_item, 0, attempt) if is_id else np.where(has_item, attempt, shared)
        keys = [apart, *(rows[key] for key in rows)]
        return pd.Series(shared).groupby(keys).transform("min").to_numpy(np.int64)

    # An id has one answer under it. A week number, or a count that restarts, has several.
    clashes = rows.drop_duplicates()["slot"].value_counts() > 1
    is_id = kind == "id" if kind else bool(clashes.mean() <= _TOLERATED_CLASHES)
    first[shared] = merged(is_id)
    if private and not kind:
        by_learner = clashes.groupby(clashes.index // len(order.texts)).mean()
        dissents = (by_learner[learner[shared]].to_numpy() <= _TOLERATED_CLASHES) != is_id
        if len(differs := shared[dissents & (merged(not is_id) != first[shared])]):
            order.fail(
                int(differs[0]),
                f"is on several rows, which may or may not be one answer. {NO_VOTE} Pass "
                "--order-kind id if each answer has a number of its own, or --order-kind rank.",
            )
    return first


def refuse_restarts(column: Column, order: Floats | Integers, learner: Integers) -> None:
    """Stop at an order that restarts (1 2 3 1 2 3), since sorting would interleave the sittings."""
    rows = pd.DataFrame({"learner": learner, "order": order})
    step = rows.groupby("learner")["order"].diff()
    falls = step < 0
    if not falls.any() or (step > 0).sum() < 2 * falls.sum():  # Sorted, or shuffled.
        return
    column.refuse_rows(
        (falls & rows.duplicated()).to_numpy(),
        "starts this learner's count again. Sort the rows as they were answered "
        "and pass --column order= to keep them so, or add a time column.",
    )
