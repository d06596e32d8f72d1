"""The kind of each round of a run, and how much of the privacy budget it spends.

Each share is cut from what is left, so a retry makes the later rounds a little noisier and never
keeps a run from finishing.
"""

import math
from collections.abc import Sequence

from ebbtrace.federation.rounds.items import ItemSums
from ebbtrace.federation.rounds.judging import Judging
from ebbtrace.federation.rounds.kind import Group, Kind
from ebbtrace.federation.rounds.progress import Progress, Setting
from ebbtrace.federation.rounds.steps import NoisyStep, PlainStep
from ebbtrace.federation.terms import PLANNED, Terms
from ebbtrace.training.controls import without_gaps, without_transfer

_ROUNDS_TO_AN_ITEM_ROUND = 6
_REFIT_PACE, _JOINT_PACE = 0.3, 0.5
_JOINT_WEIGHT, _JOINT_ITEM_WEIGHT = 1.5, 5


def rounds_of(setting: Setting) -> list[Kind]:
    """List a run's rounds. A school answers no kind of round that is not among them."""
    terms = setting.terms
    step = NoisyStep if terms.budget else PlainStep
    first = terms.rounds - terms.joint_rounds
    training = _with_items(step("train", 1), ItemSums("items", 1), first, setting)
    joint = _with_items(
        step("train_jointly", _JOINT_WEIGHT, tuple(Group), stage="joint", pace=_JOINT_PACE),
        ItemSums("items_jointly", _JOINT_ITEM_WEIGHT, tuple(Group), stage="joint"),
        terms.joint_rounds,
        setting,
    )
    refits = [
        step(
            "refit_without_gaps", 0.5, stage="gaps", pace=_REFIT_PACE, history_control=without_gaps
        ),
        step(
            "refit_without_transfer",
            0.5,
            stage="transfer",
            pace=_REFIT_PACE,
            model_control=without_transfer,
        ),
    ]
    largest = 1 if terms.budget else math.inf
    judging = Judging("judge", 3, (Group.KEPT_BACK,), stage="verdict", largest_gain=largest)
    refitting = [kind for kind in refits for _ in range(terms.refit_rounds)]
    return [*training, *refitting, judging, *joint]


def _with_items(step: Kind, items: Kind, count: int, setting: Setting) -> list[Kind]:
    """Spread the items' rounds among the steps, so that each corrects the last."""
    rounds = [step] * count
    if setting.items_apart and count > 1:
        own = max(count // _ROUNDS_TO_AN_ITEM_ROUND, 1)
        for number in range(1, own + 1):
            rounds[count * number // own - 1] = items
    return rounds


def share_of_next(to_come: Sequence[Kind], progress: Progress, terms: Terms) -> float:
    """Give the share of the budget that the first round `to_come` spends."""
    if to_come[0].account(terms) is Group.KEPT_BACK:
        # They never spend more than the others have, so both can pay for the rounds together.
        return (progress.spent - progress.kept_back_spent) / 2
    to_come = [kind for kind in to_come if kind.account(terms) is not Group.KEPT_BACK]
    left = PLANNED - progress.spent if PLANNED - progress.spent > 1e-9 else (1 - progress.spent) / 2
    claims = {type(kind): kind.claim(progress, left) for kind in to_come}
    first, claimed = to_come[0], claims[type(to_come[0])]
    if claimed is not None:
        return claimed * first.weight / sum(k.weight for k in to_come if type(k) is type(first))
    others = sum(kind.weight for kind in to_come if claims[type(kind)] is None)
    return (left - sum(filter(None, claims.values()))) * first.weight / others
