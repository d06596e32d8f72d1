"""What each round of a run is for, and how much of the privacy budget it spends.

Each share is cut from what is left, so a retry makes the later rounds a little noisier and never
keeps a run from finishing.
"""

from collections.abc import Sequence

from ebbtrace.federation.terms import PLANNED, Task, Terms

_WEIGHTS = {
    Task.TRAIN: 1.0,
    Task.REFIT_WITHOUT_GAPS: 0.5,
    Task.REFIT_WITHOUT_TRANSFER: 0.5,
    Task.JUDGE: 3.0,
}
_ROUNDS_TO_AN_ITEM_ROUND = 6
# Of what is left, the items' rounds get no less and no more than these shares.
_LEAST_FOR_ITEMS, _MOST_FOR_ITEMS = 0.01, 0.8


def tasks_of(terms: Terms, items_apart: bool) -> list[Task]:
    """List the task of each round. Items' rounds are spread, so that each corrects the last."""
    training = [Task.TRAIN] * terms.rounds
    if items_apart and terms.rounds > 1:
        count = max(terms.rounds // _ROUNDS_TO_AN_ITEM_ROUND, 1)
        for number in range(1, count + 1):
            training[terms.rounds * number // count - 1] = Task.ITEMS
    refits = [Task.REFIT_WITHOUT_GAPS, Task.REFIT_WITHOUT_TRANSFER]
    return [*training, *(task for task in refits for _ in range(terms.refit_rounds)), Task.JUDGE]


def share_of_next(to_come: Sequence[Task], spent: float, for_items: float) -> float:
    """Give the share of the first round `to_come`. The items should get `for_items` more in all."""
    left = PLANNED - spent if PLANNED - spent > 1e-9 else (1 - spent) / 2
    item_rounds = to_come.count(Task.ITEMS)
    for_items = min(max(for_items, _LEAST_FOR_ITEMS * left), _MOST_FOR_ITEMS * left)
    if to_come[0] is Task.ITEMS:
        return for_items / item_rounds
    others = sum(_WEIGHTS[task] for task in to_come if task is not Task.ITEMS)
    return (left - for_items * bool(item_rounds)) * _WEIGHTS[to_come[0]] / others
