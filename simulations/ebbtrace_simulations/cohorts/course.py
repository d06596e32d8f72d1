"""The shape of the course that a curriculum table describes: its questions, and whose they are."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple, Self

from ebbtrace.curricula.file import CurriculumTable
from ebbtrace.logs.topics import quiz_key

USUAL_QUESTIONS = 8
"""A quiz or a concept whose questions are not listed is taken to have this many."""


class Unit(NamedTuple):
    """A quiz, or a concept's questions that are in none."""

    concept: int
    questions: int
    is_shared: bool
    is_quiz: bool


@dataclass(frozen=True)
class Course:
    concepts: int
    everyones: list[Unit]
    by_school: list[list[Unit]]
    """The further units of each school that the table names."""

    @classmethod
    def of(cls, table: CurriculumTable) -> Self:
        curriculum = table.curriculum()
        number = {name: place for place, name in enumerate(curriculum.concepts)}
        shared, seen = set(curriculum.items), set[tuple[str, str]]()
        questions = defaultdict[tuple[str, str, int], set[str]](set)
        # A row about some items outranks the row about their whole quiz.
        for row in sorted(table.rows, key=lambda row: (not row.items, sorted(row.concepts))):
            listed = row.items or row.questions
            fresh = {item for item in listed if (row.school, item) not in seen}
            if row.concepts and (fresh or (row.quiz and not listed)):
                seen |= {(row.school, item) for item in fresh}
                questions[row.school, quiz_key(row.quiz), number[min(row.concepts)]] |= fresh
        # A concept that has no rows but its name has questions too, which nobody shares.
        placed = {c for row in table.rows if row.quiz or row.items for c in row.concepts}
        for row in table.rows:
            questions |= {(row.school, "", number[name]): set() for name in row.concepts - placed}

        units = defaultdict[str, list[Unit]](list)
        for (school, quiz, concept), items in sorted(questions.items()):
            is_shared = not school and bool(items & shared)
            is_quiz = bool(quiz) or not items
            units[school].append(Unit(concept, len(items) or USUAL_QUESTIONS, is_shared, is_quiz))
        return cls(len(number), units.pop("", []), list(units.values()))

    def at(self, school: int) -> list[Unit]:
        """Give a school's units. Schools beyond the table's are like those in it, by turns."""
        own = self.by_school[school % len(self.by_school)] if self.by_school else []
        return self.everyones + own
