"""Bayesian knowledge tracing: each concept is either known or not, and is fitted alone by EM.

An answer on several concepts is evidence for each, and its forecast is the mean of theirs.
A score of 0.6 has the likelihood of 0.6 of a right answer and 0.4 of a wrong one.
Study rows are left out.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numba import njit

from ebbtrace.arrays import Floats, Integers, offsets_of, ranges
from ebbtrace.logs.log import Log, refuse_only_study

# Columns: prior, learn, guess, slip, forget.
_STARTS = np.array(
    [[0.2, 0.1, 0.2, 0.1, 0.02], [0.5, 0.2, 0.1, 0.2, 0.02], [0.1, 0.05, 0.3, 0.05, 0.02]]
)
_LEAST = np.array([1e-6, 1e-6, 0.001, 0.001, 0.0])
# Guess and slip below a half keep "known" the state that answers better.
_MOST = np.array([1 - 1e-6, 1 - 1e-6, 0.49, 0.49, 1 - 1e-6])
_MOST_ITERATIONS = 100
_TOLERANCE = 1e-6
"""EM stops once the log likelihood per answer rises by less than this."""


@dataclass(frozen=True, eq=False)
class Bkt:
    """A fitted BKT model, in which each array holds one probability per concept."""

    concepts: tuple[str, ...]
    prior: Floats
    """L0, the chance that the concept is known before the first answer."""
    learn: Floats
    """T, the chance that an answer turns an unknown concept into a known one."""
    guess: Floats
    slip: Floats
    forget: Floats
    """The chance that a known concept becomes unknown after an answer."""

    def chances(self, log: Log) -> Floats:
        """Forecast each answer from earlier ones. A new concept gets the median values.

        A study row gets NaN.
        """
        chance = np.full(len(log), np.nan)
        if log.is_answer.any():
            chance[log.is_answer] = self._chances_of_answers(log.answered())
        return chance

    def _chances_of_answers(self, log: Log) -> Floats:
        table = np.column_stack([self.prior, self.learn, self.guess, self.slip, self.forget])
        known, typical = dict(zip(self.concepts, table, strict=True)), np.median(table, axis=0)
        total, count = np.zeros(len(log)), np.zeros(len(log))
        for name, practice in zip(log.concepts, _practice_by_concept(log), strict=True):
            values = known.get(name, typical)
            total[practice.answer] += _filter(values, practice.offsets, practice.correct)[0]
            count[practice.answer] += 1
        return total / count


def fit_bkt(log: Log, *, forgetting: bool = False) -> Bkt:
    """Fit each concept by three runs of EM, and keep the likeliest."""
    refuse_only_study(log)
    log = log.answered()
    starts = _STARTS * [1, 1, 1, 1, forgetting]
    best = [
        max((_climb(start, practice) for start in starts), key=lambda run: run[0])[1]
        for practice in _practice_by_concept(log)
    ]
    return Bkt(log.concepts, *np.transpose(best))


class _Practice(NamedTuple):
    """The answers on one concept, learner by learner."""

    answer: Integers
    """The place of each of these answers in the log."""
    offsets: Integers
    correct: Floats


def _practice_by_concept(log: Log) -> list[_Practice]:
    sizes = np.array([len(concepts) for concepts in log.concept_sets])
    members = np.concatenate(log.concept_sets)
    concept = members[ranges(offsets_of(sizes)[log.concept_set], sizes[log.concept_set])]
    answer = np.repeat(np.arange(len(log)), sizes[log.concept_set])
    ends = np.cumsum(np.bincount(concept, minlength=len(log.concepts)))
    return [
        _Practice(
            answers,
            offsets_of(np.unique(log.learner[answers], return_counts=True)[1]),
            log.correct[answers].astype(np.float64),
        )
        for answers in np.split(answer[np.argsort(concept, kind="stable")], ends[:-1])
    ]


def _climb(values: Floats, practice: _Practice) -> tuple[float, Floats]:
    """Run EM from `values`, and give the log likelihood per answer and the fitted values."""
    before = -np.inf
    for iteration in range(_MOST_ITERATIONS + 1):
        _, mastery, evidence = _filter(values, practice.offsets, practice.correct)
        likelihood = float(np.log(evidence).mean())
        if likelihood - before < _TOLERANCE or iteration == _MOST_ITERATIONS:
            break
        events, chances = _expected_counts(values, practice.offsets, practice.correct, mastery)
        # Where nobody answers twice, nothing tells of learning, which then stays as it is.
        shares = np.divide(events, chances, out=values.copy(), where=chances > 0)
        values, before = np.clip(shares, _LEAST, _MOST), likelihood
    return likelihood, values


@njit(cache=True, error_model="numpy")  # type: ignore[untyped-decorator]
def _filter(values: Floats, offsets: Integers, correct: Floats) -> tuple[Floats, Floats, Floats]:
    """Give each answer's forecast, the chance of knowing once it is seen, and its likelihood."""
    prior, learn, guess, slip, forget = values
    chance, mastery, evidence = np.empty((3, len(correct)))
    for learner in range(len(offsets) - 1):
        known = prior
        for i in range(offsets[learner], offsets[learner + 1]):
            chance[i] = known * (1 - slip) + (1 - known) * guess
            if_known = known * _likelihood(1 - slip, correct[i])
            evidence[i] = if_known + (1 - known) * _likelihood(guess, correct[i])
            mastery[i] = if_known / evidence[i]
            known = learn + mastery[i] * (1 - forget - learn)
    return chance, mastery, evidence


@njit(cache=True, inline="always")  # type: ignore[untyped-decorator]
def _likelihood(chance: float, score: float) -> float:
    if 0 < score < 1:
        return float(chance**score * (1 - chance) ** (1 - score))
    return score * chance + (1 - score) * (1 - chance)


@njit(cache=True, error_model="numpy")  # type: ignore[untyped-decorator]
def _expected_counts(
    values: Floats, offsets: Integers, correct: Floats, mastery: Floats
) -> tuple[Floats, Floats]:
    """Count how often each of the five events happened, and how often it could have."""
    learn, forget = values[1], values[4]
    events, chances = np.zeros(5), np.zeros(5)
    for learner in range(len(offsets) - 1):
        last = offsets[learner + 1] - 1
        # The chance of knowing at answer i, given all of the learner's answers.
        known = mastery[last]
        for i in range(last, offsets[learner] - 1, -1):
            if i < last:
                learning, forgetting = (1 - mastery[i]) * learn, mastery[i] * forget
                learned = known * learning / max(learning + mastery[i] - forgetting, 1e-300)
                forgot = (
                    (1 - known) * forgetting / max(forgetting + 1 - mastery[i] - learning, 1e-300)
                )
                known += forgot - learned
                events[1] += learned
                chances[1] += 1 - known
                events[4] += forgot
                chances[4] += known
            events[2] += (1 - known) * correct[i]
            chances[2] += 1 - known
            events[3] += known * (1 - correct[i])
            chances[3] += known
        events[0] += known
        chances[0] += 1
    return events, chances
