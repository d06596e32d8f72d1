"""A table that gives quizzes and questions their concepts, as `--concepts` takes it."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from ebbtrace import limits
from ebbtrace.errors import InputError
from ebbtrace.logs.formats.column import JOINER
from ebbtrace.logs.formats.table import ENDING, TableSource, read_columns
from ebbtrace.logs.spelling import concept_lists
from ebbtrace.names import item_key, name_key
from ebbtrace.storage.outputs import as_before_writing

SKIP = "(skip)"
"""In place of a concept, this leaves a quiz or a question out."""

_SECOND_DOWNLOAD = r" ?\(\d+\)$"
# Moodle names a download `course-quiz-grades`, with the last word in the teacher's language.
_MOODLE_NAME = re.compile(
    r"(?i:(?P<name>.+)-(?:grades|bewertung(?:en)?|calificaciones|notes|notas|valutazioni|cijfers))"
)
_COURSE = re.compile(r".*?\S-(?=\S)(?:[A-Z\d_.]+-(?=\S))*")
_CANVAS_ENDING = r"(?<=.) (?:Quiz|Survey) Student Analysis Report$"


def own_topic(quiz: str) -> str:
    """Give a quiz's name without what its system and the browser put around it."""
    name = re.sub(f"(?<=.){_SECOND_DOWNLOAD}", "", quiz)
    if found := _MOODLE_NAME.fullmatch(name):
        course = _COURSE.match(found["name"])
        return found["name"][course.end() if course else 0 :].strip()
    bare = re.sub(_CANVAS_ENDING, "", name)
    return quiz if bare == name else bare


class TopicRow(NamedTuple):
    quiz: str
    """Empty for a question in any quiz."""
    item: str
    """One item or bare question, or several joined by bars. Empty for the whole quiz."""
    concepts: frozenset[str]


@dataclass(frozen=True, eq=False)
class Topics:
    source: str
    rows: Sequence[TopicRow]
    behind: "Topics | None" = None
    """This is asked about whatever the rows do not list."""

    @classmethod
    def read(cls, source: TableSource, curriculum: Collection[str] = ()) -> Self:
        columns = read_columns(source, required=["concept"], optional=["quiz", "item"])
        concept = columns.pop("concept")
        if not columns:
            raise InputError(
                f"{concept.source} has no item or quiz column. "
                "Add one, to say what each concept is given to."
            )
        cells = dict.fromkeys(("quiz", "item"), [""] * len(concept.codes))
        for role, column in columns.items():
            column = column.on_one_line().as_ids()
            limits.check_names(concept.source, items=column.count_names())
            cells[role] = list(map(as_before_writing, column.by_row().tolist()))
        concept = concept.unbracketed()
        lists = [frozenset(map(as_before_writing, s)) for s in concept_lists(concept, curriculum)]
        rows = zip(cells["quiz"], cells["item"], (lists[c] for c in concept.codes), strict=True)
        return cls(concept.source, [TopicRow(*row) for row in rows if row[0] or row[1]])

    @cached_property
    def concepts(self) -> frozenset[str]:
        own = frozenset[str]().union(*(row.concepts for row in self.rows))
        return own | (self.behind.concepts if self.behind else frozenset())

    @cached_property
    def lists_of_items(self) -> dict[str, frozenset[str]]:
        """The cells that join several items, unless a log has an item with that very name."""
        cells = {row.item for row in self.rows if re.search(JOINER, row.item)}
        return {cell: frozenset(map(item_key, re.split(JOINER, cell))) - {""} for cell in cells}

    def given(self, asked: Sequence[tuple[str, str, str]]) -> list[frozenset[str] | None]:
        """Give the concepts of each quiz, item and bare question, or None if it is not listed.

        The most particular row wins. One that is to be left out gets no concepts.
        """
        whole = self.lists_of_items.keys() & {item for _, item, _ in asked}
        listed = self._listed(whole) if whole else self._usual
        quizzes = {quiz: _names_of(quiz) for quiz in {quiz for quiz, _, _ in asked}}
        found: list[frozenset[str] | None] = []
        for quiz, *names in asked:
            own, (item, bare) = quizzes[quiz], map(item_key, names)
            keys = [(each, name) for name in (item, bare) if name for each in (*own, "")]
            keys += [key for each in own for key in ((each, ""), ("", quiz))]
            concepts = next((listed[key] for key in keys if key in listed), None)
            is_skipped = concepts and any(name.lower() == SKIP for name in concepts)
            found.append(frozenset() if is_skipped else concepts)
        if self.behind and None in found:
            pairs = zip(found, self.behind.given(asked), strict=True)
            return [other if first is None else first for first, other in pairs]
        return found

    def has_row_for(self, quiz: str) -> bool:
        """Say whether a row is about the whole of this quiz, even if its concept is empty."""
        return not self._whole_quizzes.isdisjoint(_names_of(quiz))

    @cached_property
    def _whole_quizzes(self) -> set[str]:
        return {_quiz_key(row.quiz) for row in self.rows if not row.item}

    @cached_property
    def _usual(self) -> dict[tuple[str, str], frozenset[str]]:
        return self._listed(())

    def _listed(self, whole: Collection[str]) -> dict[tuple[str, str], frozenset[str]]:
        listed = defaultdict[tuple[str, str], frozenset[str]](frozenset)
        for quiz, cell, concepts in self.rows:
            is_list = cell in self.lists_of_items and cell not in whole
            for item in self.lists_of_items[cell] if is_list else [item_key(cell)]:
                if concepts and (quiz or item):
                    listed[quiz and _quiz_key(quiz), item] |= concepts
        return dict(listed)


def _quiz_key(name: str) -> str:
    return name_key(re.sub(f"(?i)(?<=.){ENDING}$", "", name)).casefold()


def _names_of(quiz: str) -> list[str]:
    """List the names by which a row may call a quiz, the most exact first."""
    names = (quiz, re.sub(f"(?<=.){_SECOND_DOWNLOAD}", "", quiz), own_topic(quiz))
    return list(dict.fromkeys(map(_quiz_key, names))) if quiz else []
