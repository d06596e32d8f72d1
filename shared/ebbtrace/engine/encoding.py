"""Coding a log against a model's curriculum and clock."""

import numpy as np
import pandas as pd

from ebbtrace.arrays import Floats, Integers, offsets_of
from ebbtrace.choices import Clock
from ebbtrace.engine import reference_correction
from ebbtrace.engine.cpu import counters, guards
from ebbtrace.engine.histories import NO_CONCEPT, Histories
from ebbtrace.logs.log import DAY, Log
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.model.step import STUDY

_HOUR = 3600
_PAPER_GRID = 0.25


def encode(log: Log, curriculum: Curriculum, clock: Clock) -> Histories:
    """Code a log whose concepts are all in the curriculum. Unknown items count as typical."""
    sets = concept_sets(log, curriculum)
    intensity: Floats
    if log.intensity is None:
        activity, activity_set = log.concept_set, np.arange(len(sets))
        intensity = np.ones(len(sets))
    else:
        level, levels = pd.factorize(log.intensity)
        activity, pairs = pd.factorize(level * len(sets) + log.concept_set)
        activity_set, intensity = pairs % len(sets), levels[pairs // len(sets)]

    # The appended 0 is what NO_ITEM, being −1, selects.
    items = np.append(pd.Index(curriculum.items).get_indexer(pd.Index(log.items)) + 1, 0)
    offsets, gap = offsets_of(np.bincount(log.learner)), gaps(log, clock)
    correct = scores(log)
    features = counters.features if guards.counters_fit() else reference_correction.features
    return Histories(
        offsets=offsets,
        model=np.zeros(len(log.learners), dtype=np.int32),
        activity=activity.astype(np.int32),
        item=items.astype(np.int32)[log.item],
        gap=gap,
        correct=correct,
        activity_concepts=sets[activity_set],
        activity_intensity=intensity,
        # The log's own item codes: a learner's history with an item counts even if it is new.
        features=features(offsets, sets, log.concept_set, log.item, gap, correct),
    )


def concept_sets(log: Log, curriculum: Curriculum) -> Integers:
    """Give each of the log's sets of concepts as places in the curriculum, padded to one length."""
    position = {name: index for index, name in enumerate(curriculum.concepts)}
    sets = np.full((len(log.concept_sets), max(map(len, log.concept_sets), default=0)), NO_CONCEPT)
    for row, concepts in zip(sets, log.concept_sets, strict=True):
        row[: len(concepts)] = [position[log.concepts[concept]] for concept in concepts]
    return sets


def scores(log: Log) -> Floats:
    return np.where(log.is_answer, log.correct, STUDY).astype(np.float64, copy=False)


def has_rests(log: Log) -> bool:
    return bool(gaps(log, "days").any())


def gaps(log: Log, clock: Clock) -> Floats:
    """Give the time since the learner's previous answer, on `clock`, for every answer."""
    if log.time is None or clock == "answers":
        return np.zeros(len(log))
    continues = np.diff(log.learner, prepend=-1) == 0
    seconds = np.diff(log.time, prepend=0.0) * continues
    if clock == "days":
        return np.asarray(seconds / DAY, dtype=np.float64)
    # The paper's clock: cumsum(log(1 + hours)), rounded to a strictly increasing grid.
    elapsed = pd.Series(np.log1p(seconds / _HOUR)).groupby(log.learner).cumsum()
    count = np.arange(len(log))
    node = ((elapsed / _PAPER_GRID).round() - count).groupby(log.learner).cummax() + count
    return np.asarray(np.diff(node, prepend=0.0) * continues * _PAPER_GRID)
