"""From a device's clock, which may be wrong, to the model's own time."""

import math
from bisect import bisect_right
from collections.abc import Iterable
from typing import NamedTuple

DAY = 86400
SLACK = 7 * DAY
"""Times may be this far out of order, as when an answer arrives late, and all be believed."""
_HOUR, _PAPER_GRID = 3600, 0.25


class Clock(NamedTuple):
    """Turns Unix seconds into the model's own time."""

    kind: str
    latest: float | None = None
    log_hours: float = 0.0
    reading: float = 0.0

    def days_to(self, time: float | None) -> float:
        return 0 if time is None or self.latest is None else max(time - self.latest, 0) / DAY

    def at(self, time: float | None) -> "Clock":
        if time is None or self.kind == "answers":
            return self
        if self.latest is None:
            return Clock(self.kind, time)
        # A clock that has gone back gives no rest until it has caught up.
        seconds, latest = max(time - self.latest, 0), max(time, self.latest)
        if self.kind == "days":
            return Clock(self.kind, latest, 0.0, self.reading + seconds / DAY)
        log_hours = self.log_hours + math.log1p(seconds / _HOUR)
        on_grid = round(log_hours / _PAPER_GRID) * _PAPER_GRID
        return Clock(self.kind, latest, log_hours, max(on_grid, self.reading + _PAPER_GRID))


def doubted_turns(times: Iterable[float | None]) -> list[int]:
    """Find the answers whose clock was far ahead, because the times after them outvote them.

    An earlier time that agrees with the later ones has a vote too, so one is enough to undo one.
    """
    turns: list[int] = []
    latest: list[float] = []
    behind: list[tuple[int, float]] = []
    doubted = []
    for turn, time in enumerate(times):
        if time is None:
            continue
        agreeing = bisect_right(latest, time + SLACK)
        if agreeing == len(latest):
            behind.clear()
        behind.append((turn, time))
        if len(behind) + (agreeing > 0) > len(latest) - agreeing:
            doubted += turns[agreeing:]
            del turns[agreeing:], latest[agreeing:]
            for believed, when in behind:
                turns.append(believed)
                latest.append(max([when, *latest[-1:]]))
            behind.clear()
    return sorted(doubted)
