"""Generated learners whose true parameters are known.

The generator solves the ODE in numpy and shares no code with the model, so that recovering its
parameters is a real test.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ebbtrace.arrays import Floats, Integers
from ebbtrace.errors import InputError

_TERM_START = pd.Timestamp("2026-01-12 09:00")
_ITEMS_PER_CONCEPT = 8
_BLOCK = 5
"""Answers in a row on one concept."""
_SLOPE = 5.0


@dataclass(frozen=True, eq=False)
class Cohort:
    log: pd.DataFrame
    concepts: list[str]
    transfer: Floats
    """A φ(1); the row gains from the column."""
    forgetting: Floats
    """Λ per day."""


def generate_cohort(
    learners: int = 400, concepts: int = 8, answers: int = 80, schools: int = 10, seed: int = 0
) -> Cohort:
    """Learners who practise in blocks with rests between, at schools that stress different work."""
    if min(learners, concepts, answers, schools) < 1:
        raise InputError("A cohort needs at least one learner, concept, answer and school.")
    rng = np.random.default_rng(seed)
    transfer = _prerequisite_tree(concepts, rng)
    forgetting = rng.permutation(np.geomspace(0.01, 0.12, concepts))
    school = np.arange(learners) % schools
    concept, gap = _schedule(school, concepts, answers, rng)
    item = concept * _ITEMS_PER_CONCEPT + rng.integers(_ITEMS_PER_CONCEPT, size=concept.shape)
    difficulty = rng.normal(-0.5, 0.5, concepts * _ITEMS_PER_CONCEPT)

    mastery = rng.beta(4, 12, (learners, concepts))
    ability = rng.normal(0, 0.5, learners)
    correct = np.empty((learners, answers), dtype=np.int64)
    for turn in range(answers):
        mastery *= np.exp(-gap[:, turn, None] * forgetting)
        level = mastery[np.arange(learners), concept[:, turn]]
        logit = _SLOPE * (level - 0.5) - difficulty[item[:, turn]] + ability
        correct[:, turn] = rng.logistic(size=learners) < logit
        mastery = 1 - (1 - mastery) * np.exp(-transfer.T[concept[:, turn]])

    names = _names("concept", concepts)
    seconds = np.round(gap.cumsum(1) * 86400).astype("timedelta64[s]")
    log = pd.DataFrame(
        {
            "learner": _column(np.arange(learners).repeat(answers), _names("learner", learners)),
            "school": _column(school.repeat(answers), _names("school", schools)),
            "concept": _column(concept, names),
            "item": _column(item, _names("item", len(difficulty))),
            "time": _TERM_START.to_datetime64() + seconds.ravel(),
            "correct": correct.ravel(),
        }
    )
    return Cohort(log, names, transfer, forgetting)


def _prerequisite_tree(concepts: int, rng: np.random.Generator) -> Floats:
    """Practice teaches its own concept, and less so those that build on it."""
    transfer = np.diag(rng.uniform(0.12, 0.24, concepts))
    for concept in range(1, concepts):
        transfer[concept, rng.integers(max(concept - 3, 0), concept)] = rng.uniform(0.05, 0.09)
    return transfer


def _schedule(
    school: Integers, concepts: int, answers: int, rng: np.random.Generator
) -> tuple[Integers, Floats]:
    """[learners, answers] The concept of each answer, and the days of rest before it."""
    shape = (len(school), -(-answers // _BLOCK))
    emphasis = rng.dirichlet(np.ones(concepts), school.max() + 1).cumsum(1)[school]
    block_concept = (rng.random(shape)[..., None] > emphasis[:, None, :-1]).sum(2)
    gap = rng.uniform(20, 90, (len(school), shape[1] * _BLOCK)) / 86400
    gap[:, ::_BLOCK] += (rng.random(shape) < 0.4) * rng.uniform(1, 10, shape)
    return block_concept.repeat(_BLOCK, 1)[:, :answers], gap[:, :answers]


def _names(kind: str, count: int) -> list[str]:
    return [f"{kind} {number:0{len(str(count))}}" for number in range(1, count + 1)]


def _column(codes: Integers, names: list[str]) -> "pd.Categorical[str]":
    return pd.Categorical.from_codes(codes.ravel(), pd.Index(names))
