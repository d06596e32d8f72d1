"""What learners will know of single concepts at their next lesson."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ebbtrace.arrays import Flags, Floats, Integers
from ebbtrace.engine.encoding import encode
from ebbtrace.engine.histories import Histories
from ebbtrace.engine.protocol import Stops
from ebbtrace.lessons.replay import replay
from ebbtrace.logs.log import Log
from ebbtrace.model import counters, readout
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.counters import TALLY, Counters
from ebbtrace.model.dynamics import Tables, tables_apart
from ebbtrace.model.model import Model
from ebbtrace.model.parameters import OFF, Parameters
from ebbtrace.model.step import Answers, State, initial_state, rest, step

Numbers = Floats | Tensor


def forgets_without_support(model: Model) -> bool:
    return model.architecture.clock != "answers" and not model.support("forgetting").supported


class Apart(NamedTuple):
    """A model taken apart into K stacked models, each of one concept and one activity.

    Rest and the forecast treat concepts apart. So a learner's hold on one concept can go through
    the model's own step at a cost of 1 instead of K.
    """

    architecture: Architecture
    practice: Tables
    test: Tables
    """The tables of an answer that gives evidence, and no practice."""
    fades: Tensor
    """[K] Whether what is shown of each concept may fade with time."""
    holds: bool
    """Whether only the lasting part of mastery counts, as forgetting is not supported."""

    @classmethod
    def of(
        cls, parameters: Parameters, architecture: Architecture, fades: Tensor, holds: bool
    ) -> "Apart":
        practice, test = (tables_apart(parameters, architecture, u) for u in (1, 0))
        return cls(architecture, practice, test, fades, holds)


@dataclass(frozen=True, eq=False)
class Concepts:
    """The model from which people's numbers are read, and which of its concepts it knows."""

    model: Model
    is_known: Flags
    """[K] Whether the model was trained on each concept."""

    @classmethod
    def of(cls, model: Model, known: int) -> "Concepts":
        """Where the model's forgetting is not supported, what lasts stops fading."""
        if forgets_without_support(model):
            model = replace(model, vector=model.vector.clone())
            model.parameters["forgetting"].fill_(OFF)
        return cls(model, np.arange(len(model.curriculum.concepts)) < known)

    def encode(self, log: Log) -> Histories:
        return encode(log, self.model.curriculum, self.model.architecture.clock)

    @cached_property
    def apart(self) -> Apart:
        model, fades = self.model, torch.as_tensor(self.fades)
        return Apart.of(model.parameters, model.architecture, fades, forgets_without_support(model))

    @property
    def fades(self) -> Flags:
        """Whether what is shown of each concept may fade with time."""
        return self.is_known & self.model.support("forgetting").supported


@dataclass(frozen=True, eq=False)
class Outlook:
    """P pairs of a learner and a concept, as of some answer of that learner's."""

    apart: Apart
    concept: Tensor
    """[P] The concept of each pair."""
    state: State
    counters: Counters

    @classmethod
    def of(cls, concepts: Concepts, histories: Histories, at: Stops) -> "Outlook":
        concept = torch.as_tensor(at.concept)
        if not len(concept):
            return cls.fresh(concepts, concept)
        return cls(concepts.apart, concept, *replay(concepts.model, histories, at))

    @classmethod
    def fresh(cls, concepts: Concepts, concept: Tensor) -> "Outlook":
        """Pair a learner who has answered nothing with each of `concept`."""
        none = concepts.model.vector.new_zeros(len(concept), len(TALLY))
        state = initial_state(concepts.apart.practice, concept)
        return cls(concepts.apart, concept, state, Counters(none, none[:, None], none))

    def take(self, pairs: Integers | Flags) -> "Outlook":
        at = torch.as_tensor(pairs)
        state, rows = State(*(p[at] for p in self.state)), (p[at] for p in self.counters)
        return Outlook(self.apart, self.concept[at], state, Counters(*rows))

    def counted(self, name: str) -> Tensor:
        """Give one of the counters that each pair has for its concept."""
        return self.counters.concept[:, 0, TALLY.index(name)]

    def tally(self, name: str) -> Floats:
        return self.counted(name).numpy()

    def after(self, correct: Numbers, days: Numbers, *, practice: bool = True) -> "Outlook":
        """Let each pair rest for `days`, and then answer a typical question."""
        apart, score = self.apart, torch.as_tensor(correct).to(self.state.ability)
        gap = readout.on_clock(torch.as_tensor(days), apart.architecture).to(score)
        tables = apart.practice if practice else apart.test
        answers = Answers(self.concept, self.concept, torch.zeros_like(self.concept), gap, score)
        state = step(self.state, answers, tables, apart.architecture)[1]
        rows = counters.advance(self.counters, torch.ones_like(gap)[:, None], gap, score)
        return replace(self, state=state, counters=rows._replace(item=self.counters.item))

    def level(self, days: Numbers) -> Tensor:
        """Give the ODE's k at a lesson that begins `days` after the learner's last answer."""
        apart, gap = self.apart, self._until_lesson(days)
        if apart.holds:
            return (self.state.mastery - self.state.passing)[:, 0]
        return rest(self.state, gap, self.concept, apart.practice, apart.architecture).mastery[:, 0]

    def signs(self, days: Numbers) -> list[Tensor]:
        """Give each sign that the readout weighs, as [P, 1], for a lesson that begins `days` on."""
        tables, concept = self.apart.practice, self.concept
        path = tables.slope[concept] * (self.level(days) - 0.5) - tables.difficulty[concept]
        gap, fades = self._until_lesson(days), self.apart.fades[concept][:, None]
        return readout.signs(path[:, None], self.state, self.counters, gap, fades)

    def _until_lesson(self, days: Numbers) -> Tensor:
        gap = readout.until_lesson(torch.as_tensor(days), self.apart.architecture)
        return gap.to(self.state.ability)
