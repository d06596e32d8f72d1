"""The public names that a model is about."""

import hashlib
from collections.abc import Iterable
from typing import Annotated, Self, TypeVar

import numpy as np
from pydantic import Field, FiniteFloat, model_validator

from ebbtrace import limits
from ebbtrace.arrays import Flags
from ebbtrace.storage.documents import Record

Links = dict[str, tuple[str, ...]]
_Value = TypeVar("_Value")


class Placement(Record):
    """The concepts of a quiz, or of some items, for logs that do not name them."""

    school: str = ""
    """Empty if it holds at every school."""
    quiz: str = ""
    items: tuple[str, ...] = ()
    """With none, it is about the whole quiz."""
    concepts: tuple[str, ...]
    """With none, the answers are left out."""


class Wording(Record):
    """A question as it is put to a learner."""

    text: str
    answers: tuple[str, ...] = ()
    """Any of these is right."""


class Stated(Record):
    """What a table says of its course beyond the names. None of it was measured."""

    concepts: tuple[str, ...] = ()
    items: tuple[str, ...] = ()
    """Both are in the order of the table's rows, which is taken for the order of teaching."""
    difficulties: dict[str, FiniteFloat] = Field(default={})
    """The logits by which each item is harder than is typical."""
    concept_difficulties: dict[str, FiniteFloat] = Field(default={})
    """The same for whole concepts. An item's own adds to its concepts' mean."""
    half_lives: dict[str, Annotated[FiniteFloat, Field(gt=0)]] = Field(default={})
    """The days in which half of one lesson on each concept is assumed to be forgotten."""
    wording: dict[str, Wording] = Field(default={})

    def within(self, concepts: Iterable[str], items: Iterable[str]) -> "Stated":
        """What this says of these names, and of no others."""
        concepts, items = set(concepts), set(items)
        return Stated(
            concepts=tuple(filter(concepts.__contains__, self.concepts)),
            items=tuple(filter(items.__contains__, self.items)),
            difficulties=_only(self.difficulties, items),
            concept_difficulties=_only(self.concept_difficulties, concepts),
            half_lives=_only(self.half_lives, concepts),
            wording=_only(self.wording, items),
        )


def _only(values: dict[str, _Value], names: set[str]) -> dict[str, _Value]:
    return {name: value for name, value in values.items() if name in names}


class Curriculum(Record):
    """Concepts and items, in the order of the model's parameters."""

    concepts: tuple[str, ...]
    items: tuple[str, ...] = ()
    prerequisites: tuple[tuple[str, str], ...] | None = None
    """Pairs of (concept, its prerequisite). None lets any concept transfer to any other."""

    links: Links = Field(default={}, exclude_if=lambda links: not links)
    """The concepts of each item, as far as they are known."""

    placements: tuple[Placement, ...] = Field(default=(), exclude_if=lambda rows: not rows)
    """The rows of a table that names quizzes or schools. Logs are read by them."""

    stated: Stated = Field(default=Stated(), exclude_if=lambda stated: stated == Stated())

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        if not self.concepts:
            raise ValueError("a curriculum needs at least one concept")
        limits.check_names("it", concepts=len(self.concepts), items=len(self.items))
        if any(len(set(names)) < len(names) for names in (self.concepts, self.items)):
            raise ValueError("a concept or item is listed twice")
        if not {name for pair in self.prerequisites or () for name in pair} <= set(self.concepts):
            raise ValueError("a prerequisite is not one of the concepts")
        linked = {name for concepts in self.links.values() for name in concepts}
        if not (self.links.keys() <= set(self.items) and linked <= set(self.concepts)):
            raise ValueError("a link names an item or a concept that is not listed")
        if self.stated != self.stated.within(self.concepts, self.items):
            raise ValueError("something is stated of a concept or an item that is not listed")
        if not {name for row in self.placements for name in row.concepts} <= set(self.concepts):
            raise ValueError("a quiz is given a concept that is not listed")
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
        return self.model_copy(update={"concepts": concepts, "items": items})

    def linking(self, links: Links) -> "Curriculum":
        """This curriculum with these links too, as far as it lists their names.

        A table's own questions keep just the table's, which are public however few answered them.
        """
        merged, listed = dict(self.links), set(self.concepts)
        open_to = links.keys() - (self.links.keys() & self.stated.items)
        for item in filter(open_to.__contains__, self.items):
            if own := listed.intersection((*links[item], *merged.get(item, ()))):
                merged[item] = tuple(sorted(own))
        return self.model_copy(update={"links": merged})

    def with_items(self, items: tuple[str, ...]) -> "Curriculum":
        """This curriculum with `items` in place of its own, and with only their links."""
        links = {item: self.links[item] for item in items if item in self.links}
        stated = self.stated.within(self.concepts, items)
        return self.model_copy(update={"items": items, "links": links, "stated": stated})

    def for_school(self, name: str) -> "Curriculum":
        """This curriculum without what it says of other schools' own quizzes."""
        own = tuple(row for row in self.placements if row.school in ("", name))
        return self.model_copy(update={"placements": own})

    def with_concepts(self, concepts: tuple[str, ...]) -> "Curriculum":
        """This curriculum with only these of its concepts, and no mention of the others."""
        kept, pairs = set(concepts), self.prerequisites
        pairs = pairs and tuple(pair for pair in pairs if kept.issuperset(pair))
        rows = tuple(row for row in self.placements if kept.issuperset(row.concepts))
        fewer = {"concepts": concepts, "prerequisites": pairs, "placements": rows}
        stated = self.stated.within(concepts, self.items)
        return self.model_copy(update={**fewer, "links": {}, "stated": stated}).linking(self.links)

    def fingerprint(self) -> str:
        """Hash all that a round depends on. The rest only decides what is shown afterwards."""
        text = self.model_dump_json(exclude={"links", "stated"})
        return hashlib.sha256(text.encode()).hexdigest()
