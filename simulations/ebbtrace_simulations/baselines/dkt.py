"""Deep knowledge tracing (Piech et al. 2015), stopped early on validation learners."""

import copy
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.optim.swa_utils import get_ema_multi_avg_fn

from ebbtrace.arrays import Floats, Integers, offsets_of
from ebbtrace.logs.log import Log
from ebbtrace.training.fitting import usable_device
from ebbtrace.training.metrics import log_losses
from ebbtrace_simulations.baselines.vocabulary import UNKNOWN, Vocabulary
from ebbtrace_simulations.cohorts.partitions import set_aside

_WINDOW = 100
"""A gradient reaches back this many answers. The LSTM's memory runs through the whole history."""
_TRAINING_CELLS, _FORECAST_CELLS = 2_000, 20_000
Memory = tuple[Tensor, Tensor]


@dataclass(frozen=True)
class Settings:
    width: int = 128
    dropout: float = 0.3
    item_dropout: float = 0.25
    rate: float = 0.003
    weight_decay: float = 0.1
    most_epochs: int = 100
    patience: int = 4


class Steps(NamedTuple):
    """[steps + 1, learners] The answers to forecast, after the one that precedes them."""

    concepts: Tensor
    """This tensor has one more axis, for the concepts of one answer."""
    item: Tensor
    correct: Tensor
    present: Tensor
    """This flag is false before a learner's first answer and after their last."""


class Network(nn.Module):
    """An LSTM reads the earlier answers, and is then asked about the next one."""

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
        """Return the logits [steps, learners], and the memory that the next window starts from."""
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


@dataclass(frozen=True, eq=False)
class Dkt:
    vocabulary: Vocabulary
    network: Network
    validation_loss: float
    epoch: int
    """The epoch that did best on validation learners, counted from 1."""
    cpu_seconds: float
    """The CPU time that training took up to the end of that epoch."""

    def chances(self, log: Log) -> Floats:
        return _Sequences(log, self.vocabulary, self.network).chances(self.network)


def fit_dkt(log: Log, seed: int = 0, device: str = "cpu", settings: Settings | None = None) -> Dkt:
    """Train without items and, if the log has any, with them. Keep whichever validates better."""
    training, validation = set_aside(log, seed)
    place = usable_device(device)
    runs = []
    for items in dict.fromkeys([(), training.items]):
        with torch.random.fork_rng([] if place.type == "cpu" else [place], device_type=place.type):
            torch.manual_seed(seed)
            vocabulary = Vocabulary(training.concepts, items)
            runs.append(_train(training, validation, vocabulary, settings or Settings(), place))
    return min(runs, key=lambda run: run.validation_loss)


def _train(
    training: Log, validation: Log, vocabulary: Vocabulary, settings: Settings, device: torch.device
) -> Dkt:
    network = Network(vocabulary, settings.width, settings.dropout, settings.item_dropout)
    # A running mean of the weights forecasts better than the last step's.
    averaged = copy.deepcopy(network).to(device).eval()
    optimizer = torch.optim.AdamW(
        network.to(device).parameters(),
        settings.rate,
        weight_decay=settings.weight_decay,
        fused=True,
    )
    average = get_ema_multi_avg_fn(1 - 1 / (1 + len(training) / _TRAINING_CELLS))
    started = time.process_time()
    lessons, checks = (_Sequences(log, vocabulary, network) for log in (training, validation))
    best = Dkt(vocabulary, averaged, np.inf, 0, 0.0)
    for epoch in range(1, settings.most_epochs + 1):
        for _, steps, logits in lessons.run(network, lessons.shuffled_batches()):
            loss = binary_cross_entropy_with_logits(
                logits, steps.correct[1:], steps.present[1:], reduction="sum"
            )
            optimizer.zero_grad()
            (loss / _TRAINING_CELLS).backward()
            optimizer.step()
            average(list(averaged.parameters()), list(network.parameters()), None)
        checked = float(log_losses(validation.correct, checks.chances(averaged)).mean())
        if checked < best.validation_loss:
            seconds = time.process_time() - started
            best = Dkt(vocabulary, copy.deepcopy(averaged).to(device), checked, epoch, seconds)
        elif epoch - best.epoch >= settings.patience:
            break
    return best


class _Sequences:
    """A log on the network's device, read in batches of learners of about the same length."""

    def __init__(self, log: Log, vocabulary: Vocabulary, network: Network) -> None:
        self.device = network.item.weight.device
        self.lengths = np.bincount(log.learner)
        self.starts = offsets_of(self.lengths)
        self.concepts, self.item, self.correct = (
            torch.tensor(column, device=self.device)
            for column in (
                vocabulary.concept_codes(log),
                vocabulary.item_codes(log),
                log.correct.astype(np.float32),
            )
        )

    def shuffled_batches(self) -> list[Integers]:
        # Jitter gives a learner different company in each epoch.
        jitter = 1 + 0.2 * torch.rand(len(self.lengths)).numpy()
        batches = self._batches(np.argsort(-self.lengths * jitter), _TRAINING_CELLS)
        return [batches[index] for index in torch.randperm(len(batches)).tolist()]

    @torch.no_grad()
    def chances(self, network: Network) -> Floats:
        chance = np.empty(len(self.correct))
        batches = self._batches(np.argsort(-self.lengths), _FORECAST_CELLS)
        for answers, steps, logits in self.run(network, batches):
            present = steps.present[1:]
            chance[answers[1:][present].cpu().numpy()] = logits[present].sigmoid().cpu().numpy()
        return chance

    def run(
        self, network: Network, batches: list[Integers]
    ) -> Iterator[tuple[Tensor, Steps, Tensor]]:
        """Yield, for each window, the answers' places in the log, the answers and their logits."""
        for learners in batches:
            lengths, memory = self.lengths[learners], None
            for first in range(0, lengths.max(), _WINDOW):
                turn = np.arange(first - 1, min(first + _WINDOW, lengths.max()))[:, None]
                present = torch.tensor((turn >= 0) & (turn < lengths), device=self.device)
                answers = torch.tensor(self.starts[learners] + turn, device=self.device) * present
                steps = Steps(
                    self.concepts[answers], self.item[answers], self.correct[answers], present
                )
                logits, (hidden, cell) = network(steps, memory)
                memory = hidden.detach(), cell.detach()
                yield answers, steps, logits

    def _batches(self, learners: Integers, cells: int) -> list[Integers]:
        """Cut `learners` into batches that have about `cells` answers in a window."""
        filled = np.cumsum(np.minimum(self.lengths[learners], _WINDOW)) // cells
        return np.split(learners, np.flatnonzero(np.diff(filled)) + 1)
