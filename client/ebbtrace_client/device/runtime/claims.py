"""How far a learner's answers let their personal values move a figure.

Every bound starts at the shared figure, and widens with each answer that supports it.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .arguments import STUDY, Answer
from .clock import DAY


class Tally(NamedTuple):
    """A learner's scores on one concept."""

    right: float = 0
    wrong: float = 0
    recalled: float = 0
    """The part of `right` that came straight after a rest from the concept."""
    lapsed: float = 0
    """The same part of `wrong`."""
    practised_at: float = math.inf
    returned_at: float = -math.inf


class Claims(NamedTuple):
    """The tallies of the answers that are `taken` in so far."""

    settings: Mapping[str, Any]
    tallies: Mapping[str, Tally]
    taken: int = 0
    returns: int = 0
    """The number of answers that came straight after a rest from one of their concepts."""
    latest: float = -math.inf

    def after(self, answers: Sequence[Answer], doubted: Collection[int]) -> "Claims":
        """Count those of the learner's `answers` that are not counted yet."""
        if self.taken == len(answers):
            return self
        tallies, returns, latest = dict(self.tallies), self.returns, self.latest
        rest, untimed = self.settings["rest_days"] * DAY, set(doubted)
        for turn in range(self.taken, len(answers)):
            _, concepts, correct, time, _ = answers[turn]
            time = None if turn in untimed else time
            latest = latest if time is None else max(latest, time)
            right, wrong = (0, 0) if correct == STUDY else (float(correct), 1 - float(correct))
            is_return = False
            for name in concepts:
                was = tallies.get(name, Tally())
                returned_at = latest if latest - was.practised_at >= rest else was.returned_at
                # Answers that share a time all count, so that their order cannot matter.
                rested = time == returned_at and correct != STUDY
                is_return |= rested
                tallies[name] = Tally(
                    right=was.right + right,
                    wrong=was.wrong + wrong,
                    recalled=was.recalled + rested * right,
                    lapsed=was.lapsed + rested * wrong,
                    practised_at=latest if math.isfinite(latest) else math.inf,
                    returned_at=returned_at,
                )
            returns += is_return
        return Claims(self.settings, tallies, len(answers), returns, latest)

    def forecasts(
        self,
        shared: Sequence[float],
        own: Sequence[float],
        sets: Sequence[Sequence[str]],
        activity: Sequence[int],
    ) -> list[float]:
        """Let only right answers raise a forecast, and only wrong ones lower it.

        Each bound is a beta posterior's mean, had the answers on the other side not been given.
        `activity` picks each question's set of concepts, in which the one with fewest decides.
        """
        tallies = [[self.tallies.get(name, Tally()) for name in names] for names in sets]
        counts = np.array([(min(t.right for t in ts), min(t.wrong for t in ts)) for ts in tallies])
        (up, down), start = (
            (counts / (self.settings["weight"] + counts))[activity].T,
            np.array(shared),
        )
        return list(np.clip(own, start - start * down, start + (1 - start) * up).tolist())

    def pace(self, forgetting: float, concept: str) -> float:
        """Give the multiplier on a concept's Λ. Only recalls slow it, and only lapses speed it."""
        tally = self.tallies.get(concept, Tally())
        return math.exp(
            min(max(-self._reach(tally.recalled), forgetting), self._reach(tally.lapsed))
        )

    @property
    def most_forgetting(self) -> float:
        """The most of the personal `forgetting`, either way, that all the rests could show."""
        return self._reach(self.returns)

    def _reach(self, count: float) -> float:
        return math.log1p(count / self.settings["weight"])
