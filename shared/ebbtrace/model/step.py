"""The learner's state, and the step that one answer takes it through."""

from typing import Annotated, NamedTuple

import torch
from torch import Tensor

from ebbtrace.model.architecture import Architecture
from ebbtrace.model.dynamics import Tables
from ebbtrace.model.schemes import SCHEMES

STUDY = -1.0
"""The score of practice that gives no evidence, such as reading a worked example."""

ByLearner = Annotated[Tensor, "learner"]
ByLearnerAndConcept = Annotated[Tensor, "learner", "concept"]


class State(NamedTuple):
    """All that the ODE remembers of some learners. The correction adds `counters.Counters`.

    This is the one declaration: the reference engine and devices carry what is here.
    """

    mastery: ByLearnerAndConcept
    """k, the mastery of each concept, from 0 to 1."""
    passing: ByLearnerAndConcept
    """f, the part of mastery that fades within days. The rest, k − f, lasts."""
    knack: ByLearnerAndConcept
    """w, an offset to each concept's logit. It takes evidence even where k is near 0 or 1."""
    aptitude: ByLearner
    """λ, the lasting offset to the logit of every forecast."""
    ability: ByLearner
    """θ, the learner's passing form: an offset that only their latest answers hold up."""
    answers: ByLearner
    """n, the number of answers so far, counting study."""


class Answers(NamedTuple):
    """One answer from each of B learners, coded as in `Histories`."""

    model: Tensor
    activity: Tensor
    item: Tensor
    gap: Tensor
    correct: Tensor
    """The score, or STUDY."""


def initial_state(tables: Tables, model: Tensor) -> State:
    mastery = tables.start[model]
    none, zero = torch.zeros_like(mastery), mastery.new_zeros(len(mastery))
    return State(mastery, passing=none, knack=none, aptitude=zero, ability=zero, answers=zero)


def rest(
    state: State, gap: Tensor, model: Tensor, tables: Tables, architecture: Architecture
) -> State:
    """Let all of mastery fade at the rate Λ, and its passing part at Φ as well.

    A gap takes whole steps and one for the remainder, so that no gap makes a jump.
    """
    steps = torch.floor(gap / architecture.rest_step)[:, None]
    remainder = (gap[:, None] - steps * architecture.rest_step).clamp(min=0).to(state.mastery.dtype)

    def kept(rate: Tensor, log_keep: Tensor) -> Tensor:
        last = SCHEMES[architecture.scheme].log_keep(remainder * rate)
        return torch.exp(steps.to(remainder.dtype) * log_keep + last)

    slow = kept(tables.forgetting[model], tables.rest_log_keep[model])
    _, rate, log_keep = tables.passing[model].unbind(1)
    lost = state.passing * (1 - kept(rate[:, None], log_keep[:, None]))
    mastery, passing = slow * (state.mastery - lost).clamp(min=0), slow * (state.passing - lost)
    return state._replace(mastery=mastery, passing=passing)


def hold(state: State, weights: Tensor) -> tuple[Tensor, Tensor]:
    """Give the mean level k̄ on the concepts that `weights` marks, and the offset to the logit."""
    offset = (weights * state.knack).sum(1) + state.aptitude + state.ability
    return (weights * state.mastery).sum(1), offset


def logit_of(
    level: Tensor, offset: Tensor, activity: Tensor, item: Tensor, tables: Tables
) -> Tensor:
    slope = tables.slope[activity] * tables.item_slope[item]
    difficulty = tables.difficulty[activity] + tables.item_difficulty[item]
    return slope * (level - 0.5) - difficulty + offset


def step(
    state: State, answers: Answers, tables: Tables, architecture: Architecture
) -> tuple[Tensor, State]:
    """Forecast each answer as a logit, and give the state after it."""
    activity, item, weights = answers.activity, answers.item, tables.weights[answers.activity]
    state = rest(state, answers.gap, answers.model, tables, architecture)
    logit = logit_of(*hold(state, weights), activity, item, tables)

    # Weigh the evidence. It scales both parts of mastery alike.
    surprise = (answers.correct - torch.sigmoid(logit)) * (answers.correct != STUDY)
    factor = 1 + tables.evidence[activity] * surprise[:, None] * (1 - state.mastery)
    mastery, passing, count = factor * state.mastery, factor * state.passing, state.answers + 1
    retention, late, early, delay, gain, wait, knack_gain = tables.ability[answers.model].unbind(1)

    # Practise. A share of what it adds will pass, and interference wears both parts alike.
    keep, add, share = tables.keep[activity], tables.add[activity], tables.passing[answers.model]
    return logit, State(
        # Rounding can overshoot 1, and evidence would then amplify the excess.
        mastery=(keep * mastery + add).clamp(0, 1),
        passing=(keep + add) * passing + share[:, 0, None] * add * (1 - mastery),
        knack=state.knack + (knack_gain * surprise)[:, None] * weights,
        aptitude=state.aptitude + gain / (count + wait) * surprise,
        ability=retention * state.ability + (late + early / (count + delay)) * surprise,
        answers=count,
    )
