"""A table that gives quizzes and questions their concepts, as `--concepts` takes it."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import PurePath
from typing import NamedTuple, Self

from ebbtrace import limits
from ebbtrace.errors import InputError
from ebbtrace.logs.formats.column import JOINER
from ebbtrace.logs.formats.table import ENDING, TableSource, read_columns
from ebbtrace.logs.spelling import concept_lists
from ebbtrace.model.curriculum import Curriculum, Placement
from ebbtrace.names import as_listed, item_key, name_key
from ebbtrace.storage.outputs import as_before_writing

SKIP = "(skip)"
"""In place of a concept, this leaves a quiz or a question out."""

_SECOND_DOWNLOAD = r" ?\(\d+\)$"
# Moodle names a download `course-quiz-grades`, with the last word in the teacher's language.
_MOODLE_NAME = re.compile(
    r"(?i)(?P<name>.+)-(?:grades|bewertung(?:en)?|calificaciones|notes|notas|valutazioni|cijfers"
    r"|qualificacions|betyg|notlar|оценки|оцінки|成绩|評定|성적)"
)
_COURSE = re.compile(r".*?\S-(?=\S)(?:[A-Z\d_.]+-(?=\S))*")
_ENDINGS = r"(?<=.)(?: (?:Quiz|Survey) Student Analysis Report|_scores)$"  # Canvas and Gradescope.


def own_topic(quiz: str) -> str:
    """Give a quiz's name without what its system and the browser put around it."""
    name = re.sub(f"(?<=.){_SECOND_DOWNLOAD}", "", quiz)
    if found := _MOODLE_NAME.fullmatch(name):
        course = _COURSE.match(found["name"])
        return found["name"][course.end() if course else 0 :].strip()
    bare = re.sub(_ENDINGS, "", name)
    return quiz if bare == name else bare


def bare_question(quiz: str, item: str) -> str:
    return item.removeprefix(f"{quiz}: ")


def school_among(name: str, schools: Collection[str]) -> str | None:
    """Find a school by a name that may be a file's, such as `st-marys` for `St Mary's`."""
    return as_listed([name], schools, _school_key).get(name)


