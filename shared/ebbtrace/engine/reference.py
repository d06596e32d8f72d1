"""The model's definition run in plain torch, on any device. Every kernel is tested against it."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ebbtrace.arrays import Integers
from ebbtrace.choices import EngineName
from ebbtrace.engine import building
from ebbtrace.engine import reference_correction as correction
from ebbtrace.engine.building import build, build_batch_invariant, by_autograd, pieces
from ebbtrace.engine.histories import Histories
from ebbtrace.engine.stacks import stacks
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.correction import Network
from ebbtrace.model.dynamics import Tables
from ebbtrace.model.model import Model
from ebbtrace.model.step import Answers, State, initial_state, step


class Reference:
    name: EngineName = "reference"

    def bytes_per_cell(self, built: Architecture, like: Tensor) -> int:
        """What the step's adjoint keeps for each answer and concept, in single precision."""
        return 100

    def forecast(self, model: Model, histories: Histories) -> Tensor:
        precise, found = model.vector.double(), [model.vector[:0]]
        for piece in pieces(histories, model.vector, 0, len(model.curriculum.concepts)):
            built = build_batch_invariant(model, piece.activities(precise))
            found.append(self.logits(*built, piece, model.architecture))
        return torch.cat(found)

    def gradient(
        self, model: Model, vector: Tensor, histories: Histories, learners: Integers | None
    ) -> Tensor:
        vector, total = vector.detach().requires_grad_(), torch.zeros_like(vector)
        own = histories if learners is None else histories.take(learners)
        for piece in pieces(own, vector, self.bytes_per_cell(model.architecture, vector)):
            built = build(model, vector, piece.activities(vector))
            total += building.pull_back(self, built, piece, model, vector)
        return total

    def solve(self, tables: Tables, histories: Histories, built: Architecture) -> Tensor:
        """The ODE's own logits, in a form that autograd can differentiate."""
        return logits(tables, histories, built)

    def logits(
        self, tables: Tables, network: Network | None, histories: Histories, built: Architecture
    ) -> Tensor:
        base = self.solve(tables, histories, built)
        return correction.logits(network, histories, base, built.bound) if network else base

    def cotangents(
        self, tables: Tables, network: Network | None, histories: Histories, built: Architecture
    ) -> tuple[Tensor, ...]:
        base, found = by_autograd(partial(self.solve, built=built), tables, histories)
        if not network:
            return tuple(found)
        return *found, *correction.pull_back(network, histories, base, built.bound)

    def learner_gradients(
        self, model: Model, histories: Histories
    ) -> Iterator[tuple[Integers, Tensor]]:
        every = histories.cached("stacks", model.vector, lambda: list(stacks(histories, model)))
        return ((stack.learners, stack.gradients(model, self)) for stack in every)


def pull_back(
    tables: Tables, histories: Histories, architecture: Architecture
) -> tuple[Tensor, Tables]:
    """The logits, and the gradient of their summed log loss with respect to each table."""
    return by_autograd(partial(logits, architecture=architecture), tables, histories)


def logits(tables: Tables, histories: Histories, architecture: Architecture) -> Tensor:
    """Forecast every answer from those before it, all learners at once."""
    device = tables.start.device
    # With the longest histories first, those still running are always the first few rows.
    lengths = histories.lengths
    longest_first = np.argsort(-lengths, kind="stable")
    running = len(lengths) - np.cumsum(np.bincount(lengths))[:-1]
    starts = histories.offsets[longest_first]
    order = np.concatenate([starts[:count] + turn for turn, count in enumerate(running)])

    model = torch.as_tensor(histories.model[longest_first], device=device)
    columns = (
        torch.as_tensor(histories.activity[order], device=device),
        torch.as_tensor(histories.item[order], device=device),
        torch.as_tensor(histories.gap[order]).to(tables.start),
        torch.as_tensor(histories.correct[order]).to(tables.start),
    )
    state, forecasts = initial_state(tables, model), []
    for turn in zip(*(column.split(running.tolist()) for column in columns), strict=True):
        count = len(turn[0])
        state = State(*(part[:count] for part in state))
        logit, state = step(state, Answers(model[:count], *turn), tables, architecture)
        forecasts.append(logit)
    return torch.cat(forecasts)[torch.as_tensor(np.argsort(order), device=device)]
