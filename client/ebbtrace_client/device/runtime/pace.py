"""When a device asks and sends. Nothing here knows of its answers, or of the date."""

import math
import secrets
from time import monotonic
from typing import NamedTuple

_FIRST_REST, _LONGEST_BACKOFF = 5, 300
_TO_COMPUTE, _TO_SEND = 15, (17, 23)
_MODEL_EVERY = 120
_CHANCE = secrets.SystemRandom()


class Times(NamedTuple):
    """When the work on the answers must end, and when the report is made and sent."""

    computed: float
    sent: float


AT_ONCE = Times(math.inf, -math.inf)


def drawn_times() -> Times:
    now = monotonic()
    return Times(now + _TO_COMPUTE, now + _CHANCE.uniform(*_TO_SEND))


class Pace:
    def __init__(self) -> None:
        self._backoff, self._model_due = _FIRST_REST, -math.inf

    def next_attempt(self, asked_rest: int | None, went_well: bool, had_round: bool) -> float:
        """Wait as long as the gateway asked, and longer each time that nothing is gained."""
        if went_well and (had_round or asked_rest):
            self._backoff, rest = _FIRST_REST, asked_rest or _FIRST_REST
        else:
            rest = max(self._backoff, asked_rest or 0)
            self._backoff = min(2 * self._backoff, _LONGEST_BACKOFF)
        return monotonic() + rest * _CHANCE.uniform(1, 1.5)

    def is_model_due(self) -> bool:
        if is_due := monotonic() >= self._model_due:
            self._model_due = monotonic() + _MODEL_EVERY
        return is_due
