"""Cutting histories where lessons begin, to see what was known then and what came next."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ebbtrace.arrays import Flags, Floats, Integers
from ebbtrace.engine.encoding import gaps
from ebbtrace.engine.histories import NO_CONCEPT
from ebbtrace.engine.protocol import Stops
from ebbtrace.lessons.outlook import Concepts, Outlook
from ebbtrace.logs.log import Log
from ebbtrace.model.counters import LESSON_BREAK

_LEAST_ANSWERS = 50


class Cuts(NamedTuple):
    """Each lesson's first answer on each concept, with the learner as they were before it began."""

    outlook: Outlook
    days: Floats
    """The days of rest before the lesson."""
    correct: Floats
    learner: Integers
    answer: Integers
    """The answer's place in the log."""

    def take(self, chosen: Flags) -> "Cuts":
        return Cuts._make((self.outlook.take(chosen), *(column[chosen] for column in self[1:])))

    def practised(self) -> "Cuts":
        """Keep the answers on concepts that the learner had answered before the lesson."""
        return self.take(self.outlook.tally("answers") > 0)


def lesson_starts(log: Log) -> Flags:
    """Mark each answer that follows a rest of over six hours."""
    return gaps(log, "days") > LESSON_BREAK


def sample(log: Log, turns: int = 1500, answers: int = 150_000, seed: int = 0) -> Flags:
    """Mark the first `turns` answers of as many learners, drawn at random, as `answers` allows.

    A few weights or bins need no more than this.
    """
    lengths = np.bincount(log.learner)
    turn = np.arange(len(log)) - (lengths.cumsum() - lengths)[log.learner]
    order = np.random.default_rng(seed).permutation(len(lengths))
    chosen = order[lengths.clip(max=turns)[order].cumsum() <= answers]
    return np.asarray(np.isin(log.learner, chosen) & (turn < turns))


def cut(concepts: Concepts, log: Log, starts: Flags) -> Cuts:
    """Cut the log before each answer that `starts` marks, and before each learner's first."""
    histories = concepts.encode(log)
    begins = np.flatnonzero(starts | (np.diff(log.learner, prepend=-1) != 0))
    sets = histories.activity_concepts[histories.activity]
    answer, place = np.nonzero((sets != NO_CONCEPT) & log.is_answer[:, None])
    begin, concept = begins[np.searchsorted(begins, answer, "right") - 1], sets[answer, place]
    first = ~pd.Series(begin * len(concepts.is_known) + concept).duplicated().to_numpy()
    answer, begin, concept = answer[first], begin[first], concept[first]

    learner = log.learner[answer]
    at = Stops(learner, begin - histories.offsets[learner], concept)
    days = gaps(log, "days")[begin]
    return Cuts(Outlook.of(concepts, histories, at), days, log.correct[answer], learner, answer)


def cuts_to_learn_from(concepts: Concepts, log: Log) -> Cuts:
    """Cut at lessons. A log that has too few is cut wherever a learner turns to another concept."""
    cuts = cut(concepts, log, lesson_starts(log)) if lesson_starts(log).any() else None
    if cuts and len(cuts.practised().correct) >= _LEAST_ANSWERS:
        return cuts
    return cut(concepts, log, np.diff(log.concept_set, prepend=-1) != 0)
