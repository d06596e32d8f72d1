"""From a device's clock, which may be wrong, to the model's own time."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import NamedTuple

DAY = 86400
SLACK = 7 * DAY
"""Times may be this far out of order, as when an answer arrives late, and all be believed."""
_HOUR, _PAPER_GRID = 3600, 0.25
_YEAR_2001 = 1e9
"""A clock that falls back to before this has been reset, however many answers it then times."""


class Clock(NamedTuple):
    """Turns Unix seconds into the model's own time."""

    kind: str
    latest: float | None = None
    log_hours: float = 0.0
    reading: float = 0.0

    def days_to(self, time: float | None) -> float:
        return 0 if time is None or self.latest is None else max(time - self.latest, 0) / DAY

    def at(self, time: float | None) -> "Clock":
        if time is None:
            return self
        if self.latest is None:
            return Clock(self.kind, time)
        # A clock that has gone back gives no rest until it has caught up.
        seconds, latest = max(time - self.latest, 0), max(time, self.latest)
        if self.kind == "answers":
            return Clock(self.kind, latest)
        if self.kind == "days":
            return Clock(self.kind, latest, 0.0, self.reading + seconds / DAY)
        log_hours = self.log_hours + math.log1p(seconds / _HOUR)
        on_grid = round(log_hours / _PAPER_GRID) * _PAPER_GRID
        return Clock(self.kind, latest, log_hours, max(on_grid, self.reading + _PAPER_GRID))


class _Chain(NamedTuple):
    """Some answers whose times are in order, linked from the last to the first."""

    latest: float
    turn: int
    before: "_Chain | None"


def doubted_turns(times: Sequence[float | None]) -> list[int]:
    """Find the answers whose clock was ahead: those outside the longest chain of times in order.

    Of chains that are equally long, the one with the newest answer wins, and then the older ones.
    A time that repeats counts once, so reading at a time and then answering at it agree.
    """
    timed = [time for time in times if time is not None]
    if timed == sorted(timed):
        return []
    by_length: list[list[_Chain]] = []
    for turn, time in enumerate(times):
        if time is None or (by_length and time < _YEAR_2001 <= by_length[0][0].latest):
            continue
        if turn and time == times[turn - 1]:
            continue
        length = bisect_right(by_length, time + SLACK, key=lambda chains: chains[-1].latest)
        before = None
        if length:
            chains = by_length[length - 1]
            before = chains[bisect_left(chains, -time - SLACK, key=lambda chain: -chain.latest)]
        if length == len(by_length):
            by_length.append([])
        by_length[length].append(_Chain(max(time, before.latest if before else time), turn, before))

    believed, chain = set(), by_length[-1][-1] if by_length else None
    while chain:
        believed.add(chain.turn)
        chain = chain.before
    # A time that is behind gives no rest anyway.
    doubted, latest = [], -math.inf
    for turn, time in enumerate(times):
        if time is not None and time > latest:
            if turn in believed:
                latest = time
            else:
                doubted.append(turn)
    return doubted
