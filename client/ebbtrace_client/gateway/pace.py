"""How often devices may ask, and how often they are told to. All of this is only in memory."""

import math
import time
from collections import Counter
from collections.abc import Callable

from ebbtrace_client.gateway.refusals import Reason, RefusedError

MOST_A_MINUTE = 600
_MINUTE, _HOUR = 60, 3600
_ASKS_A_SECOND = 100
"""All devices together are told to ask no more often than this."""
_SHARE_OF_AGE = 0.2


class Allowance:
    """A count of each asker's requests, which is forgotten every minute."""

    def __init__(self, asker: str) -> None:
        self._asker, self._counts, self._ends = asker, Counter[object](), -math.inf

    def spend(self, key: object) -> None:
        if (now := time.monotonic()) >= self._ends:
            self._counts, self._ends = Counter(), now + _MINUTE
        self._counts[key] += 1
        if self._counts[key] > MOST_A_MINUTE:
            detail = f"{self._asker} may make {MOST_A_MINUTE} requests a minute."
            raise RefusedError(Reason.TOO_OFTEN, detail, math.ceil(self._ends - now))


class Pace:
    """Rounds that follow each other quickly keep devices asking, and a long one lets them rest."""

    def __init__(self, count_tickets: Callable[[], int]) -> None:
        self._count_tickets, self._tickets = count_tickets, 0
        self._call: bytes | None = None
        self._changed, self._counted = time.monotonic(), -math.inf

    def rest(self, call: bytes | None) -> int:
        """Give the seconds until a device should ask again, while this call, or none, is held."""
        now = time.monotonic()
        if call != self._call:
            self._call, self._changed = call, now
        if now - self._counted > _MINUTE:
            self._tickets, self._counted = self._count_tickets(), now
        return rest_after(now - self._changed, self._tickets)


def rest_after(unchanged_seconds: float, tickets: int) -> int:
    # A class must notice a run that begins after a long wait, and its few devices cost little.
    wanted = min(_SHARE_OF_AGE * unchanged_seconds, max(tickets, _MINUTE))
    return math.ceil(min(max(wanted, tickets / _ASKS_A_SECOND, 1), _HOUR))
