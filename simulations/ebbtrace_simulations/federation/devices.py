"""A run in which each learner is a device that comes and goes, behind one lone gateway."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ebbtrace.arrays import Flags, Floats, Integers
from ebbtrace.engine.encoding import encode
from ebbtrace.federation.accounting import Budget
from ebbtrace.federation.devices import DeviceTerms, Turnout, is_wanted, rotation_seed
from ebbtrace.federation.rounds.apart import each_learner
from ebbtrace.federation.rounds.kind import KEPT_BACK_SHARE, Group, Learners
from ebbtrace.federation.rounds.mechanism import gaussian_noise
from ebbtrace.federation.rounds.progress import Setting
from ebbtrace.federation.rounds.schedule import rounds_of
from ebbtrace.federation.terms import Terms
from ebbtrace.logs.log import Log
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.model.model import Model, Privacy
from ebbtrace.progress import track
from ebbtrace.reports.signs import bits_for, signs_of
from ebbtrace_server.training.coordinator import Coordinator, Sum

AVAILABILITY = 3.0, 1.0
"""A device's chance of being online in a round is drawn from this beta distribution."""

Lie = Callable[[str, Floats], Floats]
"""It is given a kind of round and the sum of the honest vectors, and gives a vector to send."""


class DeviceRun(NamedTuple):
    model: Model
    reports: Integers
    """How many reports each device sent."""
    spent: Floats
    """The share of its budget that each device spent."""


def lone_gateway(
    curriculum: Curriculum, architecture: Architecture, budget: Budget, rounds: int | None = None
) -> Terms:
    return Terms.of(curriculum, architecture, 1, budget, rounds, colluders=0, devices=DeviceTerms())


class Devices:
    """The devices of a log's learners, numbered as in `log.learners`."""

    def __init__(self, log: Log, curriculum: Curriculum, terms: Terms, seed: int = 0) -> None:
        self._setting, self._rng = Setting(curriculum, terms), np.random.default_rng([seed, 4])
        self._learners = Learners(
            encode(log, curriculum, terms.architecture.clock), self._rng.bytes
        )
        self.kinds = {kind.name: kind for kind in rounds_of(self._setting)}

    def vectors(self, name: str, request: Floats, who: Integers) -> Iterator[Floats]:
        """Give these devices' own vectors for a kind of round, in chunks."""
        kind, setting = self.kinds[name], self._setting
        return each_learner(kind, setting, kind.models(setting, request), self._learners, who)

    def count_signs(
        self,
        name: str,
        request: Floats,
        rotation: bytes,
        who: Integers,
        dither: Floats | None = None,
    ) -> Integers:
        """Count, for each bit, how many of these devices set it. That is their reports' sum.

        `dither` is [devices, bits] of standard normal draws. Without it, they come from the seed.
        """
        bits = bits_for(self.kinds[name].sizes(self._setting)[1])
        counts, done = np.zeros(bits, np.int64), 0
        for vectors in self.vectors(name, request, who):
            if dither is None:
                draws = self._rng.standard_normal((len(vectors), bits), np.float32)
            else:
                draws = dither[done : done + len(vectors)]
            counts += signs_of(vectors, rotation, draws).sum(0, np.int32)
            done += len(vectors)
        return counts


def federate_devices(
    log: Log,
    curriculum: Curriculum,
    terms: Terms,
    seed: int = 0,
    *,
    online: Floats | None = None,
    lie: Lie | None = None,
) -> DeviceRun:
    """Train on the devices of a log's learners. Only proofs and masks are left out of a real run.

    `online` is each device's chance of answering in a round. With a `lie`, the first device is
    always online, and sends the signs of that whenever it is wanted.
    """
    assert terms.devices is not None
    count, rng = len(log.learners), np.random.default_rng([seed, 5])
    phase, is_kept_back = rng.random(count), rng.random(count) < KEPT_BACK_SHARE
    drawn = rng.beta(*AVAILABILITY, count)
    online = drawn if online is None else online
    groups: dict[Group, Flags] = {Group.TRAINED: ~is_kept_back, Group.KEPT_BACK: is_kept_back}
    spent, reports = np.zeros(count), np.zeros(count, np.int64)
    devices = Devices(log, curriculum, terms, seed)
    coordinator = Coordinator(curriculum, terms, "0", seed)

    for _ in track(range(terms.all_rounds), "Training on devices", terms.all_rounds):
        plan, request = coordinator.plan, coordinator.parameters
        rotation = rotation_seed(plan.run, plan.rounds_done, plan.releases)
        kind, cost = devices.kinds[plan.kind], terms.devices.cost(plan.share)
        level = coordinator.level
        coordinator.count_release()
        has_ticket = np.any([groups[group] for group in kind.groups], axis=0)
        wanted = has_ticket & is_wanted(spent, phase, cost, level)
        came = wanted & (rng.random(count) < online)
        spent, reports = spent + cost * came, reports + came

        counts = devices.count_signs(plan.kind, request, rotation, np.flatnonzero(came))
        turnout = Turnout(int(came.sum()), int(wanted.sum()), int(has_ticket.sum()))
        signs = (2 * counts - turnout.reports) / math.sqrt(len(counts))
        deviation = terms.noise_of_each(plan.share) * math.sqrt(1 + terms.coordinator_adds_noise)
        noise = gaussian_noise(len(counts), deviation, rng.bytes)
        vector = terms.devices.weight(plan.share) * signs + noise
        coordinator.apply(Sum(vector, 1, plan.share, (turnout,), rotation))
    # Whoever knows the seed knows the noise, so the result is not private.
    return DeviceRun(replace(coordinator.model, privacy=Privacy()), reports, spent)
