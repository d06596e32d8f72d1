"""Spelling a log's names as a model or a curriculum does."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ebbtrace.arrays import count_distinct, distinct
from ebbtrace.logs.concepts import RowConcepts
from ebbtrace.logs.log import NO_ITEM, Log
from ebbtrace.logs.placing import placed
from ebbtrace.model.curriculum import Curriculum, Links
from ebbtrace.names import as_listed, item_key
from ebbtrace.progress import logger


def spelt_as(log: Log, curriculum: Curriculum) -> Log:
    """Give quizzes their topics, and respell the names that `curriculum` knows, each by itself."""
    log = placed(log, curriculum)
    concepts = as_listed(log.concepts, curriculum.concepts)
    if any(name != listed for name, listed in concepts.items()):
        log = RowConcepts.of(log, concepts).on(log)
    items = as_listed(log.items, curriculum.items, item_key)
    if any(name != listed for name, listed in items.items()):
        codes, names = pd.factorize(pd.Index([items.get(i, i) for i in log.items]), sort=True)
        log = replace(log, items=tuple(names), item=np.append(codes, NO_ITEM)[log.item])
    return log


def links_in(log: Log, least_learners: int = 1) -> Links:
    """Give the concepts of each item that so many learners have met."""
    sets, is_linked = len(log.concept_sets), log.item != NO_ITEM
    item = log.item.astype(np.int64)
    if least_learners > 1:
        learners = count_distinct(item[is_linked], log.learner[is_linked], len(log.items) + 1)
        is_linked &= learners[item] >= least_learners
    names = [tuple(log.concepts[concept] for concept in own) for own in log.concept_sets]
    links: Links = {}
    for key in distinct((item * sets + log.concept_set)[is_linked]).tolist():
        name = log.items[key // sets]
        links[name] = links.get(name, ()) + names[key % sets]
    return links


def warn_of_unknown_items(log: Log, curriculum: Curriculum) -> None:
    unknown = sorted(set(log.items) - set(curriculum.items))
    if curriculum.items and len(unknown) > len(log.items) / 2:
        logger.warning(
            "The model does not know %d of the log's %d items, such as %r; its own are like %r. "
            "They count as typical ones.",
            *(len(unknown), len(log.items), unknown[0], curriculum.items[0]),
        )
