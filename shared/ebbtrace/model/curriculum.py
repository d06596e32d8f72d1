"""The public names that a model is about."""

import hashlib
from typing import Self

import numpy as np
from pydantic import model_validator

from ebbtrace import limits
from ebbtrace.arrays import Flags
from ebbtrace.storage.documents import Record


class Curriculum(Record):
    """Concepts and items, in the order of the model's parameters."""

    concepts: tuple[str, ...]
    items: tuple[str, ...] = ()
    prerequisites: tuple[tuple[str, str], ...] | None = None
    """Pairs of (concept, its prerequisite). None lets any concept transfer to any other."""

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        if not self.concepts:
            raise ValueError("a curriculum needs at least one concept")
        limits.check_names("it", concepts=len(self.concepts), items=len(self.items))
        if any(len(set(names)) < len(names) for names in (self.concepts, self.items)):
            raise ValueError("a concept or item is listed twice")
        if not {name for pair in self.prerequisites or () for name in pair} <= set(self.concepts):
            raise ValueError("a prerequisite is not one of the concepts")
        return self

    @property
    def sizes(self) -> tuple[int, int]:
        return len(self.concepts), len(self.items)

    def transfer_mask(self) -> Flags:
        """Build Q, which says whether practising the column's concept may teach the row's."""
        count = len(self.concepts)
        if self.prerequisites is None:
            return np.ones((count, count), dtype=bool)
        position = {name: index for index, name in enumerate(self.concepts)}
        mask = np.eye(count, dtype=bool)
        for concept, prerequisite in self.prerequisites:
            mask[position[concept], position[prerequisite]] = True
        return mask

    def including(self, concepts: tuple[str, ...], items: tuple[str, ...]) -> "Curriculum":
        """This curriculum, with any new names added after its own."""
        concepts = tuple(dict.fromkeys(self.concepts + concepts))
        items = tuple(dict.fromkeys(self.items + items))
        limits.check_names("With the log, the model", concepts=len(concepts), items=len(items))
        return Curriculum(concepts=concepts, items=items, prerequisites=self.prerequisites)

    def fingerprint(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()
