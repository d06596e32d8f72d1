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

    level: ByLearnerAndConcept
    """k, the level of each concept, from 0 to 1. It is not the `mastery` that people are shown."""
    passing: ByLearnerAndConcept
    """f, the part of the level that fades within days. The rest, k − f, lasts."""
    knack: ByLearnerAndConcept
    """w, an offset to each concept's logit. It takes evidence even where k is near 0 or 1."""
    aptitude: ByLearner
    """λ, the lasting offset to the logit of every forecast."""
    form: ByLearner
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
    level = tables.start[model]
    none, zero = torch.zeros_like(level), level.new_zeros(len(level))
    return State(level, passing=none, knack=none, aptitude=zero, form=zero, answers=zero)


def rest(
    state: State, gap: Tensor, model: Tensor, tables: Tables, architecture: Architecture
) -> State:
    """Let all of the level fade at the rate Λ, and its passing part at Φ as well.

    A gap takes whole steps and one for the remainder, so that no gap makes a jump.
    """
    steps = torch.floor(gap / architecture.rest_step)[:, None]
    remainder = (gap[:, None] - steps * architecture.rest_step).clamp(min=0).to(state.level.dtype)

    def kept(rate: Tensor, log_keep: Tensor) -> Tensor:
        last = SCHEMES[architecture.scheme].log_keep(remainder * rate)
        return torch.exp(steps.to(remainder.dtype) * log_keep + last)

    slow = kept(tables.forgetting[model], tables.rest_log_keep[model])
    rate, log_keep = tables.passing_rate[model], tables.passing_log_keep[model]
    lost = state.passing * (1 - kept(rate[:, None], log_keep[:, None]))
    level, passing = slow * (state.level - lost).clamp(min=0), slow * (state.passing - lost)
    return state._replace(level=level, passing=passing)


def level_and_offset(state: State, weights: Tensor) -> tuple[Tensor, Tensor]:
    """Give the mean level k̄ on the concepts that `weights` marks, and the offset to the logit."""
    offset = (weights * state.knack).sum(1) + state.aptitude + state.form
    return (weights * state.level).sum(1), offset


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
    model, activity, item = answers.model, answers.activity, answers.item
    weights = tables.weights[activity]
    state = rest(state, answers.gap, model, tables, architecture)
    logit = logit_of(*level_and_offset(state, weights), activity, item, tables)

    # Weigh the evidence. It scales both parts of the level alike.
    surprise = (answers.correct - torch.sigmoid(logit)) * (answers.correct != STUDY)
    factor = 1 + tables.evidence[activity] * surprise[:, None] * (1 - state.level)
    level, passing, count = factor * state.level, factor * state.passing, state.answers + 1
    early_gain = tables.form_early_gain[model] / (count + tables.form_delay[model])
    form_gain = tables.form_late_gain[model] + early_gain
    aptitude_gain = tables.aptitude_gain[model] / (count + tables.aptitude_delay[model])

    # Practise. A share of what it adds will pass, and interference wears both parts alike.
    keep, add, share = tables.keep[activity], tables.add[activity], tables.passing_share[model]
    return logit, State(
        # Rounding can overshoot 1, and evidence would then amplify the excess.
        level=(keep * level + add).clamp(0, 1),
        passing=(keep + add) * passing + share[:, None] * add * (1 - level),
        knack=state.knack + (tables.knack_gain[model] * surprise)[:, None] * weights,
        aptitude=state.aptitude + aptitude_gain * surprise,
        form=tables.form_retention[model] * state.form + form_gain * surprise,
        answers=count,
    )
