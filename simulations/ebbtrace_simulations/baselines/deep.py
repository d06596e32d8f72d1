"""What the deep baselines share: how they see a question, and how they are trained and chosen."""

import copy
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.optim.swa_utils import get_ema_multi_avg_fn

from ebbtrace.arrays import Floats
from ebbtrace.logs.log import Log
from ebbtrace.training.fitting import usable_device
from ebbtrace.training.metrics import log_losses
from ebbtrace_simulations.baselines.sequences import TRAINING_CELLS, Sequences, Steps
from ebbtrace_simulations.baselines.vocabulary import UNKNOWN, Vocabulary
from ebbtrace_simulations.cohorts.partitions import set_aside


@dataclass(frozen=True)
class Settings:
    width: int
    dropout: float
    item_dropout: float = 0.25
    rate: float = 0.003
    weight_decay: float = 0.1
    most_epochs: int = 100
    patience: int = 4


class Network(nn.Module, ABC):
    def __init__(self, vocabulary: Vocabulary, question_width: int, item_dropout: float) -> None:
        super().__init__()
        self.vocabulary, self.item_dropout = vocabulary, item_dropout
        self.concept = nn.Embedding(len(vocabulary.concepts) + 1, question_width, UNKNOWN)
        self.item = nn.Embedding(len(vocabulary.items) + 1, question_width, UNKNOWN)
        # An item starts as a typical one of its concepts, and stays near that if it is rare.
        nn.init.zeros_(self.item.weight)

    @abstractmethod
    def run(self, sequences: Sequences) -> Iterator[tuple[Steps, Tensor]]:
        """Yield batches and their logits [steps, windows], with each answer flagged in just one."""

    def features(self, log: Log) -> Floats:
        """[rows, features] What the network is told about a row beside its question."""
        return np.empty((len(log), 0))

    def read(self, log: Log) -> Sequences:
        return Sequences(log, self.vocabulary, self.features(log), self.item.weight.device)

    def questions(self, steps: Steps) -> Tensor:
        item = steps.item
        if self.training:
            # This also teaches the network what to do with a new item.
            hidden = torch.rand_like(steps.correct) < self.item_dropout
            item = item.masked_fill(hidden, UNKNOWN)
        question: Tensor = self.concept(steps.concepts).sum(-2) + self.item(item)
        return question

    @torch.no_grad()
    def chances(self, sequences: Sequences) -> Floats:
        """Forecast each answer. A study row gets NaN."""
        chance = np.full(len(sequences.correct), np.nan)
        for steps, logits in self.run(sequences):
            scored = steps.is_answer[1:]
            chance[steps.place[1:][scored].cpu().numpy()] = logits[scored].sigmoid().cpu().numpy()
        return chance


def previous_answers(question: Tensor, steps: Steps) -> Tensor:
    """Give each step the question before it twice: as far as it was right, and as far as wrong."""
    previous, score = (question * steps.is_answer[..., None])[:-1], steps.correct[:-1, :, None]
    return torch.cat([previous * score, previous * (1 - score)], -1)


@dataclass(frozen=True, eq=False)
class Fitted:
    network: Network
    settings: Settings
    validation_loss: float
    epoch: int
    """The epoch that did best on validation learners, counted from 1."""
    cpu_seconds: float
    """The CPU time that training took up to the end of that epoch."""

    def chances(self, log: Log) -> Floats:
        return self.network.chances(self.network.read(log))


def fit_network(
    build: Callable[[Vocabulary, Settings], Network],
    log: Log,
    seed: int,
    device: str,
    tried: Sequence[Settings],
) -> Fitted:
    """Train with each of the settings, without items and with any. Keep what validates best."""
    # A learner who only studied can neither teach nor validate.
    has_answers = np.isin(log.learner, log.learner[log.is_answer])
    training, validation = set_aside(log.select(has_answers), seed)
    place = usable_device(device)
    runs = []
    for settings, items in product(tried, dict.fromkeys([(), training.items])):
        with torch.random.fork_rng([] if place.type == "cpu" else [place], device_type=place.type):
            torch.manual_seed(seed)
            network = build(Vocabulary(training.concepts, items), settings)
            runs.append(_train(network, training, validation, settings, place))
    return min(runs, key=lambda run: run.validation_loss)


def _train(
    network: Network, training: Log, validation: Log, settings: Settings, device: torch.device
) -> Fitted:
    # A running mean of the weights forecasts better than the last step's.
    averaged = copy.deepcopy(network).to(device).eval()
    optimizer = torch.optim.AdamW(
        network.to(device).parameters(),
        settings.rate,
        weight_decay=settings.weight_decay,
        fused=True,
    )
    average = get_ema_multi_avg_fn(1 - 1 / (1 + len(training) / TRAINING_CELLS))
    started = time.process_time()
    lessons, checks = network.read(training), network.read(validation)
    best = Fitted(averaged, settings, np.inf, 0, 0.0)
    for epoch in range(1, settings.most_epochs + 1):
        for steps, logits in network.run(lessons):
            loss = binary_cross_entropy_with_logits(
                logits, steps.correct[1:], steps.is_answer[1:], reduction="sum"
            )
            optimizer.zero_grad()
            (loss / TRAINING_CELLS).backward()
            optimizer.step()
            average(list(averaged.parameters()), list(network.parameters()), None)
        losses = log_losses(validation.correct, averaged.chances(checks))
        checked = float(losses[validation.is_answer].mean())
        if checked < best.validation_loss:
            seconds = time.process_time() - started
            best = Fitted(copy.deepcopy(averaged).to(device), settings, checked, epoch, seconds)
        elif epoch - best.epoch >= settings.patience:
            break
    return best