def _school_key(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold() or name


def school_of_file(path: str, schools: Collection[str]) -> str | None:
    """Find the school that a file's folder, or a folder around that, is named after."""
    if not schools:
        return None
    named = (school_among(part, schools) for part in reversed(PurePath(path).parent.parts))
    return next(filter(None, named), None)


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
    schools: Mapping[str, "Topics"] = field(default_factory=dict)
    """Each school's own rows, which at that school come before `rows`."""
    asks: bool = True
    """Whether to stop at a quiz that `schools` disagree on. If not, it counts as not listed."""

    @classmethod
    def read(cls, source: TableSource, curriculum: Collection[str] = ()) -> Self:
        columns = read_columns(source, required=["concept"], optional=["quiz", "item", "school"])
        concept = columns.pop("concept")
        if not columns.keys() - {"school"}:
            raise InputError(
                f"{concept.source} has no item or quiz column. "
                "Add one, to say what each concept is given to."
            )
        cells = dict.fromkeys(("quiz", "item", "school"), [""] * len(concept.codes))
        for role, column in columns.items():
            column = column.on_one_line().as_ids()
            limits.check_names(concept.source, items=column.count_names())
            cells[role] = list(map(as_before_writing, column.by_row().tolist()))
        concept = concept.unbracketed()
        lists = [frozenset(map(as_before_writing, s)) for s in concept_lists(concept, curriculum)]
        rows = zip(cells["quiz"], cells["item"], (lists[c] for c in concept.codes), strict=True)
        owned = zip(cells["school"], map(TopicRow._make, rows), strict=True)
        return cls._by_school(concept.source, owned)

    @classmethod
    def of(cls, curriculum: Curriculum, school: str | None = None) -> "Topics":
        """Give what a curriculum says of a school's quizzes, or else what no two schools dispute.

        Its links are asked last, since a model also takes those from the logs that it is fitted to.
        """
        # A bare `Q. 1` in one quiz's row must not come back as a link that holds in every quiz.
        placed = {item for row in curriculum.placements for item in row.items}
        links = [
            TopicRow("", item, frozenset(concepts))
            for item, concepts in curriculum.links.items()
            if item not in placed
        ]
        topics = cls.placing(curriculum.placements)
        topics = replace(topics, behind=cls(topics.source, links), asks=False)
        return topics if school is None else topics.at(school)

    @classmethod
    def placing(cls, placements: Iterable[Placement]) -> Self:
        rows = (
            (row.school, TopicRow(row.quiz, item, frozenset(row.concepts or [SKIP])))
            for row in placements
            for item in row.items or [""]
        )
        return cls._by_school("The curriculum", rows)

    @classmethod
    def _by_school(cls, source: str, rows: Iterable[tuple[str, TopicRow]]) -> Self:
        owned = defaultdict[str, list[TopicRow]](list)
        for school, row in rows:
            if row.quiz or row.item:
                owned[school_among(school, owned) or school].append(row)
        everyones = owned.pop("", [])
        return cls(source, everyones, schools={name: cls(source, owned[name]) for name in owned})

    def at(self, school: str) -> "Topics":
        """Give the rows that hold at one school: its own, and then everyone's."""
        name = school_among(school, self.schools)
        return self._at[name] if name else self._everyones

    def for_files(self, tables: Iterable[TableSource]) -> "Topics":
        """Give one school's rows, if all the files are in a folder that is named after it."""
        paths = (str(table) if isinstance(table, str | PathLike) else "" for table in tables)
        names = {school_of_file(path, self.schools) for path in paths}
        return self._at[name] if len(names) == 1 and (name := names.pop()) else self

    def before(self, other: "Topics") -> "Topics":
        """Give these, with `other` to ask last."""
        return replace(self, behind=self.behind.before(other) if self.behind else other)

    @cached_property
    def _everyones(self) -> "Topics":
        return replace(self, schools={}) if self.schools else self

    @cached_property
    def _at(self) -> dict[str, "Topics"]:
        return {name: replace(own, behind=self._everyones) for name, own in self.schools.items()}

    @cached_property
    def concepts(self) -> frozenset[str]:
        own = frozenset[str]().union(*(row.concepts for row in self.rows))
        return own.union(*(other.concepts for other in self._others))

    @cached_property
    def lists_of_items(self) -> dict[str, frozenset[str]]:
        """The cells that join several items, unless a log has an item with that very name."""
        theirs = (pair for other in self._others for pair in other.lists_of_items.items())
        return dict(theirs) | self._lists

    @property
    def _others(self) -> list["Topics"]:
        return [*self.schools.values(), *filter(None, [self.behind])]

    @cached_property
    def _lists(self) -> dict[str, frozenset[str]]:
        cells = {row.item for row in self.rows if re.search(JOINER, row.item)}
        return {cell: frozenset(map(item_key, re.split(JOINER, cell))) - {""} for cell in cells}

    def given(self, asked: Sequence[tuple[str, str, str]]) -> list[frozenset[str] | None]:
        """Give the concepts of each quiz, item and bare question, or None if it is not listed.

        The most particular row wins. One that is to be left out gets no concepts.
        """
        if self.schools:
            answers = zip(asked, *(own.given(asked) for own in self._at.values()), strict=True)
            return [self._agreed(quiz or item, said) for (quiz, item, _), *said in answers]
        whole = self._lists.keys() & {item for _, item, _ in asked}
        listed = self._listed(whole) if whole else self._usual
        quizzes = {quiz: names_of(quiz) for quiz in {quiz for quiz, _, _ in asked}}
        found: list[frozenset[str] | None] = []
        for quiz, *names in asked:
            own, (item, bare) = quizzes[quiz], map(item_key, names)
            keys = [(each, name) for name in (item, bare) if name for each in (*own, "")]
            keys += [(each, _by_number(bare)) for each in own if bare]
            keys += [key for each in own for key in ((each, ""), ("", quiz))]
            concepts = next((listed[key] for key in keys if key in listed), None)
            is_skipped = concepts and any(name.lower() == SKIP for name in concepts)
            found.append(frozenset() if is_skipped else concepts)
        if self.behind and None in found:
            pairs = zip(found, self.behind.given(asked), strict=True)
            return [other if first is None else first for first, other in pairs]
        return found

    def _agreed(self, name: str, said: Sequence[frozenset[str] | None]) -> frozenset[str] | None:
        schools = dict(zip(said, self._at, strict=True))
        schools.pop(None, None)
        if len(schools) > 1 and self.asks:
            first, second, *_ = schools.values()
            raise InputError(
                f"{self.source} gives {name!r} one topic at {first!r} and another at {second!r}. "
                "Whose answers are these? Give one school's exports, in a folder named after it."
            )
        return next(iter(schools)) if len(schools) == 1 else None

    def has_row_for(self, quiz: str) -> bool:
        """Say whether a row is about the whole of this quiz, even if its concept is empty."""
        return not self._whole_quizzes.isdisjoint(names_of(quiz))

    @cached_property
    def _whole_quizzes(self) -> set[str]:
        return {quiz_key(row.quiz) for row in self.rows if not row.item}

    @cached_property
    def _usual(self) -> dict[tuple[str, str], frozenset[str]]:
        return self._listed(())

    def _listed(self, whole: Collection[str]) -> dict[tuple[str, str], frozenset[str]]:
        listed = defaultdict[tuple[str, str], frozenset[str]](frozenset)
        for quiz, cell, concepts in self.rows:
            is_list = cell in self._lists and cell not in whole
            for item in self._lists[cell] if is_list else [item_key(cell)]:
                if concepts and (quiz or item):
                    for name in {item, _by_number(item) if quiz else item}:
                        listed[quiz and quiz_key(quiz), name] |= concepts
        return dict(listed)


def _by_number(question: str) -> str:
    """Within one quiz, `Q. 7`, `Q7` and `7` are the same question."""
    return re.sub(r"(?i)^(?:[^\W\d]|question)?[.:]? ?(\d+)$", r"#\1", question)


def quiz_key(name: str) -> str:
    return name_key(re.sub(f"(?i)(?<=.){ENDING}$", "", name)).casefold()


def names_of(quiz: str) -> list[str]:
    """List the names by which a row may call a quiz, the most exact first."""
    names = (quiz, re.sub(f"(?<=.){_SECOND_DOWNLOAD}", "", quiz), own_topic(quiz))
    return list(dict.fromkeys(map(quiz_key, names))) if quiz else []
