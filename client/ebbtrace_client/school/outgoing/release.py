"""The one vector that a school releases in a round, from the choice of learners to the noise.

In a private run, adding or removing a learner moves the vector by at most 1 before the noise.
"""

import math
import os
from abc import ABC, abstractmethod
from itertools import chain

import numpy as np

from ebbtrace.arrays import Flags, Floats, Integers
from ebbtrace.engine.encoding import encode
from ebbtrace.federation import masks
from ebbtrace.federation.collecting import rotation_of
from ebbtrace.federation.messages import Plan, Refusal, RefusedError
from ebbtrace.federation.rounds.kind import LARGEST_PARAMETER, Group, Learners
from ebbtrace.federation.rounds.mechanism import Entropy, gaussian_noise, noised_sum
from ebbtrace.federation.rounds.progress import Setting
from ebbtrace.federation.rounds.schedule import rounds_of
from ebbtrace.federation.terms import Terms
from ebbtrace.logs.log import Log
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.reports.signs import bits_for, rotated


def within(log: Log, curriculum: Curriculum) -> Flags:
    """Mark the answers all of whose concepts are in the curriculum. No others take part."""
    known = np.isin(log.concepts, curriculum.concepts)
    return np.array([known[list(concepts)].all() for concepts in log.concept_sets])[log.concept_set]


def check_range(parameters: Floats) -> None:
    if not (np.abs(parameters) <= LARGEST_PARAMETER).all():
        raise RefusedError(Refusal.PARAMETERS)


class Member(ABC):
    """Whatever has a vector for each round: a school with a log, or a gateway with devices."""

    def __init__(
        self, curriculum: Curriculum, terms: Terms, entropy: Entropy, lot: str, device: str = "cpu"
    ) -> None:
        """`lot` names the one that divided the learners. Without it, both groups pay for all."""
        self.terms, self.lot, self._entropy = terms, lot, entropy
        self._setting = Setting(curriculum, terms, device=device)
        self.kinds = {kind.name: kind for kind in rounds_of(self._setting)}

    def sizes(self, kind: str) -> tuple[int, int]:
        return self.kinds[kind].sizes(self._setting)

    @abstractmethod
    def words(self, plan: Plan, parameters: Floats) -> Integers:
        """Give the round's noised vector, ready to be masked."""

    def before_release(self, plan: Plan) -> None:  # noqa: B027 (a school has nothing to do)
        """Do what must be on disk before the masked vector leaves."""


class School(Member):
    """Computes a school's updates from logs within the curriculum. Empty logs give only noise."""

    stands_for = 1
    """A simulation may add the noise of so many schools at once."""

    def __init__(
        self,
        log: Log,
        held_out: Log,
        curriculum: Curriculum,
        terms: Terms,
        entropy: Entropy = os.urandom,
        device: str = "cpu",
        lot: str = "",
    ) -> None:
        super().__init__(curriculum, terms, entropy, lot, device)
        self._groups = {
            group: Learners(encode(own, curriculum, terms.architecture.clock), entropy)
            for group, own in ((Group.TRAINED, log), (Group.KEPT_BACK, held_out))
        }

    def words(self, plan: Plan, parameters: Floats) -> Integers:
        return masks.to_words(self.turned_update(plan, parameters))

    def turned_update(self, plan: Plan, parameters: Floats) -> Floats:
        """Give the round's vector, rotated as devices' signs are if the run has any."""
        vector = self.update(plan.kind, parameters, plan.share).reshape(self.sizes(plan.kind)[1])
        if self.terms.devices:
            # Devices' signs fill the padding too, so it needs this school's share of the noise.
            lacking, noise = (
                bits_for(len(vector)) - len(vector),
                self.terms.noise_of_each(plan.share),
            )
            padded = np.concatenate([vector, gaussian_noise(lacking, noise, self._entropy)])
            vector = rotated(padded, rotation_of(plan))
        return vector

    def update(self, name: str, request: Floats, share: float) -> Floats:
        """Compute the vector for a kind of round, with the noise that spends `share`."""
        check_range(request)
        kind, setting = self.kinds[name], self._setting
        models, groups = kind.models(setting, request), map(self._groups.__getitem__, kind.groups)
        values = (kind.values(setting, models, each) for each in groups if each.histories.learners)
        noise = self.terms.noise_of_each(share) * math.sqrt(self.stands_for)
        deviation = noise if self.terms.budget else None
        return noised_sum(kind.parts(setting), chain(*values), deviation, self._entropy)
