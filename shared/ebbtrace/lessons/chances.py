"""Reading learners' chances from a log, under one model."""

from dataclasses import replace

import numpy as np
import torch

from ebbtrace.arrays import Floats, offsets_of
from ebbtrace.engine.encoding import concept_sets, gaps, scores
from ebbtrace.engine.marked import Marked
from ebbtrace.lessons.reader import Reader
from ebbtrace.lessons.shown import tempered
from ebbtrace.logs.log import Log
from ebbtrace.logs.matching import links_in
from ebbtrace.model.marks import NO_TIME
from ebbtrace.model.model import Model

PAIRS_AT_ONCE = 200_000
_LEAST_LEARNERS = 5
"""An item that fewer learners met makes no link, so that no one learner's answer adds one."""


def linked_by(model: Model, log: Log) -> Model:
    """Give a model that does not know its items' concepts those that the log shows."""
    if model.readout or model.curriculum.links:
        return model
    return replace(model, curriculum=model.curriculum.linking(links_in(log, _LEAST_LEARNERS)))


class Chances(Reader):
    """A `Reader` that takes its answers from a log."""

    def encode(self, log: Log) -> Marked:
        offsets, pause = offsets_of(np.bincount(log.learner)), gaps(log, "days")
        pause[offsets[:-1] if log.time is not None else ...] = NO_TIME
        sets = concept_sets(log, self.model.curriculum)
        found = Marked(offsets, sets, log.concept_set, pause, pause, scores(log))
        # The appended 0 is what NO_ITEM, being −1, selects.
        own = np.array([*(self.readout.items.get(name, 0) for name in log.items), 0])[log.item]
        by_activity = found.mean_by_activity(self.course.ease.numpy())
        return found._replace(ease=by_activity[log.concept_set] + own)

    def tempered(self, log: Log, forecasts: Floats) -> Floats:
        """Lean the ODE's forecasts of the questions that the model does not know on the marks."""
        answers, known = self.encode(log), self.model.known_items()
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
