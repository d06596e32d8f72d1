"""DKT's network (Piech et al. 2015): an LSTM over earlier answers, asked about the next one."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ebbtrace_simulations.baselines.vocabulary import UNKNOWN, Vocabulary

Memory = tuple[Tensor, Tensor]


class Steps(NamedTuple):
    """[steps + 1, learners] The answers to forecast, after the one that precedes them."""

    concepts: Tensor
    """With a last axis for the concepts of one answer."""
    item: Tensor
    correct: Tensor
    present: Tensor
    """False before a learner's first answer and after their last."""


class Network(nn.Module):
    def __init__(self, vocabulary: Vocabulary, width: int, dropout: float, item_dropout: float):
        super().__init__()
        self.item_dropout = item_dropout
        self.concept = nn.Embedding(len(vocabulary.concepts) + 1, width // 2, UNKNOWN)
        self.item = nn.Embedding(len(vocabulary.items) + 1, width // 2, UNKNOWN)
        # An item starts as a typical one of its concepts, and stays near that if it is rare.
        nn.init.zeros_(self.item.weight)
        self.lstm = nn.LSTM(width, width)
        self.dropout = nn.Dropout(dropout)
        self.head = nn.Sequential(
            nn.Linear(width + width // 2, width), nn.ReLU(), nn.Linear(width, 1)
        )

    def forward(self, steps: Steps, memory: Memory | None) -> tuple[Tensor, Memory]:
        """[steps, learners] logits, and the memory to go on from."""
        item = steps.item
        if self.training:
            # This also teaches the network what to do with a new item.
            hidden = torch.rand_like(steps.correct) < self.item_dropout
            item = item.masked_fill(hidden, UNKNOWN)
        question = self.concept(steps.concepts).sum(-2) + self.item(item)
        previous, score = (question * steps.present[..., None])[:-1], steps.correct[:-1, :, None]
        answered = torch.cat([previous * score, previous * (1 - score)], -1)
        state, after = self.lstm(answered, memory)
        logits = self.head(torch.cat([self.dropout(state), question[1:]], -1))
        return logits.squeeze(-1), after
