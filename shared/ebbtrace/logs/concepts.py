"""Which concepts each row is about."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from ebbtrace import limits
from ebbtrace.arrays import Flags, Integers
from ebbtrace.errors import NoAnswersError
from ebbtrace.logs.formats.column import Column
from ebbtrace.logs.formats.header import NO_VOTE
from ebbtrace.logs.formats.table import TableSource, read_columns
from ebbtrace.logs.log import Log
from ebbtrace.logs.spelling import respelt_lists
from ebbtrace.storage.outputs import as_before_writing


@dataclass(frozen=True, eq=False)
class RowConcepts:
    sets: list[frozenset[str]]
    """These are the distinct sets of concept names."""
    codes: Integers
    """Each row's index into `sets`."""

    @classmethod
    def from_column(cls, column: Column, curriculum: Collection[str]) -> Self:
        column = column.unbracketed()
        return cls._distinct(_concept_lists(column, curriculum), column.codes)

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
    def from_items(
        cls,
        item: Column,
        question: Column | None,
        source: TableSource,
        curriculum: Collection[str],
        private: bool,
    ) -> Self:
        """Look each row's item up in a table of items and concepts, or else its bare `question`."""
        listed, concept = read_columns(source, required=["item", "concept"]).values()
        listed = listed.on_one_line().as_ids()
        listed = listed.rewritten(listed.texts.map(as_before_writing).astype("str"))
        limits.check_names(listed.source, items=listed.count_names())
        # A cell may join items, as in a curriculum, or be one item with a bar in its name.
        concept = concept.unbracketed()
        used, lists = set(item.texts.tolist()), _concept_lists(concept, curriculum)
        cells = dict(zip(listed.texts.tolist(), listed.name_lists(), strict=True))
        names = [{text} if text in used else parts for text, parts in cells.items()]
        if private:
            both = [text for text in used & cells.keys() if (cells[text] - {text}) & used]
            item.refuse(
                item.texts.isin(both).to_numpy(),
                f"is one item here, and a list of other rows' items in {listed.source}. "
                f"{NO_VOTE} Rename it.",
            )
        concepts_of: defaultdict[str, frozenset[str]] = defaultdict(frozenset)
        for position in np.flatnonzero(~listed.is_empty()):
            for name in names[listed.codes[position]]:
                concepts_of[name] |= lists[concept.codes[position]]
        sets = [concepts_of[name] for name in item.texts.tolist()]
        if question is not None:
            bare = dict(zip(item.codes.tolist(), question.by_row().tolist(), strict=True))
            sets = [names or concepts_of[bare[code]] for code, names in enumerate(sets)]
        if not any(sets):
            raise NoAnswersError(
                f"{listed.source} gives a concept to no item of {item.source}, "
                f"such as {item.texts.max()!r}. Write the items alike in both."
            )
        return cls._distinct(sets, item.codes)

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
        used = sorted(pd.unique(self.codes).tolist(), key=lambda code: sorted(self.sets[code]))
        concepts = sorted(set[str]().union(*(self.sets[code] for code in used)))
        position = {name: index for index, name in enumerate(concepts)}
        sets = tuple(tuple(sorted(position[name] for name in self.sets[code])) for code in used)
        renumbered = np.zeros(len(self.sets), dtype=np.int64)
        renumbered[used] = np.arange(len(used))
        return tuple(concepts), sets, renumbered[self.codes]


def _concept_lists(column: Column, curriculum: Collection[str]) -> list[frozenset[str]]:
    source = f"{column.source}: column {column.heading!r}"
    limits.check_names(source, concepts=column.count_names())
    return respelt_lists(column, curriculum)
