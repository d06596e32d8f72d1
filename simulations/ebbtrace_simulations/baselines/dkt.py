"""Deep knowledge tracing (Piech et al. 2015), stopped early on validation learners."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from ebbtrace.logs.log import Log
from ebbtrace_simulations.baselines.deep import (
    Fitted,
    Network,
    Settings,
    fit_network,
    previous_answers,
)
from ebbtrace_simulations.baselines.sequences import Sequences, Steps, batches_by_length
from ebbtrace_simulations.baselines.vocabulary import Vocabulary

SETTINGS = Settings(width=128, dropout=0.3)
_WINDOW = 100
"""A gradient reaches back this many answers. The LSTM's memory runs through the whole history."""
Memory = tuple[Tensor, Tensor]


def fit_dkt(log: Log, seed: int = 0, device: str = "cpu", settings: Settings = SETTINGS) -> Fitted:
    return fit_network(Dkt, log, seed, device, [settings])


class Dkt(Network):
    """An LSTM reads the earlier answers, and is then asked about the next one."""

    def __init__(self, vocabulary: Vocabulary, settings: Settings) -> None:
        width = settings.width
        super().__init__(vocabulary, width // 2, settings.item_dropout)
        self.lstm = nn.LSTM(width, width)
        self.dropout = nn.Dropout(settings.dropout)
        self.head = nn.Sequential(
            nn.Linear(width + width // 2, width), nn.ReLU(), nn.Linear(width, 1)
        )

    def forward(self, steps: Steps, memory: Memory | None) -> tuple[Tensor, Memory]:
        """Return the logits [steps, learners], and the memory that the next window starts from."""
        question = self.questions(steps)
        state, after = self.lstm(previous_answers(question, steps), memory)
        logits = self.head(torch.cat([self.dropout(state), question[1:]], -1))
        return logits.squeeze(-1), after

    def run(self, sequences: Sequences) -> Iterator[tuple[Steps, Tensor]]:
        for learners in batches_by_length(sequences.lengths, _WINDOW, self.training):
            lengths, memory = sequences.lengths[learners], None
            for first in range(0, lengths.max(), _WINDOW):
                end = np.minimum(lengths, first + _WINDOW)
                steps = sequences.steps(learners, np.full_like(end, first), end)
                logits, (hidden, cell) = self(steps, memory)
                memory = hidden.detach(), cell.detach()
                yield steps, logits
