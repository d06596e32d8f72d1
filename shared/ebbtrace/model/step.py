"""The learner's state, and the step that one answer takes it through."""

from typing import NamedTuple

import torch
from torch import Tensor

from ebbtrace.model.architecture import Architecture
from ebbtrace.model.dynamics import Tables
from ebbtrace.model.schemes import SCHEMES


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
