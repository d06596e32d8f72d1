"""A log as tensors, which the deep baselines read in windows of each learner's history."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ebbtrace.arrays import Floats, Integers, offsets_of
from ebbtrace.logs.log import Log
from ebbtrace_simulations.baselines.vocabulary import Vocabulary

TRAINING_CELLS, _FORECAST_CELLS = 2_000, 20_000


class Steps(NamedTuple):
    """[steps + 1, windows] The rows to forecast, after the one that precedes them."""

    place: Tensor
    """The row's place in the log."""
    concepts: Tensor
    """This tensor has one more axis, for the concepts of one row."""
    item: Tensor
    correct: Tensor
    is_answer: Tensor
    """This flag is false for a study row, and for the padding round a history."""
    features: Tensor
    """This tensor has one more axis, for whatever else a network is told about a row."""


class Sequences:
    def __init__(
        self, log: Log, vocabulary: Vocabulary, features: Floats, device: torch.device
    ) -> None:
        self.device = device
        self.lengths = np.bincount(log.learner)
        self.starts = offsets_of(self.lengths)
        self.concepts, self.item, self.correct, self.is_answer, self.features = (
            torch.tensor(column, device=device)
            for column in (
                vocabulary.concept_codes(log),
                vocabulary.item_codes(log),
                np.nan_to_num(log.correct).astype(np.float32),
                log.is_answer,
                features.astype(np.float32),
            )
        )

    def steps(self, learners: Integers, first: Integers, end: Integers) -> Steps:
        """Read a window of each of `learners`, from their turn `first` up to their turn `end`."""
        turn = first + np.arange(-1, (end - first).max())[:, None]
        present = torch.tensor((turn >= 0) & (turn < end), device=self.device)
        place = torch.tensor(self.starts[learners] + turn, device=self.device) * present
        return Steps(
            place,
            self.concepts[place],
            self.item[place],
            self.correct[place],
            self.is_answer[place] & present,
            self.features[place],
        )


def batches_by_length(lengths: Integers, window: int, training: bool) -> list[Integers]:
    """Group sequences of about the same length, so that little of a batch is padding."""
    # Jitter gives a sequence different company in each epoch.
    jitter = 1 + 0.2 * torch.rand(len(lengths)).numpy() if training else 1
    order = np.argsort(-lengths * jitter)
    cells = TRAINING_CELLS if training else _FORECAST_CELLS
    filled = np.cumsum(np.minimum(lengths[order], window)) // cells
    batches: list[Integers] = list(np.split(order, np.flatnonzero(np.diff(filled)) + 1))
    if training:
        return [batches[index] for index in torch.randperm(len(batches)).tolist()]
    return batches
