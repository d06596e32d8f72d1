"""Learners' states partway through a log. The engines give forecasts, and keep no state."""

import numpy as np
import torch
from torch import Tensor

from ebbtrace.arrays import Integers
from ebbtrace.engine.encoding import encode
from ebbtrace.logs.log import Log
from ebbtrace.model import counters
from ebbtrace.model.counters import TALLY, Counters
from ebbtrace.model.dynamics import build_tables
from ebbtrace.model.model import Model
from ebbtrace.model.step import Answers, State, initial_state, step

_IDLE = TALLY.index("idle")


class Replay:
    """L learners, each after some of their answers. The model must hold the log's K concepts."""

    def __init__(self, model: Model, log: Log) -> None:
        self.model, like = model, model.vector
        self.histories = histories = encode(log, model.curriculum, model.architecture.clock)
        self.done = np.zeros(histories.learners, dtype=np.int64)
        self._tables = build_tables(
            model.parameters, model.architecture, model.mask, histories.activities(like)
        )
        self._answers = Answers(
            histories.column("model", like)[histories.learner],
            *(histories.column(name, like) for name in ("activity", "item", "gap", "correct")),
        )
        self._retry = histories.column("features", like)[:, counters.RETRY]
        start = initial_state(self._tables, histories.column("model", like))
        self.state = State(*(part.clone() for part in start))
        learners, concepts = start.mastery.shape
        self._learner_counters = like.new_zeros(learners, len(TALLY))
        # NO_CONCEPT, being −1, selects a spare last column.
        self._concept_counters = like.new_zeros(learners, concepts + 1, len(TALLY))
        self._practised_at = torch.zeros(learners, concepts + 1, dtype=torch.float64)
        self._clock = torch.zeros(learners, dtype=torch.float64)

    def advance(self, counts: Integers) -> None:
        """Go on until each learner has given `counts` answers."""
        while len(running := np.flatnonzero(self.done < counts)):
            place = torch.from_numpy(self.histories.offsets[running] + self.done[running])
            who, answers = torch.from_numpy(running), Answers(*(a[place] for a in self._answers))
            before = State(*(part.index_select(0, who) for part in self.state))
            _, after = step(before, answers, self._tables, self.model.architecture)
            for part, value in zip(self.state, after, strict=True):
                part.index_copy_(0, who, value)
            self._count(who, answers, self._retry[place])
            self.done[running] += 1

    def counters(self, learner: Tensor, concept: Tensor) -> Counters:
        """Give the counters of each pair of a learner and one concept, with no item."""
        overall, own = self._learner_counters[learner], self._concept_counters[learner, concept]
        own[:, _IDLE] = self._clock[learner] - self._practised_at[learner, concept]
        return Counters(overall, own[:, None], torch.zeros_like(own))

    def _count(self, who: Tensor, answers: Answers, retry: Tensor) -> None:
        # Only the answer's own concepts are touched: the others' idle time follows from the clock.
        concepts = torch.from_numpy(self.histories.activity_concepts)[answers.activity]
        touched = who[:, None], concepts
        # Of an item's row only its turn matters here, and a retry's is the learner's own.
        learner = self._learner_counters[who]
        own = self._concept_counters[touched]
        own[..., _IDLE] = self._clock[who, None] - self._practised_at[touched]
        before = Counters(learner, own, retry[:, None] * learner)
        after = counters.advance(before, torch.ones_like(concepts), answers.gap, answers.correct)
        self._learner_counters[who], self._concept_counters[touched] = after.learner, after.concept
        self._clock[who] += answers.gap
        self._practised_at[touched] = self._clock[who, None]
