"""A run in which each learner is a device that comes and goes, behind one lone gateway."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ebbtrace.arrays import Flags, Floats, Integers
from ebbtrace.engine.encoding import encode
from ebbtrace.engine.threads import keeping_cores
from ebbtrace.federation.accounting import Budget
from ebbtrace.federation.collecting import rotation_of
from ebbtrace.federation.devices import DeviceTerms, Turnout, is_wanted
from ebbtrace.federation.rounds.apart import each_learner, refuse_long_reports
from ebbtrace.federation.rounds.kind import KEPT_BACK_SHARE, Group, Kind, Learners
from ebbtrace.federation.rounds.mechanism import gaussian_noise
from ebbtrace.federation.rounds.progress import Setting
from ebbtrace.federation.rounds.schedule import rounds_of
from ebbtrace.federation.terms import Terms
from ebbtrace.logs.log import Log
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.model.model import Model, Privacy
from ebbtrace.progress import track
from ebbtrace.reports.signs import bits_for, rotated, signs_of, unrotated
from ebbtrace.training.first_day import first_values
from ebbtrace_client.school.outgoing.release import School
from ebbtrace_server.training.coordinator import Coordinator, Sum

AVAILABILITY = 3.0, 1.0
"""A device's chance of being online in a round is drawn from this beta distribution."""
_BITS_AT_ONCE = 1 << 17
"""So many fit in a core's cache, through all the passes that a report makes over them."""
_POOL = 1 << 20

Lie = Callable[[Kind, Floats], Floats]
"""It is given a kind of round and the sum of the honest vectors, and gives a vector to send."""


class Crowd(NamedTuple):
    """Which devices there are besides those of the log's learners, and when all are online."""

    idle: int = 0
    """Devices that report, though they have no answers."""
    online: Floats | float | None = None
    """The chance of answering in a round, or [rounds, devices] of them. None draws one for each."""


class DeviceRun(NamedTuple):
    model: Model
    reports: Integers
    """How many reports each device sent."""
    spent: Floats
    """The share of its budget that each device spent."""


def lone_gateway(
    curriculum: Curriculum, architecture: Architecture, budget: Budget, rounds: int | None = None
) -> Terms:
    terms = Terms.of(
        curriculum, architecture, 1, budget, rounds, colluders=0, devices=DeviceTerms()
    )
    refuse_long_reports(Setting(curriculum, terms), "simulate schools alone")
    return terms


def new_like(model: Model) -> Model:
    """Give the values that `ebbtrace new` would, which an app has before any run."""
    return Model(model.curriculum, model.architecture, first_values(model))


