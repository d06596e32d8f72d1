"""The names that a baseline was trained on, and any log's codes in those terms."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ebbtrace.arrays import Integers
from ebbtrace.logs.log import Log

UNKNOWN = 0


@dataclass(frozen=True)
class Vocabulary:
    """A vocabulary numbers concepts and items from 1. A name that is missing or new is UNKNOWN."""

    concepts: tuple[str, ...]
    items: tuple[str, ...]

    def concept_codes(self, log: Log) -> Integers:
        """Code each answer's concepts as [answers, most in one answer], padded with UNKNOWN."""
        codes = _codes(self.concepts, log.concepts)
        sets = np.full((len(log.concept_sets), max(map(len, log.concept_sets))), UNKNOWN)
        for index, concepts in enumerate(log.concept_sets):
            sets[index, : len(concepts)] = codes[list(concepts)]
        return sets[log.concept_set]

    def item_codes(self, log: Log) -> Integers:
        # NO_ITEM is −1, and so reads the last place.
        return np.append(_codes(self.items, log.items), UNKNOWN)[log.item]


def _codes(known: tuple[str, ...], names: tuple[str, ...]) -> Integers:
    return pd.Index(known).get_indexer(pd.Index(names)) + 1
