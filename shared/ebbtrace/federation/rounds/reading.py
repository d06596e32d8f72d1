"""How many learners a sum with devices' signs in it stands for.

Tickets say little, as most may be dormant. So the devices that count are those that spend: the
budget that all reports have cost so far, over what the run has spent.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch

from ebbtrace.federation.devices import DeviceTerms, Turnout
from ebbtrace.federation.rounds.kind import KEPT_BACK_SHARE, Group, Kind
from ebbtrace.federation.rounds.progress import Progress
from ebbtrace.reports.signs import GAIN

_SPENDING = "budget spent by a gateway's devices, and by the run"
_GROUPS = {Group.TRAINED: 1 - KEPT_BACK_SHARE, Group.KEPT_BACK: KEPT_BACK_SHARE}
_FEW = 20
"""The coming or going of so many devices is lost in a round's noise."""


class Reading(NamedTuple):
    unit: float
    """The most that a learner's vector was multiplied by, on average."""
    scatter: float
    """The length of the noise that the signs themselves add."""
    members: float
    """How many members' worth of learners the sum holds, in that unit."""
    presence: float
    """That number beside the usual, up to 1."""


def share_of_learners(kind: Kind) -> float:
    return sum(_GROUPS[group] for group in kind.groups)


def read(
    kind: Kind,
    terms: DeviceTerms,
    progress: Progress,
    share: float,
    turnouts: Sequence[Turnout],
    members: int,
) -> tuple[Progress, Reading]:
    """Read a round of so many `members`. Those with no turnout are schools."""
    gateways, reports = len(turnouts), sum(turnout.reports for turnout in turnouts)
    cost, weight, schools = terms.cost(share), terms.weight(share), members - gateways
    spent = cost * reports / gateways / share_of_learners(kind)
    spending = progress.kept.get(_SPENDING, 0) + torch.tensor([spent, share])
    active = float(spending[0] / spending[1])

    unit = max(GAIN * weight, 1 if schools else 0)
    # A round usually has share / cost of the active devices.
    usual = gateways * GAIN * weight * share / cost
    # More than the usual count in full. Dividing by them would discount the schools beside them.
    came = usual * min((spent / share + _FEW) / (active + _FEW), 1)
    presence = (schools + came) / (schools + usual)
    reading = Reading(unit, weight * math.sqrt(reports), (schools + came) / unit, presence)
    return progress.keeping(_SPENDING, spending), reading