class Devices:
    """The devices of a log's learners, numbered as in `log.learners`. Any later one is idle."""

    def __init__(
        self, log: Log, curriculum: Curriculum, terms: Terms, seed: int = 0, device: str = "cpu"
    ) -> None:
        self._setting = Setting(curriculum, terms, device=device)
        self._learners = Learners(
            encode(log, curriculum, terms.architecture.clock),
            np.random.default_rng([seed, 4]).bytes,
        )
        half = np.random.default_rng([seed, 6]).standard_normal(_POOL // 2, np.float32)
        self._pool = np.concatenate([half, -half])
        self.kinds = {kind.name: kind for kind in rounds_of(self._setting)}

    def vectors(self, name: str, request: Floats, who: Integers) -> Iterator[Floats]:
        """Give these devices' own vectors for a kind of round, in chunks. `who` is in order."""
        kind, setting = self.kinds[name], self._setting
        learners = who[who < self._learners.histories.learners]
        yield from each_learner(
            kind, setting, kind.models(setting, request), self._learners, learners
        )
        nothing = np.zeros(kind.sizes(setting)[1], np.float32)
        yield np.broadcast_to(nothing, (len(who) - len(learners), len(nothing)))

    def count_signs(
        self,
        name: str,
        request: Floats,
        rotation: bytes,
        who: Integers,
        dither: Floats | None = None,
    ) -> Integers:
        """Count, for each bit, how many of these devices set it. That is their reports' sum.

        `dither` is [devices, bits] of standard normal draws. Without it, each device takes a
        stretch of one pool of them, since fresh draws would cost more than all the gradients.
        """
        bits = bits_for(self.kinds[name].sizes(self._setting)[1])
        if dither is None:
            dither, rng = sliding_window_view(self._pool, bits), np.random.default_rng([*rotation])
            rows = rng.integers(len(dither), size=who.max(initial=0) + 1)[who]
        else:
            rows = np.arange(len(who))
        counts, done, at_once = np.zeros(bits, np.int64), 0, _BITS_AT_ONCE // bits
        for vectors in self.vectors(name, request, who):
            for first in range(0, len(vectors), at_once):
                some = vectors[first : first + at_once]
                draws = dither[rows[done : done + len(some)]]
                counts += signs_of(some, rotation, draws).sum(0, np.uint16)
                done += len(some)
        return counts


@keeping_cores()
def federate_devices(
    log: Log,
    curriculum: Curriculum,
    terms: Terms,
    seed: int = 0,
    *,
    crowd: Crowd = Crowd(),  # noqa: B008 (it is immutable)
    schools: Sequence[School] = (),
    lie: Lie | None = None,
    last: Model | None = None,
    device: str = "cpu",
) -> DeviceRun:
    """Train on the devices of a log's learners. Only proofs and masks are left out of a real run.

    `schools` are the other members, and `last` is a model to start from. With a `lie`, the first
    device is in both groups and always online, and sends that whenever it is wanted. No random
    draw depends on what any device sends.
    """
    assert terms.devices is not None
    count, rng = len(log.learners) + crowd.idle, np.random.default_rng([seed, 5])
    phase, is_kept_back = rng.random(count), rng.random(count) < KEPT_BACK_SHARE
    drawn = rng.beta(*AVAILABILITY, count)
    online = np.broadcast_to(
        drawn if crowd.online is None else crowd.online, (terms.all_rounds, count)
    )
    groups: dict[Group, Flags] = {Group.TRAINED: ~is_kept_back, Group.KEPT_BACK: is_kept_back}
    is_liar = np.arange(count) < bool(lie)
    spent, reports = np.zeros(count), np.zeros(count, np.int64)
    devices = Devices(log, curriculum, terms, seed, device)
    coordinator = Coordinator(curriculum, terms, str(seed), seed, last)

    for chance in track(online, "Training on devices", len(online)):
        plan, request, level = coordinator.plan, coordinator.parameters, coordinator.level
        kind, cost = devices.kinds[plan.kind], terms.devices.cost(plan.share)
        coordinator.count_release()
        has_ticket = is_liar | np.any([groups[group] for group in kind.groups], axis=0)
        wanted = has_ticket & is_wanted(spent, phase, cost, level)
        came = wanted & (is_liar | (rng.random(count) < chance))
        spent, reports = spent + cost * came, reports + came

        rotation, honest = rotation_of(plan), np.flatnonzero(came & ~is_liar)
        counts = devices.count_signs(plan.kind, request, rotation, honest)
        if lie and came[0]:
            others = unrotated(2.0 * counts - len(honest), rotation, coordinator.update_size)
            counts += rotated(lie(kind, others), rotation) > 0
        signs = (2 * counts - came.sum()) / math.sqrt(len(counts))
        deviation = terms.noise_of_each(plan.share) * math.sqrt(1 + terms.coordinator_adds_noise)
        vector = terms.devices.weight(plan.share) * signs
        vector += gaussian_noise(len(counts), deviation, rng.bytes)
        vector += sum(school.turned_update(plan, request) for school in schools)
        turnout = Turnout(int(came.sum()), int(wanted.sum()), int(has_ticket.sum()))
        coordinator.apply(Sum(vector, 1 + len(schools), plan.share, (turnout,), rotation))
    # Whoever knows the seed knows the noise, so the result is not private.
    return DeviceRun(replace(coordinator.model, privacy=Privacy()), reports, spent)
