"""What a round costs a device, and which devices it wants. Gateways and simulations share this."""

import hashlib
import math
from typing import NamedTuple

import numpy as np
from pydantic import Field

from ebbtrace.arrays import Flags, Floats
from ebbtrace.storage.documents import Record

_DEAREST = 0.5
_ROUNDING = 1e-9


class DeviceTerms(Record):
    gateways: int = Field(default=1, ge=1)
    """How many of the members have devices in place of a log."""
    participation: float = Field(default=0.7, gt=0, le=1)
    """The share of the rounds that a device's budget pays for."""

    def cost(self, share: float) -> float:
        """Give the share of a device's budget that it spends in a round of this `share`."""
        return max(min(share / self.participation, _DEAREST), share)

    def weight(self, share: float) -> float:
        """Give a report's length in the sum. Beside the round's noise, that spends its cost."""
        return math.sqrt(self.cost(share) / share)


class Turnout(NamedTuple):
    """Who came to one gateway's round. Both servers see this."""

    reports: int
    wanted: int
    """The tickets that the round was open to."""
    tickets: int
    """All good tickets that have any budget left."""
    kept_up: int = 0
    """The learners of the round's groups who have reported in this period, and are not awaited."""

    def less(self, reports: int) -> "Turnout":
        return self._replace(reports=self.reports - reports, kept_up=self.kept_up - reports)


def is_wanted(spent: Floats, phase: Floats, cost: float, level: float) -> Flags:
    """Spread each device's rounds over the run, and let one that missed its turn take the next.

    `level` is what the run has spent, this round included. A device keeps within
    one round's cost of that, by its own `phase` from 0 to 1, and never passes its whole budget.
    """
    return np.asarray(spent + cost <= np.minimum(level + phase * cost, 1 - _ROUNDING))


def rotation_seed(run: str, rounds_done: int, releases: int) -> bytes:
    return hashlib.sha256(f"ebbtrace rotation {run} {rounds_done} {releases}".encode()).digest()
