"""The kind of each round of a run, and how much of the privacy budget it spends.

Each share is cut from what is left, so a retry makes the later rounds a little noisier and never
keeps a run from finishing.
"""

import math
from collections.abc import Sequence
from functools import partial

from ebbtrace.federation.rounds.calibrating import Eases, Offsets
from ebbtrace.federation.rounds.items import ItemSums
from ebbtrace.federation.rounds.judging import Judging
from ebbtrace.federation.rounds.kind import Group, Kind
from ebbtrace.federation.rounds.progress import Progress, Setting
from ebbtrace.federation.rounds.steps import NoisyStep, PlainStep
from ebbtrace.federation.terms import PLANNED, Terms
from ebbtrace.training.controls import without_gaps, without_transfer

_REFIT_PACE, _JOINT_PACE = 0.3, 0.7
# The budget goes further once everyone takes part, so most of it waits for that.
_JOINT_WEIGHT, _JOINT_ITEM_WEIGHT = 3, 1.5
_DEVICES_JOINT_WEIGHT = 2
"""Devices add more noise, so more of their budget must come first, or the verdict sees no edges."""
_CALIBRATING = (
    Eases("eases", 0, tuple(Group), "joint", reserved=0.005),
    Offsets("offsets", 0, tuple(Group), "joint", reserved=0.014),
)
_ROUNDS_TO_CALIBRATE = 8


def rounds_of(setting: Setting) -> list[Kind]:
    """List a run's rounds. A school answers no kind of round that is not among them."""
    terms, step = setting.terms, NoisyStep if setting.terms.budget else PlainStep
    training: list[Kind] = [step("train", 1)] * (terms.rounds - terms.joint_rounds)
    refit = partial(step, weight=0.5, pace=_REFIT_PACE)
    refits = (
        refit("refit_without_gaps", stage="gaps", history_control=without_gaps),
        refit("refit_without_transfer", stage="transfer", model_control=without_transfer),
    )
    refitting = [kind for kind in refits for _ in range(terms.refit_rounds)]
    largest = 1 if terms.budget else math.inf
    judging = Judging("judge", 3, (Group.KEPT_BACK,), "verdict", largest_gain=largest)
    weight = _DEVICES_JOINT_WEIGHT if terms.devices else _JOINT_WEIGHT
    jointly = step("train_jointly", weight, tuple(Group), "joint", pace=_JOINT_PACE)
    joint: list[Kind] = [jointly] * terms.joint_rounds

    if setting.items_apart and terms.joint_rounds:
        if len(training) > 1:
            # One early round, large enough to tell what the items are worth.
            training[max(len(training) // 4 - 1, 1)] = ItemSums("items", 1)
        _spread(ItemSums("items_jointly", _JOINT_ITEM_WEIGHT, tuple(Group), "joint"), joint, 4)
    elif setting.items_apart:
        _spread(ItemSums("items", 1), training, 6)
    if terms.joint_rounds >= _ROUNDS_TO_CALIBRATE:
        # These come last, as any later step would outdate them, and take the place of two steps.
        joint = [*joint[len(_CALIBRATING) :], *_CALIBRATING]
    return [*training, *refitting, judging, *joint]


def _spread(kind: Kind, rounds: list[Kind], every: int) -> None:
    """Put `kind` in place of about every so many rounds, so that each corrects the last."""
    count = max(len(rounds) // every, 1) if len(rounds) > 1 else 0
    for number in range(1, count + 1):
        rounds[len(rounds) * number // count - 1] = kind


def share_of_next(to_come: Sequence[Kind], progress: Progress, terms: Terms) -> float:
    """Give the share of the budget that the first round `to_come` spends."""
    if to_come[0].account(terms) is Group.KEPT_BACK:
        # They never spend more than the others have, so both can pay for the rounds together.
        return (progress.spent - progress.kept_back_spent) / 2
    to_come = [kind for kind in to_come if kind.account(terms) is not Group.KEPT_BACK]
    left = PLANNED - progress.spent if PLANNED - progress.spent > 1e-9 else (1 - progress.spent) / 2
    reserved = sum(kind.reserved for kind in to_come)
    if to_come[0].reserved:
        return to_come[0].reserved * min(left / reserved, 1)
    # Many retries can eat into what is reserved, and every round must still have a share.
    to_come, left = [kind for kind in to_come if not kind.reserved], max(left - reserved, left / 50)
    claims = {type(kind): kind.claim(progress, left) for kind in to_come}
    first, claimed = to_come[0], claims[type(to_come[0])]
    if claimed is not None:
        # With no other round to pay for, what is not claimed would be wasted.
        claimed = left if len(claims) == 1 else claimed
        return claimed * first.weight / sum(k.weight for k in to_come if type(k) is type(first))
    others = sum(kind.weight for kind in to_come if claims[type(kind)] is None)
    return (left - sum(filter(None, claims.values()))) * first.weight / others
