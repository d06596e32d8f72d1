"""Forecasts for a fresh, typical item of each concept, if nothing is practised meanwhile."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ebbtrace.arrays import Flags, Floats, Integers
from ebbtrace.model import correction, counters
from ebbtrace.model.counters import TALLY, Counters
from ebbtrace.model.dynamics import Activities, Tables, axes_of, build_tables
from ebbtrace.model.model import Model
from ebbtrace.model.step import Answers, State, rest, step
from ebbtrace_client.mastery.replay import Replay

# The correction lets a chance rise as well as fall, so bisection alone could miss an early dip.
_LOOKS = (0, 1, 2, 3, 4, 5, 6, 7, 14, 30, 60, 120, 240, 365)


def practice_tables(model: Model, intensity: float = 1) -> Tables:
    """Tables whose activity j is an answer on concept j alone."""
    count, like = len(model.curriculum.concepts), model.vector
    each = Activities(torch.arange(count), torch.eye(count).to(like), like.new_ones(count))
    each = each._replace(intensity=each.intensity * intensity)
    return build_tables(model.parameters, model.architecture, model.mask, each)


@dataclass(frozen=True, eq=False)
class Outlook:
    """P pairs of a learner and a concept, as of that learner's last answer.

    Rest and the forecast treat concepts apart. So each pair runs through the model's own step as
    a learner of a one-concept model, at a cost of 1 instead of K.
    """

    model: Model
    concept: Tensor
    """[P] The concept of each pair."""
    state: State
    counters: Counters

    @classmethod
    def of(cls, replay: Replay, wanted: Flags | None = None) -> "Outlook":
        """Take the pairs marked in the [L, K] array `wanted`, or all, learner by learner."""
        mastery = replay.state.mastery
        wanted = np.ones(mastery.shape, dtype=bool) if wanted is None else wanted
        learner, concept = map(torch.from_numpy, np.nonzero(wanted))
        return cls(
            replay.model,
            concept,
            State(*(p[learner, concept, None] if p.ndim > 1 else p[learner] for p in replay.state)),
            Counters(
                replay.learner_counters[learner],
                replay.concept_counters()[learner, concept, None],
                mastery.new_zeros(len(concept), len(TALLY)),
            ),
        )

    def take(self, pairs: Integers) -> "Outlook":
        return Outlook(
            self.model,
            self.concept[pairs],
            State(*(part[pairs] for part in self.state)),
            Counters(*(part[pairs] for part in self.counters)),
        )

    @property
    def answers(self) -> Integers:
        return self.counters.concept[:, 0, TALLY.index("answers")].long().numpy()

    @property
    def recent(self) -> Floats:
        """A moving average of the answers on the concept: −1 if all wrong, 1 if all right."""
        return self.counters.concept[:, 0, TALLY.index("recent")].numpy()

    def mastery(self, days: Floats) -> Floats:
        """Give each pair's mastery k, `days` after the learner's last answer."""
        return self._rested(self._gap(days)).mastery[:, 0].numpy()

    def chance(self, days: Floats) -> Floats:
        """Give the chance that `predict` would, `days` after the learner's last answer."""
        gap = self._gap(days)
        return self._chance(self._rested(gap), gap).numpy()

    def sensitivity(self, days: Floats) -> Floats:
        """The slope of `chance` against `mastery`."""
        gap = self._gap(days)
        with torch.enable_grad():
            state = self._rested(gap)
            mastery = state.mastery.requires_grad_()
            return torch.autograd.grad(self._chance(state, gap).sum(), mastery)[0][:, 0].numpy()

    def _gap(self, days: Floats) -> Tensor:
        clock = self.model.architecture.clock
        gap = np.log1p(24 * days) if clock == "log-hours" else days * (clock == "days")
        return torch.as_tensor(gap).to(self.model.vector)

    def _rested(self, gap: Tensor) -> State:
        return rest(self.state, gap, self.concept, self._tables, self.model.architecture)

    def _chance(self, rested: State, gap: Tensor) -> Tensor:
        parameters, architecture = self.model.parameters, self.model.architecture
        zero, no_item = torch.zeros_like(gap), torch.zeros_like(self.concept)
        probe = Answers(self.concept, self.concept, no_item, gap=zero, correct=zero)
        logit, _ = step(rested, probe, self._tables, architecture)
        if architecture.bound:
            features = counters.features(self.counters, torch.ones_like(gap)[:, None], gap, zero)
            layers = parameters["hidden_weights"], parameters["output_weights"]
            traits = parameters["concept_traits"][self.concept]
            output = correction.network_output(*layers, traits, features)
            logit = correction.corrected_logit(logit, output, architecture.bound)
        return torch.sigmoid(logit)

    @cached_property
    def _tables(self) -> Tables:
        """The tables of K stacked models, each of one concept and one activity."""
        tables, count = practice_tables(self.model)._asdict(), len(self.model.curriculum.concepts)
        for name, axes in axes_of(Tables).items():
            if "concept" in axes:
                tables[name] = tables[name].expand(count, count).diag()[:, None]
            elif "model" in axes:
                tables[name] = tables[name].expand(count, *tables[name].shape[1:])
        return Tables(**tables)


def days_until_below(outlook: Outlook, tonight: Floats, target: float) -> Floats:
    """How many days from today each pair first ends a day below `target`; NaN if not in a year.

    `tonight` is the days from the learner's last answer to the end of today.
    """
    safe, due = np.full(len(tonight), -1.0), np.full(len(tonight), np.nan)

    def look(pairs: Integers, day: Floats) -> None:
        below = outlook.take(pairs).chance(tonight[pairs] + day) < target
        due[pairs[below]], safe[pairs[~below]] = day[below], day[~below]

    for day in _LOOKS:
        if len(pairs := np.flatnonzero(np.isnan(due))):
            look(pairs, np.full(len(pairs), float(day)))
    while len(pairs := np.flatnonzero(due - safe > 1)):
        look(pairs, (due[pairs] + safe[pairs]) // 2)
    return due
