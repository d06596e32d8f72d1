"""Reading learners' chances from their coded answers, under one model.

A federation's rounds use this, so it imports nothing of logs.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch

from ebbtrace.arrays import Flags, Floats, Integers
from ebbtrace.engine import marked
from ebbtrace.engine.choice import named_engine
from ebbtrace.engine.cpu import marks as compiled
from ebbtrace.engine.marked import Marked, Stops
from ebbtrace.lessons.course import Course, readout_of
from ebbtrace.lessons.shown import Outlook, ReadoutAtPairs
from ebbtrace.model.model import Model
from ebbtrace.model.readout import Readout


@dataclass(frozen=True, eq=False)
class Reader:
    """A learner's figures depend on the model and on that learner's own answers, and no others."""

    model: Model
    """The model, with any concept that it does not know added after its own."""
    is_known: Flags
    """[K] Whether the model has seen answers on each concept."""
    readout: Readout
    course: Course

    @classmethod
    def of(cls, model: Model, names: tuple[str, ...], readout: Readout | None = None) -> Self:
        """Read `model` out on its own concepts, and on any of `names` that it does not know."""
        model, readout = model.including(names), readout or readout_of(model)
        is_known = np.array([name in readout.concepts for name in model.curriculum.concepts])
        course = Course.of(model, readout, torch.as_tensor(is_known))
        # Each teacher costs as much to read as the concept itself.
        return cls(
            model, is_known, readout, course.with_teachers(int(course.teaching.any(0).sum()))
        )

    def with_course(self, **tables: torch.Tensor) -> Self:
        return replace(self, course=self.course._replace(**tables))

    def outlook(
        self, answers: Marked, learner: Integers, done: Integers, concept: Integers
    ) -> Outlook:
        """Give each pair of a learner and a concept as it was when so many answers were `done`."""
        order = np.argsort(learner * (answers.offsets[-1] + 1) + done, kind="stable")
        teachers = self.course.teachers.numpy()
        wanted = np.column_stack([concept, teachers[concept]])
        replay = marked.replay if named_engine.get() == "reference" else compiled.replay
        at, back = Stops(learner[order], done[order], wanted[order]), np.empty_like(order)
        back[order] = np.arange(len(order))
        found = replay(answers, self.course.firmness.numpy(), self.course.lifetime.numpy(), at)
        marks, pooled = (torch.from_numpy(part[back]) for part in found)
        return Outlook(torch.as_tensor(concept), marks[:, 0], pooled, marks[:, 1:])

    def shown(self, outlook: Outlook) -> ReadoutAtPairs:
        return ReadoutAtPairs(self.course, self.model.architecture.clock, outlook)

    def chance(self, outlook: Outlook, days: Floats) -> Floats:
        """Give the share of questions right, at a lesson `days` after the learner's last answer."""
        return self.shown(outlook).chance(torch.as_tensor(days)).numpy()
