"""The learner's state, and the step that one answer takes it through."""

from typing import Annotated, NamedTuple

import torch
from torch import Tensor

from ebbtrace.model.architecture import Architecture
from ebbtrace.model.dynamics import Tables
from ebbtrace.model.schemes import SCHEMES

ByLearner = Annotated[Tensor, "learner"]
ByLearnerAndConcept = Annotated[Tensor, "learner", "concept"]


class State(NamedTuple):
    """All that the ODE remembers of some learners. The correction adds `counters.Counters`.

    This is the one declaration: the reference engine, the report and devices carry what is here.
    """

    mastery: ByLearnerAndConcept
    """k, the mastery of each concept, from 0 to 1."""
    ability: ByLearner
    """θ, an offset to the logit of every forecast."""
    answers: ByLearner
    """n, the number of answers so far."""


class Answers(NamedTuple):
    """One answer from each of B learners, coded as in `Histories`."""

    model: Tensor
    activity: Tensor
    item: Tensor
    gap: Tensor
    correct: Tensor


def initial_state(tables: Tables, model: Tensor) -> State:
    mastery = tables.start[model]
    zero = mastery.new_zeros(len(mastery))
    return State(mastery, ability=zero, answers=zero)


def rest(
    state: State, gap: Tensor, model: Tensor, tables: Tables, architecture: Architecture
) -> State:
    """Follow dk/dt = −Λ k in whole steps and one for the remainder, so that no gap makes a jump."""
    mastery = state.mastery
    steps = torch.floor(gap / architecture.rest_step)[:, None]
    remainder = (gap[:, None] - steps * architecture.rest_step).clamp(min=0).to(mastery.dtype)
    log_keep = SCHEMES[architecture.scheme].log_keep(remainder * tables.forgetting[model])
    log_keep = steps.to(mastery.dtype) * tables.rest_log_keep[model] + log_keep
    return state._replace(mastery=mastery * torch.exp(log_keep))


def step(
    state: State, answers: Answers, tables: Tables, architecture: Architecture
) -> tuple[Tensor, State]:
    """Forecast each answer as a logit, and give the state after it."""
    activity, item = answers.activity, answers.item
    state = rest(state, answers.gap, answers.model, tables, architecture)
    mastery = state.mastery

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
