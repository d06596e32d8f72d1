"""Which concepts each row is about."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from ebbtrace import limits
from ebbtrace.arrays import Flags, Integers
from ebbtrace.logs.formats.column import Column
from ebbtrace.logs.formats.header import NO_VOTE
from ebbtrace.logs.log import Log
from ebbtrace.logs.spelling import concept_lists
from ebbtrace.logs.topics import Topics, own_topic


@dataclass(frozen=True, eq=False)
class RowConcepts:
    sets: list[frozenset[str]]
    """These are the distinct sets of concept names."""
    codes: Integers
    """Each row's index into `sets`."""

    @classmethod
    def from_column(cls, column: Column, curriculum: Collection[str]) -> Self:
        column = column.unbracketed()
        return cls._distinct(concept_lists(column, curriculum), column.codes)

    @classmethod
    def of(cls, log: Log, spelling: Mapping[str, str]) -> Self:
        """Take a log's concepts, and respell those that `spelling` has."""
        names = [spelling.get(name, name) for name in log.concepts]
        sets = [frozenset(names[index] for index in each) for each in log.concept_sets]
        return cls._distinct(sets, log.concept_set)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        starts = np.cumsum([0, *(len(part.sets) for part in parts)])
        codes = [part.codes + start for part, start in zip(parts, starts, strict=False)]
        return cls._distinct([each for part in parts for each in part.sets], np.concatenate(codes))

    def on(self, log: Log) -> Log:
        """Give `log` with these as the concepts of its answers."""
        concepts, sets, codes = self.numbered()
        return replace(log, concepts=concepts, concept_sets=sets, concept_set=codes)

    @classmethod
    def from_topics(
        cls, topics: Topics, found: Mapping[str, Column], curriculum: Collection[str], private: bool
    ) -> tuple[Self, Flags]:
        """Look each row up in a table, and mark the rows that it lists.

        Any other row keeps its own concept or its quiz's name, but in a private run it has none.
        """
        learner = found["learner"]
        asked = [found.get(role) or learner.filled("") for role in ("quiz", "item", "question")]
        if private:
            _refuse_lists(topics, asked[1])
        codes, distinct = pd.factorize(Column.keys(asked))
        some = np.zeros(len(distinct), np.int64)
        some[codes] = np.arange(len(codes))
        texts = (column.select(some).by_row().tolist() for column in asked)
        given = topics.given(list(zip(*texts, strict=True)))
        is_listed = np.array([names is not None for names in given], dtype=bool)[codes]
        sets = [names or frozenset() for names in given]
        if not (private or is_listed.all()):
            own = (found.get("concept") or asked[0].mapped(own_topic)).select(~is_listed)
            rest = cls.from_column(own, curriculum or topics.concepts)
            codes[~is_listed] = len(sets) + rest.codes
            sets += rest.sets
        return cls._distinct(sets, codes), is_listed

    @classmethod
    def _distinct(cls, sets: list[frozenset[str]], codes: Integers) -> Self:
        position = {names: index for index, names in enumerate(dict.fromkeys(sets))}
        return cls(list(position), np.array([position[names] for names in sets], np.int32)[codes])

    def is_empty(self) -> Flags:
        return np.array([not names for names in self.sets], dtype=bool)[self.codes]

    def select(self, keep: Flags | Integers) -> Self:
        return type(self)(self.sets, self.codes[keep])

    def pooled(self, first: Integers) -> Self:
        """Give each answer's first row the concepts of all of its rows."""
        differs = np.flatnonzero(self.codes != self.codes[first])
        pools = {row: self.sets[self.codes[row]] for row in np.unique(first[differs]).tolist()}
        for row, code in zip(first[differs].tolist(), self.codes[differs].tolist(), strict=True):
            pools[row] |= self.sets[code]
        codes = self.codes.copy()
        codes[list(pools)] = len(self.sets) + np.arange(len(pools))
        return self._distinct([*self.sets, *pools.values()], codes)

    def refuse_crowded(self, column: Column) -> None:
        """Stop at an answer with too many concepts, and name its row by the cell in `column`."""
        most = limits.CONCEPTS_PER_ANSWER
        is_crowded = np.array([len(names) > most for names in self.sets])[self.codes]
        problem = f"is an answer with more concepts than the limit of {most}. Keep its main ones."
        column.refuse_rows(is_crowded, problem)

    def numbered(self) -> tuple[tuple[str, ...], tuple[tuple[int, ...], ...], Integers]:
        """Return `concepts`, `concept_sets` and `concept_set`, numbered as a Log holds them."""
        used = sorted(
            np.flatnonzero(np.bincount(self.codes)).tolist(),
            key=lambda code: sorted(self.sets[code]),
        )
        concepts = sorted(set[str]().union(*(self.sets[code] for code in used)))
        position = {name: index for index, name in enumerate(concepts)}
        sets = tuple(tuple(sorted(position[name] for name in self.sets[code])) for code in used)
        renumbered = np.zeros(len(self.sets), dtype=np.int64)
        renumbered[used] = np.arange(len(used))
        return tuple(concepts), sets, renumbered[self.codes]


def _refuse_lists(topics: Topics, item: Column) -> None:
    used, cells = item.texts.tolist(), topics.lists_of_items
    item.refuse(
        np.array([not cells.get(text, frozenset()).isdisjoint(used) for text in used], dtype=bool),
        f"is one item here, and a list of other rows' items in {topics.source}. "
        f"{NO_VOTE} Rename it.",
    )
