"""A log divided among clients, and which of them turn up in each round."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ebbtrace.arrays import Flags, Integers
from ebbtrace.errors import InputError
from ebbtrace.federation.terms import default_quorum
from ebbtrace.logs.log import Log


@dataclass(frozen=True, eq=False)
class Clients:
    log: Log
    client: Integers
    """The client that holds each answer, numbered from 0 without gaps."""
    held_out: Flags | None = None
    """Answers kept back for a verdict. Without them, a run ends when its training does."""
    sample: float = 1.0
    """The share of clients asked in a round."""
    dropout: float = 0.0
    """The chance that a client who is asked does not answer."""

    def __post_init__(self) -> None:
        if not (0 < self.sample <= 1 and 0 <= self.dropout < 1):
            raise InputError("--sample must be above 0 and at most 1; --dropout from 0 to below 1.")

    @cached_property
    def count(self) -> int:
        return int(self.client.max()) + 1

    @property
    def quorum(self) -> int:
        """The quorum follows a real federation's rule, for the clients expected to answer."""
        return default_quorum(max(math.floor(self._asked * (1 - self.dropout)), 1))

    def present(self, seed: int, round_number: int) -> Flags:
        """Draw who answers. A draw below the quorum is repeated, as a real round is."""
        rng = np.random.default_rng([seed, round_number])
        if self.sample == 1 and not self.dropout:
            return np.ones(self.count, dtype=bool)
        while True:
            asked = rng.permutation(self.count) < self._asked
            answering = asked & (rng.random(self.count) >= self.dropout)
            if answering.sum() >= self.quorum:
                return answering

    def logs(self, present: Flags) -> tuple[Log, Log]:
        """These clients' training answers, and those that they keep back."""
        here = present[self.client]
        kept = np.zeros_like(here) if self.held_out is None else self.held_out
        return self.log.select(here & ~kept), self.log.select(here & kept)

    @property
    def _asked(self) -> int:
        return math.ceil(self.sample * self.count)
