"""Spelling a log's names as a model or a curriculum does."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ebbtrace.logs.concepts import RowConcepts
from ebbtrace.logs.log import NO_ITEM, Log
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.names import as_listed, item_key
from ebbtrace.progress import logger


def spelt_as(log: Log, curriculum: Curriculum) -> Log:
    """Respell the concepts and items that `curriculum` knows. Each name is matched by itself."""
    concepts = as_listed(log.concepts, curriculum.concepts)
    if any(name != listed for name, listed in concepts.items()):
        log = RowConcepts.of(log, concepts).on(log)
    items = as_listed(log.items, curriculum.items, item_key)
    if any(name != listed for name, listed in items.items()):
        codes, names = pd.factorize(pd.Index([items.get(i, i) for i in log.items]), sort=True)
        log = replace(log, items=tuple(names), item=np.append(codes, NO_ITEM)[log.item])
    return log


def warn_of_unknown_items(log: Log, curriculum: Curriculum) -> None:
    unknown = sorted(set(log.items) - set(curriculum.items))
    if curriculum.items and len(unknown) > len(log.items) / 2:
        logger.warning(
            "The model does not know %d of the log's %d items, such as %r; its own are like %r. "
            "They count as typical ones.",
            *(len(unknown), len(log.items), unknown[0], curriculum.items[0]),
        )
