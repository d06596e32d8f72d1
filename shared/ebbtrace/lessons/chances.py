"""Reading learners' chances from a log, under one model."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from ebbtrace.arrays import Flags, Floats, Integers, offsets_of
from ebbtrace.engine import marked
from ebbtrace.engine.cpu import guards
from ebbtrace.engine.cpu import marks as compiled
from ebbtrace.engine.encoding import concept_sets, gaps, scores
from ebbtrace.engine.marked import Marked, Stops
from ebbtrace.lessons.course import Course, readout_of
from ebbtrace.lessons.shown import Outlook, ReadoutAtPairs, tempered
from ebbtrace.logs.log import Log
from ebbtrace.logs.matching import links_in
from ebbtrace.model.marks import NO_TIME
from ebbtrace.model.model import Model
from ebbtrace.model.readout import Readout

PAIRS_AT_ONCE = 200_000
_LEAST_LEARNERS = 5
"""An item that fewer learners met makes no link, so that no one learner's answer adds one."""


def linked_by(model: Model, log: Log) -> Model:
    """Give a model that does not know its items' concepts those that the log shows."""
    if model.readout or model.curriculum.links:
        return model
    return replace(model, curriculum=model.curriculum.linking(links_in(log, _LEAST_LEARNERS)))


@dataclass(frozen=True, eq=False)
class Chances:
    """A learner's figures depend on the model and on that learner's own answers, and no others."""

    model: Model
    """The model, with any concept that it does not know added after its own."""
    is_known: Flags
    """[K] Whether the model has seen answers on each concept."""
    readout: Readout
    course: Course

    @classmethod
    def of(cls, model: Model, names: tuple[str, ...], readout: Readout | None = None) -> "Chances":
        """Read `model` out on its own concepts, and on any of `names` that it does not know."""
        model, readout = model.including(names), readout or readout_of(model)
        is_known = np.array([name in readout.concepts for name in model.curriculum.concepts])
        course = Course.of(model, readout, torch.as_tensor(is_known))
        # Each teacher costs as much to read as the concept itself.
        return cls(
            model, is_known, readout, course.with_teachers(int(course.teaching.any(0).sum()))
        )

    def with_course(self, **tables: torch.Tensor) -> "Chances":
        return replace(self, course=self.course._replace(**tables))

    def encode(self, log: Log) -> Marked:
        offsets, pause = offsets_of(np.bincount(log.learner)), gaps(log, "days")
        pause[offsets[:-1] if log.time is not None else ...] = NO_TIME
        sets = concept_sets(log, self.model.curriculum)
        found = Marked(offsets, sets, log.concept_set, pause, pause, scores(log))
        # The appended 0 is what NO_ITEM, being −1, selects.
        own = np.array([*(self.readout.items.get(name, 0) for name in log.items), 0])[log.item]
        by_activity = found.mean_by_activity(self.course.ease.numpy())
        return found._replace(ease=by_activity[log.concept_set] + own)

    def outlook(
        self, answers: Marked, learner: Integers, done: Integers, concept: Integers
    ) -> Outlook:
        """Give each pair of a learner and a concept as it was when so many answers were `done`."""
        order = np.argsort(learner * (answers.offsets[-1] + 1) + done, kind="stable")
        teachers = self.course.teachers.numpy()
        wanted = np.column_stack([concept, teachers[concept]])
        replay = compiled.replay if guards.marks_fit() else marked.replay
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

    def tempered(self, log: Log, forecasts: Floats) -> Floats:
        """Lean the ODE's forecasts of the questions that the model does not know on the marks."""
        answers, known = self.encode(log), set(self.model.curriculum.items)
        is_new = np.array([*(name not in known for name in log.items), True])[log.item]
        trust = answers.mean_by_activity(self.course.trust.numpy())[log.concept_set]
        new, forecasts = np.flatnonzero(is_new & (trust < 1)), forecasts.copy()
        for rows in np.array_split(new, len(new) // PAIRS_AT_ONCE + 1):
            sets = answers.activity_concepts[log.concept_set[rows]]
            row, place = np.nonzero(sets >= 0)
            learner = log.learner[rows[row]]
            done = rows[row] - answers.offsets[learner]
            logits = self.shown(self.outlook(answers, learner, done, sets[row, place]))
            by_marks = np.bincount(row, logits.of_new_question()) / np.bincount(row)
            given = forecasts[rows], by_marks, trust[rows]
            forecasts[rows] = tempered(*map(torch.as_tensor, given)).numpy()
        return forecasts
