"""What learners will know of single concepts at their next lesson."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ebbtrace.arrays import Flags, Floats, Integers
from ebbtrace.lessons.replay import Replay
from ebbtrace.model import counters, readout
from ebbtrace.model.counters import TALLY, Counters
from ebbtrace.model.dynamics import Activities, Tables, axes_of, build_tables
from ebbtrace.model.model import Model
from ebbtrace.model.parameters import OFF
from ebbtrace.model.step import Answers, State, initial_state, rest, step


def practice_tables(model: Model, intensity: float = 1) -> Tables:
    """Give tables whose activity j is an answer on concept j alone."""
    count, like = len(model.curriculum.concepts), model.vector
    each = Activities(torch.arange(count), torch.eye(count).to(like), like.new_ones(count))
    each = each._replace(intensity=each.intensity * intensity)
    return build_tables(model.parameters, model.architecture, model.mask, each)


def forgets_without_support(model: Model) -> bool:
    return model.architecture.clock != "answers" and not model.support("forgetting").supported


@dataclass(frozen=True, eq=False)
class Concepts:
    """A model taken apart into K stacked models, each of one concept and one activity.

    Rest and the forecast treat concepts apart. So a learner's hold on one concept can go through
    the model's own step at a cost of 1 instead of K.
    """

    model: Model
    is_known: Flags
    """[K] Whether the model was trained on each concept."""

    @classmethod
    def of(cls, model: Model, known: int) -> "Concepts":
        """Take `model` apart. Where its forgetting is not supported, what lasts stops fading."""
        if forgets_without_support(model):
            model = replace(model, vector=model.vector.clone())
            model.parameters["forgetting"].fill_(OFF)
        return cls(model, np.arange(len(model.curriculum.concepts)) < known)

    @cached_property
    def practice(self) -> Tables:
        return self._apart(practice_tables(self.model))

    @cached_property
    def test(self) -> Tables:
        """The tables of an answer that gives evidence, and no practice."""
        return self._apart(practice_tables(self.model, intensity=0))

    @property
    def fades(self) -> Flags:
        """Whether what is shown of each concept may fade with time."""
        return self.is_known & self.model.support("forgetting").supported

    def _apart(self, whole: Tables) -> Tables:
        tables, count = whole._asdict(), len(self.is_known)
        for name, axes in axes_of(Tables).items():
            if "concept" in axes:
                tables[name] = tables[name].expand(count, count).diag()[:, None]
            elif "model" in axes:
                tables[name] = tables[name].expand(count, *tables[name].shape[1:])
        return Tables(**tables)


@dataclass(frozen=True, eq=False)
class Outlook:
    """P pairs of a learner and a concept, as of that learner's last answer."""

    concepts: Concepts
    concept: Tensor
    """[P] The concept of each pair."""
    state: State
    counters: Counters

    @classmethod
    def of(cls, concepts: Concepts, replay: Replay, who: Integers, which: Integers) -> "Outlook":
        """Pair each learner of `who` with the concept at the same place in `which`."""
        learner, concept = torch.as_tensor(who), torch.as_tensor(which)
        parts = (p[learner, concept, None] if p.ndim > 1 else p[learner] for p in replay.state)
        return cls(concepts, concept, State(*parts), replay.counters(learner, concept))

    @classmethod
    def fresh(cls, concepts: Concepts, concept: Tensor) -> "Outlook":
        """Pair a learner who has answered nothing with each of `concept`."""
        none = concepts.model.vector.new_zeros(len(concept), len(TALLY))
        state = initial_state(concepts.practice, concept)
        return cls(concepts, concept, state, Counters(none, none[:, None], none))

    @classmethod
    def joined(cls, parts: Sequence["Outlook"]) -> "Outlook":
        state = State(*map(torch.cat, zip(*(part.state for part in parts), strict=True)))
        rows = Counters(*map(torch.cat, zip(*(part.counters for part in parts), strict=True)))
        return cls(parts[0].concepts, torch.cat([part.concept for part in parts]), state, rows)

    def take(self, pairs: Integers | Flags) -> "Outlook":
        at = torch.as_tensor(pairs)
        state, rows = State(*(p[at] for p in self.state)), (p[at] for p in self.counters)
        return Outlook(self.concepts, self.concept[at], state, Counters(*rows))

    def tally(self, name: str) -> Floats:
        """Give one of the counters that each pair has for its concept."""
        return self.counters.concept[:, 0, TALLY.index(name)].numpy()

    def after(self, correct: Floats, days: Floats, *, practice: bool = True) -> "Outlook":
        """Let each pair rest for `days`, and then answer a typical question."""
        model, score = self.concepts.model, torch.as_tensor(correct).to(self.state.ability)
        gap = readout.on_clock(torch.as_tensor(days), model.architecture).to(score)
        tables = self.concepts.practice if practice else self.concepts.test
        answers = Answers(self.concept, self.concept, torch.zeros_like(self.concept), gap, score)
        state = step(self.state, answers, tables, model.architecture)[1]
        rows = counters.advance(self.counters, torch.ones_like(gap)[:, None], gap, score)
        return replace(self, state=state, counters=rows._replace(item=self.counters.item))

    def level(self, days: Floats) -> Tensor:
        """Give the ODE's k at a lesson that begins `days` after the learner's last answer."""
        model, gap = self.concepts.model, self._until_lesson(days)
        if forgets_without_support(model):
            return (self.state.mastery - self.state.passing)[:, 0]
        rested = rest(self.state, gap, self.concept, self.concepts.practice, model.architecture)
        return rested.mastery[:, 0]

    def signs(self, days: Floats) -> list[Tensor]:
        """Give each sign that the readout weighs, as [P, 1], for a lesson that begins `days` on."""
        tables, concept = self.concepts.practice, self.concept
        fades = torch.as_tensor(self.concepts.fades)[concept, None]
        path = tables.slope[concept] * (self.level(days) - 0.5) - tables.difficulty[concept]
        gap = self._until_lesson(days)
        return readout.signs(path[:, None], self.state, self.counters, gap, fades)

    def _until_lesson(self, days: Floats) -> Tensor:
        model = self.concepts.model
        return readout.until_lesson(torch.as_tensor(days), model.architecture).to(model.vector)
