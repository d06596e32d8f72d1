"""How well `chance` forecasts hidden answers, in classes drawn from a real log's first lessons."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ebbtrace.arrays import Flags
from ebbtrace.errors import InputError
from ebbtrace.logs.log import NO_ITEM, Log
from ebbtrace.progress import track
from ebbtrace.training.metrics import log_losses
from ebbtrace_simulations.baselines.random_effects import fit_random_effects
from ebbtrace_simulations.bench.shown import fit_and_show

_LESSON_BREAK = 6 * 3600
_UNTIMED_LESSON = 8
"""Without times, a learner's first lesson on a concept is their first so many answers on it."""
_HIDDEN = 0.3
_SMOOTHING = 4
"""Smoothed marks add so many answers at the class's mean."""

_Chance = Callable[[str, str], float]
"""The chance of a learner on a concept."""


def bench_first_lesson(log: Log, classes: int, learners: int, seed: int) -> dict[str, Any]:
    """Average the log loss over classes, which are drawn independently and so may overlap."""
    log = log.answered()
    if len(log.learners) < learners:
        raise InputError(
            f"The log has {len(log.learners)} learners, too few for a class of {learners}. "
            "Lower --learners."
        )
    rng, scores, counts = np.random.default_rng(seed), [], []
    for _ in track(range(classes), "Scoring classes", classes):
        drawn = rng.choice(len(log.learners), learners, replace=False)
        own = log.select(np.isin(log.learner, drawn))
        own = own.select(in_first_lesson(own))
        losses = _hidden_losses(own, rng.permutation(len(own)) < _HIDDEN * len(own))
        scores.append(losses.mean())
        counts.append((len(own), len(losses)))
    table = pd.DataFrame(scores)
    excess = table["chance"] - table["random_effects"]
    answers, scored = np.mean(counts, axis=0)
    return {
        "answers_a_class": round(answers),
        "scored_a_class": round(scored),
        "log_loss": table.mean().to_dict(),
        "over_random_effects": float(excess.mean()),
        "standard_error": float(excess.std() / classes**0.5) if classes > 1 else None,
        "in_the_worst_class": float(excess.max()),
    }


def in_first_lesson(log: Log) -> Flags:
    """Flag the answers that are in their learner's first lesson on every one of their concepts."""
    answers = _table(log)
    if log.time is not None:
        answers["lesson"] = np.cumsum(np.diff(log.time, prepend=log.time[0]) > _LESSON_BREAK)
    links = answers.explode("concept")
    pairs = links.groupby(["learner", "concept"])
    if log.time is None:
        is_first = pairs.cumcount() < _UNTIMED_LESSON
    else:
        is_first = links["lesson"] == pairs["lesson"].transform("min")
    return is_first.groupby(level=0).all().to_numpy()


def _hidden_losses(log: Log, is_hidden: Flags) -> pd.DataFrame:
    """Give each contender's log loss on each hidden answer, after a fit to the other answers."""
    seen, answers = log.select(~is_hidden), _table(log)
    visible, hidden = answers[~is_hidden], answers[is_hidden]
    # Nobody is shown a chance for a learner or a concept that the log does not have.
    is_known = hidden["concept"].map(set(seen.concepts).issuperset)
    hidden = hidden[is_known & hidden["learner"].isin(seen.learners)]
    if hidden.empty:
        raise InputError("A class has too few answers to hide any. Raise --learners.")
    shown = fit_and_show(seen)[1]["chance"].to_dict()
    contenders: dict[str, _Chance] = {
        "chance": lambda learner, concept: shown[learner, concept],
        "random_effects": fit_random_effects(visible).chance,
        "smoothed_marks": _smoothed_marks(visible),
    }
    asked, losses = list(zip(hidden["learner"], hidden["concept"], strict=True)), {}
    for name, chance in contenders.items():
        forecasts = [np.mean([chance(who, each) for each in concepts]) for who, concepts in asked]
        losses[name] = log_losses(hidden["correct"].to_numpy(), np.array(forecasts))
    return pd.DataFrame(losses)


def _smoothed_marks(answers: pd.DataFrame) -> _Chance:
    """Draw a pair's marks towards its concept's, and those towards the mean of all."""
    links, overall = answers.explode("concept"), answers["correct"].mean()
    concepts = links.groupby("concept")["correct"]
    typical = ((concepts.sum() + _SMOOTHING * overall) / (concepts.size() + _SMOOTHING)).to_dict()
    pairs = links.groupby(["learner", "concept"])["correct"]
    right, count = pairs.sum().to_dict(), pairs.size().to_dict()

    def chance(learner: str, concept: str) -> float:
        pair, prior = (learner, concept), _SMOOTHING * typical[concept]
        return float((right.get(pair, 0) + prior) / (count.get(pair, 0) + _SMOOTHING))

    return chance


def _table(log: Log) -> pd.DataFrame:
    concepts = [[log.concepts[each] for each in own] for own in log.concept_sets]
    return pd.DataFrame(
        {
            "learner": np.take(log.learners, log.learner),
            "concept": [concepts[each] for each in log.concept_set],
            "item": np.where(log.item == NO_ITEM, np.nan, log.item),
            "correct": log.correct,
        }
    )
