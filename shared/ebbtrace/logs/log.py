"""A log once it is read: clean columns, in the order in which each learner answered."""

from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from ebbtrace.arrays import Flags, Floats, Integers
from ebbtrace.errors import InputError

NO_ITEM = -1
DAY = 86_400
_Column = TypeVar("_Column", Floats, Integers, Flags)


@dataclass(frozen=True, eq=False)
class Log:
    """One entry per answer in each array, sorted by learner and then by when it was given.

    Names are sorted, so the order of a file's rows decides no code.
    """

    learners: tuple[str, ...]
    concepts: tuple[str, ...]
    concept_sets: tuple[tuple[int, ...], ...]
    """Each combination of concepts that occurs, as ascending indices into `concepts`."""
    items: tuple[str, ...]
    schools: tuple[str, ...]

    learner: Integers
    concept_set: Integers
    item: Integers
    """An index into `items`, or NO_ITEM."""
    correct: Floats
    """The score, or NaN for a study row, which is practice without an answer."""
    row: Integers
    """The answer's row as a spreadsheet numbers it; in a DataFrame, its position from 0."""
    time: Floats | None = None
    """Unix seconds."""
    intensity: Floats | None = None
    school: Integers | None = None
    is_test: Flags | None = None
    classes: tuple[str, ...] = ()
    class_: Integers | None = None
    """An index into `classes`. A name there may join several with a bar."""
    quizzes: tuple[str, ...] = ()
    quiz: Integers | None = None
    """An index into `quizzes`. The name is empty for an answer whose file names its concepts."""
    utc_offset: Floats | None = None
    """The seconds by which the school's clock was ahead of UTC, if it ever differs."""
    file: Integers | None = None
    """An index into `files`, if there are several."""

    files: tuple[str, ...] = ()
    names: dict[str, str] = field(default_factory=dict)
    """What people call each learner, where an export gives that beside the id."""
    columns: dict[str, str] = field(default_factory=dict)
    """The source's column for each role."""
    skipped: dict[str, int] = field(default_factory=dict)
    """Rows left out, by reason."""
    unread_columns: dict[str, str] = field(default_factory=dict)
    unread_sheets: dict[str, str] = field(default_factory=dict)
    unread_files: dict[str, str] = field(default_factory=dict)
    """Each column, sheet and file that was left out, with what it has that was the reason."""
    class_lists: tuple[str, ...] = ()
    """The files that list learners and hold no answers."""
    merged: int = 0
    """Rows that repeated an answer for another of its concepts."""
    duplicates: int = 0
    """Rows that repeated an answer whole, as overlapping exports do."""
    notes: tuple[str, ...] = ()
    """What a person should know of how the log was read."""

    def __len__(self) -> int:
        return len(self.correct)

    @property
    def is_answer(self) -> Flags:
        """Mark the rows that have a score. The others are study rows."""
        return ~np.isnan(self.correct)

    def answered(self) -> "Log":
        """Give the log without its study rows, or the log itself if it has none."""
        return self.select(self.is_answer)

    def place(self, answer: int) -> str:
        """Say where an answer is written, for a message."""
        return (
            f"{self.files[0 if self.file is None else self.file[answer]]}, row {self.row[answer]}"
        )

    def select(self, keep: Flags | Integers) -> "Log":
        """The answers in `keep`, with only the names that they use."""
        if keep.dtype == bool and keep.all():
            return self

        def kept(column: _Column | None) -> _Column | None:
            return None if column is None else column[keep]

        learners, learner = _compact(self.learner[keep])
        sets, concept_set = _compact(self.concept_set[keep])
        items, item = _compact(self.item[keep])
        concepts = sorted({concept for index in sets for concept in self.concept_sets[index]})
        renumbered = {old: new for new, old in enumerate(concepts)}
        schools, school = ([], None) if self.school is None else _compact(self.school[keep])
        classes, class_ = ([], None) if self.class_ is None else _compact(self.class_[keep])
        quizzes, quiz = ([], None) if self.quiz is None else _compact(self.quiz[keep])
        return replace(
            self,
            learners=tuple(self.learners[index] for index in learners),
            concepts=tuple(self.concepts[index] for index in concepts),
            concept_sets=tuple(
                tuple(renumbered[concept] for concept in self.concept_sets[index]) for index in sets
            ),
            items=tuple(self.items[index] for index in items),
            schools=tuple(self.schools[index] for index in schools),
            learner=learner,
            concept_set=concept_set,
            item=item,
            correct=self.correct[keep],
            row=self.row[keep],
            time=kept(self.time),
            intensity=kept(self.intensity),
            school=school,
            is_test=kept(self.is_test),
            classes=tuple(self.classes[index] for index in classes),
            class_=class_,
            quizzes=tuple(self.quizzes[index] for index in quizzes),
            quiz=quiz,
            utc_offset=kept(self.utc_offset),
            file=kept(self.file),
        )


def refuse_only_study(log: Log) -> None:
    """Stop at a log that gives nothing to learn from or to score."""
    if not log.is_answer.any():
        raise InputError("This log has only study rows, and no answers. Add rows with a score.")


def _compact(codes: Integers) -> tuple[list[int], Integers]:
    """The codes in use, and `codes` renumbered from 0. NO_ITEM stays as it is."""
    # The last entry is the one that NO_ITEM, being −1, selects.
    is_used = np.zeros(codes.max(initial=0) + 2, dtype=bool)
    is_used[codes] = True
    renumbered = np.append(np.cumsum(is_used[:-1]) - 1, NO_ITEM)
    return np.flatnonzero(is_used[:-1]).tolist(), renumbered[codes]
