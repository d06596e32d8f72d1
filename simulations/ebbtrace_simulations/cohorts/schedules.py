"""What generated learners practise, and when."""

from typing import NamedTuple

import numpy as np

from ebbtrace.arrays import Floats, Integers

_BLOCK = 5
_SECOND = 1 / 86400


class Schedule(NamedTuple):
    """A schedule says what is practised and when, in arrays of shape [learners, answers]."""

    concept: Integers
    gap: Floats
    """The days that pass before each answer."""
    intensity: Floats | None = None


def designed(school: Integers, concepts: int, answers: int, rng: np.random.Generator) -> Schedule:
    """Plan blocks on one concept in random order, with days of rest before two in five of them."""
    shape = (len(school), -(-answers // _BLOCK))
    gap = pace(len(school), shape[1] * _BLOCK, rng)
    gap[:, ::_BLOCK] += (rng.random(shape) < 0.4) * rng.uniform(1, 10, shape)
    concept = _by_emphasis(school, concepts, shape[1], rng).repeat(_BLOCK, 1)
    return Schedule(concept[:, :answers], gap[:, :answers])


def observational(
    school: Integers, concepts: int, answers: int, rng: np.random.Generator
) -> Schedule:
    """Imitate a tutor's log: learners drift among concepts, and 97% of gaps are under an hour."""
    shape = (len(school), answers)
    gap = pace(*shape, rng) + (rng.random(shape) < 0.03) * rng.exponential(1, shape)
    last_switch = np.maximum.accumulate((rng.random(shape) < 0.3) * np.arange(answers), axis=1)
    return Schedule(
        np.take_along_axis(_by_emphasis(school, concepts, answers, rng), last_switch, 1), gap
    )


def pace(learners: int, answers: int, rng: np.random.Generator) -> Floats:
    """Draw the gaps between the answers of one lesson, in days."""
    return rng.uniform(20, 90, (learners, answers)) * _SECOND


def _by_emphasis(school: Integers, concepts: int, draws: int, rng: np.random.Generator) -> Integers:
    """Draw each learner's concepts, favouring those that their school stresses."""
    emphasis = rng.dirichlet(np.ones(concepts), school.max() + 1).cumsum(1)[:, :-1]
    # Shifting each school's thresholds by its number lets one search serve them all.
    shifted = (emphasis + np.arange(len(emphasis))[:, None]).ravel()
    found = np.searchsorted(shifted, rng.random((len(school), draws)) + school[:, None])
    return found - school[:, None] * (concepts - 1)
