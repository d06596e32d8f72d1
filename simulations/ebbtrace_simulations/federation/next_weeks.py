"""What joining is worth to one class, which has seen only its own past.

Held-out learners flatter a school alone, as it has trained on every question of the course. Here a
class trains on the course so far and forecasts the next fifth. The other models come from other
learners' whole course, as they would from last year's.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypedDict

import numpy as np

from ebbtrace.analysis.prediction import chances
from ebbtrace.arrays import Flags, Floats, Integers
from ebbtrace.choices import CLASS_SIZE, Preset, SchemeName
from ebbtrace.logs.log import NO_ITEM, Log
from ebbtrace.model.model import Model
from ebbtrace.training.fitting import fit
from ebbtrace.training.metrics import log_loss_gain, score
from ebbtrace_client.school.tuning import tune
from ebbtrace_simulations.federation.parallel import side_by_side

FIFTH = 0.2

Way = Callable[[Log], Model]
"""A way of training gives a class its model, from the class's past."""


class WayScores(TypedDict):
    auc: float | None
    """The mean of the classes' own AUCs, as no teacher ranks one class against another."""
    log_loss: float
    """Over all the classes' answers."""
    log_loss_gain: dict[str, float] | None
    """The fall from `alone`, with a 95% interval over these classes' learners."""


class NextWeeks(TypedDict):
    fifths_seen: int
    classes: int
    answers: int
    new_items: float | None
    """The share of the answers that are on items new to their class. None without items."""
    scores: dict[str, WayScores]


class _Stretch(NamedTuple):
    log: Log
    """One class's answers, up to the end of those that it forecasts."""
    is_past: Flags

    @property
    def is_next(self) -> Flags:
        return ~self.is_past & self.log.is_answer


def draw_classes(log: Log, is_test: Flags, school: Integers, most: int, seed: int) -> list[Log]:
    """Draw up to `most` classes, of learners none of whose answers any model trained on.

    `school` is each learner's. Classmates share one, as far as the schools' sizes allow.
    """
    rng = np.random.default_rng([seed, 4])
    unseen = rng.permutation(np.setdiff1d(log.learner[log.is_answer], log.learner[~is_test]))
    unseen = unseen[np.argsort(school[unseen], kind="stable")]
    place = np.arange(len(unseen)) - np.searchsorted(school[unseen], school[unseen])
    sizes = np.bincount(school[unseen])[school[unseen]]
    fits = place < sizes - sizes % CLASS_SIZE
    whole, mixed = (
        rng.permutation(some[: len(some) - len(some) % CLASS_SIZE].reshape(-1, CLASS_SIZE))
        for some in (unseen[fits], unseen[~fits])
    )
    # A class trains on its own past, whatever a split column says of it.
    log = replace(log, is_test=None)
    return [log.select(np.isin(log.learner, members)) for members in [*whole, *mixed][:most]]


def ways_of_a_class(
    shared: Model | None, seed: int, preset: Preset = "default", scheme: SchemeName | None = None
) -> dict[str, Way]:
    """Train by the public `fit` and `tune`, whose readout makes a class less sure of new items."""
    ways: dict[str, Way] = {"alone": partial(fit, preset=preset, scheme=scheme, seed=seed)}
    if shared:
        ways |= {"private": lambda _: shared, "private_tuned": partial(tune, shared, seed=seed)}
    return ways


def next_weeks(classes: Iterable[Log], ways: Mapping[str, Way], fifths: int) -> NextWeeks | None:
    """Score each way on the fifth that follows `fifths`. None if no class has both parts."""
    stretches = [found for log in classes if (found := _stretch(log, fifths * FIFTH))]
    if not stretches:
        return None

    def forecast(way: Way, stretch: _Stretch) -> Floats:
        return chances(way(stretch.log.select(stretch.is_past)), stretch.log)[stretch.is_next]

    jobs = [partial(forecast, way, stretch) for way in ways.values() for stretch in stretches]
    answers_each = sum(int(stretch.is_past.sum()) for stretch in stretches) // len(stretches)
    done = iter(side_by_side(jobs, answers_each, "Forecasting each class's next weeks"))
    chance = {name: [next(done) for _ in stretches] for name in ways}
    correct = [stretch.log.correct[stretch.is_next] for stretch in stretches]
    learner = np.concatenate(
        [s.log.learner[s.is_next] * len(stretches) + n for n, s in enumerate(stretches)]
    )
    is_new = np.concatenate([_is_new(stretch) for stretch in stretches])
    return NextWeeks(
        fifths_seen=fifths,
        classes=len(stretches),
        answers=len(learner),
        new_items=float(is_new.mean()) if len(is_new) else None,
        scores={name: _scores(correct, chance[name], chance["alone"], learner) for name in ways},
    )


def _stretch(log: Log, seen: float) -> _Stretch | None:
    done = _share_done(log)
    # Rounding keeps three fifths, which is 0.6000000000000001, from taking one answer more.
    is_past = done < round(seen, 9)
    if is_past.all():
        return None
    # Answers that share a time stay together, so the past may have run over its share.
    keep = done < round(done[~is_past].min() + FIFTH, 9)
    found = _Stretch(log.select(keep), is_past[keep])
    return found if (is_past & log.is_answer).any() and found.is_next.any() else None


def _share_done(log: Log) -> Floats:
    """Give the share of the class's rows that came before each, or without times the learner's."""
    if log.time is not None and np.ptp(log.time):
        return np.searchsorted(np.sort(log.time), log.time) / len(log)
    earlier = np.arange(len(log)) - np.searchsorted(log.learner, log.learner)
    return np.asarray(earlier / np.bincount(log.learner)[log.learner])


def _is_new(stretch: _Stretch) -> Flags:
    item = stretch.log.item
    return ~np.isin(item[stretch.is_next & (item != NO_ITEM)], item[stretch.is_past])


def _scores(
    correct: Sequence[Floats], chance: Sequence[Floats], alone: Sequence[Floats], learner: Integers
) -> WayScores:
    aucs = [auc for found in map(score, correct, chance) if (auc := found["auc"]) is not None]
    answers, after, before = map(np.concatenate, (correct, chance, alone))
    gain = log_loss_gain(answers, before, after, learner)
    return WayScores(
        auc=float(np.mean(aucs)) if aucs else None,
        log_loss=score(answers, after)["log_loss"],
        log_loss_gain=gain._asdict() if chance is not alone and np.isfinite(gain.low) else None,
    )
