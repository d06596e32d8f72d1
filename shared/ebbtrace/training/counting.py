"""Counting the learners behind each concept, for a model to know which it may pass on."""

import numpy as np

from ebbtrace.arrays import Flags, Integers, count_distinct, distinct, offsets_of, ranges
from ebbtrace.logs.log import Log
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.model.model import COMMON, Model, common
from ebbtrace.model.publicity import Publicity


def publicity_of(log: Log, curriculum: Curriculum, is_listed: bool = False) -> Publicity:
    """Judge the concepts of a model that has learned from `log` alone."""
    names, found = frozenset(curriculum.concepts), _common_concepts(log)
    return Publicity(listed=names if is_listed else frozenset(), common=found, rare=names - found)


def publicity_after(model: Model, log: Log) -> Publicity:
    """Judge the concepts of `model` once it has been tuned to `log`."""
    before, judged = model.publicity, set(log.concepts)
    if len(log.learners) < COMMON:
        # So few have moved every value of the model, and can show no known concept to be rare.
        judged -= set(model.curriculum.concepts)
    # Counts are never added up, as the two logs may hold the same learners.
    here = _common_concepts(log)
    rare = (before.rare | judged) - here
    return Publicity(listed=before.listed, common=before.common | here, rare=rare)


def common_items_of(log: Log) -> frozenset[str]:
    item, learner = (column[log.is_answer] for column in (log.item, log.learner))
    return common(log.items, count_distinct(item + 1, learner, len(log.items) + 1)[1:])


def _common_concepts(log: Log) -> frozenset[str]:
    answered, studied = (_learners(log, rows) for rows in (log.is_answer, ~log.is_answer))
    # A concept's ease is that of its answers, however many others only studied it.
    return common(log.concepts, np.where(answered > 0, answered, studied))


def _learners(log: Log, rows: Flags) -> Integers:
    span = np.int64(len(log.learners))
    sets, learner = np.divmod(distinct(log.concept_set[rows] * span + log.learner[rows]), span)
    sizes = np.array([len(concepts) for concepts in log.concept_sets])
    concept = np.concatenate(log.concept_sets)[ranges(offsets_of(sizes)[sets], sizes[sets])]
    return count_distinct(concept, learner.repeat(sizes[sets]), len(log.concepts))
