"""Self-attention over a learner's earlier answers, with ALiBi's bias (Press et al. 2022)."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from ebbtrace.arrays import Floats, Integers, offsets_of
from ebbtrace.logs.log import Log
from ebbtrace_simulations.baselines.deep import (
    Fitted,
    Network,
    Settings,
    fit_network,
    previous_answers,
)
from ebbtrace_simulations.baselines.history import HISTORY_WIDTH, history
from ebbtrace_simulations.baselines.sequences import Sequences, Steps, batches_by_length
from ebbtrace_simulations.baselines.vocabulary import Vocabulary

SETTINGS = Settings(width=64, dropout=0.2)
_SMALL_LOG = 100_000
"""A log of fewer rows has few steps in an epoch, and so also tries larger ones, held tighter."""
_LAYERS = 2
_WINDOW = 256
_SLOPES = (1.0, 1 / 4, 1 / 16, 1 / 128)
"""What each head's attention logit loses for each row of distance."""


def fit_attention(
    log: Log, seed: int = 0, device: str = "cpu", settings: Settings = SETTINGS
) -> Fitted:
    bolder = replace(
        settings, rate=0.01, weight_decay=0.5, item_dropout=0.4, patience=3 * settings.patience
    )
    tried = [settings, bolder] if len(log) < _SMALL_LOG else [settings]
    return fit_network(Attention, log, seed, device, tried)


class Attention(Network):
    """A step holds its own question and the answer before it, so no step can see its own score."""

    def __init__(self, vocabulary: Vocabulary, settings: Settings) -> None:
        width = settings.width
        super().__init__(vocabulary, width, settings.item_dropout)
        # At full size, the concepts' random start drowns the answers and the items.
        self.concept.weight.data *= 0.3
        self.entry = nn.Linear(2 * width + HISTORY_WIDTH + 2, width)
        self.layers = nn.ModuleList(_Layer(width) for _ in range(_LAYERS))
        self.norm = nn.LayerNorm(width)
        self.dropout = nn.Dropout(settings.dropout)
        self.head = nn.Sequential(
            nn.Linear(2 * width + HISTORY_WIDTH, width), nn.ReLU(), nn.Linear(width, 1)
        )

    def features(self, log: Log) -> Floats:
        return history(log)

    def forward(self, steps: Steps) -> Tensor:
        question, past = self.questions(steps), steps.features[1:]
        asked = question[1:]
        outcome = previous_answers(torch.ones_like(question[..., :1]), steps)
        told = torch.cat([previous_answers(question, steps), outcome, past], -1)
        state, bias = self.dropout(asked + self.entry(told)), _distance_bias(len(told), told.device)
        for layer in self.layers:
            state = layer(state, bias)
        logits: Tensor = self.head(torch.cat([self.dropout(self.norm(state)), asked, past], -1))
        return logits.squeeze(-1)

    def run(self, sequences: Sequences) -> Iterator[tuple[Steps, Tensor]]:
        overlap = 0 if self.training else _WINDOW // 2
        learner, first, end = _windows(sequences.lengths, overlap, shifted=self.training)
        for batch in batches_by_length(end - first, _WINDOW, self.training):
            steps = sequences.steps(learner[batch], first[batch], end[batch])
            logits = self(steps)
            # The overlap is only context here. The window before this one has forecast it.
            is_first = torch.tensor(first[batch] == 0, device=sequences.device)
            is_answer = steps.is_answer.clone()
            is_answer[: overlap + 1] &= is_first
            yield steps._replace(is_answer=is_answer), logits


class _Layer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.mix = nn.Linear(width, width)
        self.feed = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width)
        )

    def forward(self, state: Tensor, bias: Tensor) -> Tensor:
        heads = self.project(state).unflatten(-1, (3, len(_SLOPES), -1)).permute(2, 1, 3, 0, 4)
        # Each is [windows, heads, steps, width of a head].
        queries, keys, values = heads
        read = scaled_dot_product_attention(queries, keys, values, attn_mask=bias)
        state = state + self.mix(read.permute(2, 0, 1, 3).flatten(2))
        fed: Tensor = state + self.feed(state)
        return fed


def _distance_bias(steps: int, device: torch.device) -> Tensor:
    """[1, heads, steps, steps] Fade each earlier step by its distance, and hide the later ones."""
    turn = torch.arange(steps, device=device)
    distance = turn[:, None] - turn
    slopes = torch.tensor(_SLOPES, device=device).view(1, -1, 1, 1)
    return (-slopes * distance).masked_fill(distance < 0, -torch.inf)


def _windows(lengths: Integers, overlap: int, shifted: bool) -> tuple[Integers, Integers, Integers]:
    """Cover each history with windows, and give each one's learner, first turn and end.

    If `shifted`, a history that needs several is cut at random, so that each epoch sees other cuts.
    """
    stride, shift = _WINDOW - overlap, np.zeros_like(lengths)
    if shifted:
        shift = torch.randint(stride, lengths.shape).numpy() * (lengths > _WINDOW)
    counts = np.maximum(-((overlap - lengths - shift) // stride), 1)
    learner = np.repeat(np.arange(len(lengths)), counts)
    first = (np.arange(len(learner)) - offsets_of(counts)[learner]) * stride - shift[learner]
    return learner, first.clip(0), np.minimum(first + _WINDOW, lengths[learner])
