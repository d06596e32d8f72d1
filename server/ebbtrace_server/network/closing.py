"""When a round that is open to devices may close."""

from collections.abc import Collection
from typing import NamedTuple

from ebbtrace.federation.devices import Turnout
from ebbtrace_server.training.coordinator import Coordinator

_NEARLY_ALL = 0.9


class Closing(NamedTuple):
    seconds: float
    """It closes after so long, or as soon as nearly all who are wanted have come."""
    least_devices: int
    """Without a school, it stays open until about so many devices take part. Once the run has
    begun, half as many will do."""

    def are_too_few(self, turnouts: Collection[Turnout], coordinator: Coordinator) -> bool:
        """A run on too few would spend their budget on a model no better than the app's own.

        Tickets say little, as most may be dormant. Each gateway's count stands by itself, so that
        none can spoil another's.
        """
        if not coordinator.plan.rounds_done:
            return sum(map(_taking_part, turnouts)) < _NEARLY_ALL * self.least_devices
        # A round may want hardly any but the dormant, since the others have paid for their turn.
        needed = int(self.least_devices * coordinator.groups_share / 2)
        return any(t.wanted for t in turnouts) and sum(t.kept_up for t in turnouts) < needed


def _taking_part(first: Turnout) -> float:
    """The first round asks only some. Among a handful, one absence says little of the others."""
    return first.tickets * min((first.reports + 1) / max(first.wanted, 1), 1)


def nearly_all_came(turnouts: Collection[Turnout]) -> bool:
    return all(each.reports >= _NEARLY_ALL * each.wanted for each in turnouts)
