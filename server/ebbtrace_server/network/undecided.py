"""Schools whose operators have yet to agree to the roster. Waiting for them is no failure."""

import time
from collections.abc import Collection, Mapping

from ebbtrace.federation.messages import Refusal


class Undecided:
    """Follows the attempts at one round."""

    def __init__(self, patience: float) -> None:
        self.names: set[str] = set()
        self._deadline = time.monotonic() + patience

    def excuse(self, asked: Collection[str], refusals: Mapping[str, Refusal]) -> bool:
        """Say whether an attempt that spent nothing failed only for want of their consent."""
        self.names |= {name for name, why in refusals.items() if why is Refusal.ROSTER}
        # A school signs out to ask its operator, and may be asked again just as it leaves.
        return (
            not self.names.isdisjoint(asked)
            and set(refusals.values()) <= {Refusal.ROSTER}
            and time.monotonic() < self._deadline
        )
