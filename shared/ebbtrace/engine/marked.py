"""Answers in the form in which `model.marks` takes them, and that definition run over them."""

from typing import NamedTuple

import numpy as np
import torch

from ebbtrace.arrays import Floats, Integers
from ebbtrace.engine.histories import NO_CONCEPT
from ebbtrace.model import marks
from ebbtrace.model.step import STUDY


class Marked(NamedTuple):
    """N answers of L learners, laid out as in `Histories`."""

    offsets: Integers
    activity_concepts: Integers
    activity: Integers
    ease: Floats
    """[N] The logit of a typical learner's chance on the question."""
    pause: Floats
    """[N] The days since the learner's last answer, or `marks.NO_TIME`."""
    correct: Floats

    @property
    def lengths(self) -> Integers:
        return np.diff(self.offsets)

    def entries(self) -> tuple[Integers, Integers]:
        """List each scored answer beside each of its concepts."""
        sets = self.activity_concepts[self.activity]
        answer, place = np.nonzero((sets != NO_CONCEPT) & (self.correct != STUDY)[:, None])
        return answer, sets[answer, place]

    def mean_by_activity(self, by_concept: Floats) -> Floats:
        """Average a value of each concept over each activity's concepts."""
        is_member = self.activity_concepts != NO_CONCEPT
        return np.asarray(by_concept[self.activity_concepts].mean(1, where=is_member))


class Stops(NamedTuple):
    """P moments at which a learner's marks are wanted, in order."""

    learner: Integers
    done: Integers
    """How many of the learner's answers have been given."""
    concepts: Integers
    """[P, C] The concepts that are wanted at each."""


def replay(answers: Marked, firmness: Floats, lifetime: Floats, at: Stops) -> tuple[Floats, Floats]:
    """Give the [P, C, MARKS] marks at each stop, and what all concepts pass on to aptitude."""
    lengths = answers.lengths
    state = torch.zeros(len(lengths), len(firmness), len(marks.MARKS), dtype=torch.float64)
    found, pooled = np.zeros((*at.concepts.shape, len(marks.MARKS))), np.zeros((len(at.done), 2))
    for turn in range(at.done.max(initial=0)):
        who = np.flatnonzero(lengths > turn)
        places = answers.offsets[who] + turn
        sets = answers.activity_concepts[answers.activity[places]]
        row, place = np.nonzero(sets != NO_CONCEPT)
        own, answer = (who[row], sets[row, place]), places[row]
        given = (
            lifetime[own[1]],
            1 / np.bincount(row)[row],
            answers.ease[answer],
            answers.correct[answer],
        )
        state[who] = marks.waited(state[who], torch.tensor(answers.pause[places]))
        state[own] = marks.answered(state[own], *map(torch.tensor, given))
        due = np.flatnonzero(at.done == turn + 1)
        found[due] = state.numpy()[at.learner[due, None], at.concepts[due]]
        passed = marks.passed_on(marks.evidence(state), torch.as_tensor(firmness))
        pooled[due] = passed.sum(1).numpy()[at.learner[due]]
    return found, pooled
