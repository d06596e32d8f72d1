"""The model's definition in plain torch, for any device. Every kernel is tested against it."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ebbtrace.architecture import Architecture
from ebbtrace.dynamics import Tables
from ebbtrace.histories import Histories
from ebbtrace.schemes import SCHEMES


class State(NamedTuple):
    """All that the ODE remembers of B learners. The correction adds `counters.Counters`."""

    mastery: Tensor
    """[B, K] k."""
    ability: Tensor
    """[B] θ."""
    answers: Tensor
    """[B] n, the answers so far."""


class Answers(NamedTuple):
    """One answer from each of B learners, coded as in `Histories`."""

    model: Tensor
    activity: Tensor
    item: Tensor
    gap: Tensor
    correct: Tensor


def initial_state(tables: Tables, model: Tensor) -> State:
    mastery = tables.start[model]
    zero = mastery.new_zeros(len(model))
    return State(mastery, ability=zero, answers=zero)


def rest(
    mastery: Tensor, gap: Tensor, model: Tensor, tables: Tables, architecture: Architecture
) -> Tensor:
    """dk/dt = −Λ k, in whole steps and one for the remainder: continuous in the gap."""
    steps = torch.floor(gap / architecture.rest_step)[:, None]
    remainder = (gap[:, None] - steps * architecture.rest_step).clamp(min=0).to(mastery.dtype)
    log_keep = SCHEMES[architecture.scheme].log_keep(remainder * tables.forgetting[model])
    return mastery * torch.exp(steps.to(mastery.dtype) * tables.rest_log_keep[model] + log_keep)


def step(
    state: State, answers: Answers, tables: Tables, architecture: Architecture
) -> tuple[Tensor, State]:
    """The logit forecast for each answer, and the state after it."""
    activity, item = answers.activity, answers.item
    mastery = rest(state.mastery, answers.gap, answers.model, tables, architecture)

    # Predict.
    level = (tables.weights[activity] * mastery).sum(1)
    slope = tables.slope[activity] * tables.item_slope[item]
    difficulty = tables.difficulty[activity] + tables.item_difficulty[item]
    logit = slope * (level - 0.5) - difficulty + state.ability

    # Weigh the evidence.
    surprise = answers.correct - torch.sigmoid(logit)
    mastery = mastery + tables.evidence[activity] * surprise[:, None] * mastery * (1 - mastery)
    count = state.answers + 1
    retention, late_gain, early_gain, delay = tables.ability[answers.model].unbind(1)
    ability = retention * state.ability + (late_gain + early_gain / (count + delay)) * surprise

    # Practise. Rounding can overshoot 1, and evidence would then amplify the excess.
    mastery = (tables.keep[activity] * mastery + tables.add[activity]).clamp(0, 1)
    return logit, State(mastery, ability, count)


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
