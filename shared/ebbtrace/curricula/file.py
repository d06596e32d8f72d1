"""A curriculum from a table of concepts, with their quizzes, items and prerequisites."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import repeat
from typing import NamedTuple, Self

from ebbtrace import limits
from ebbtrace.curricula.stating import HEADINGS, About, stated_in, stating_headings
from ebbtrace.errors import InputError
from ebbtrace.logs.formats.column import Column, one_name
from ebbtrace.logs.formats.header import Sought
from ebbtrace.logs.formats.roles import best_matches, find_roles
from ebbtrace.logs.formats.table import TableSource, read_table
from ebbtrace.logs.topics import SKIP, Topics, bare_question, quiz_key, school_among
from ebbtrace.model.curriculum import Curriculum, Placement, Stated
from ebbtrace.names import as_listed, commonest
from ebbtrace.storage.outputs import as_before_writing

QUESTIONS = "questions"
"""This column says which items a quiz has. Unlike `item`, it does not narrow its row to them."""
OPTIONAL = ("school", "quiz", "item", "prerequisites")
_Cells = list[tuple[str, ...]]


class Row(NamedTuple):
    number: int
    school: str
    quiz: str
    concepts: frozenset[str]
    """There are none on a row that leaves its quiz or items out."""
    items: frozenset[str]
    questions: frozenset[str]
    prerequisites: frozenset[str]
    cells: Mapping[str, str]
    """Its cells that state something, by role, as they were typed."""

    @property
    def is_concepts_own(self) -> bool:
        return not (self.quiz or self.items)


@dataclass(frozen=True, eq=False)
class CurriculumTable:
    source: str
    headings: dict[str, str]
    """The heading of each role that has a column."""
    rows: Sequence[Row]
    stated: Stated = field(default_factory=Stated)
    learners: str | None = None
    """The heading of a column of learners. With one it is a log, whose items are not public."""

    @classmethod
    def read(cls, source: TableSource) -> Self:
        """Read a table with a `concept` column. Names in a cell are joined by `|` or `~~`."""
        table = read_table(
            source, Sought(["concept"], extra="|".join([QUESTIONS, *HEADINGS.values()]))
        )
        headings = find_roles(table.name, table.headings, required=["concept"], optional=OPTIONAL)
        if "quiz" in headings and (heading := table.find(QUESTIONS)):
            headings[QUESTIONS] = heading
        learners = next(iter(best_matches("learner", table.headings)), None)
        if not learners:
            headings |= stating_headings(table.name, table.headings, headings.get("item"))
        columns = {role: table.column(heading) for role, heading in headings.items()}
        if "text" in headings and headings.get("item", headings["text"]) == headings["text"]:
            # A question that has no name goes by its text.
            headings["item"] = headings["text"]
            columns["item"] = columns["text"].on_one_line().mapped(one_name)
        # Tables that were pasted together repeat their header.
        is_row = ~columns["concept"].repeats_heading()
        columns = {role: column.select(is_row) for role, column in columns.items()}
        concept = columns["concept"]
        items = sum(columns[role].count_names() for role in {"item", QUESTIONS} & columns.keys())
        limits.check_names(table.name, concepts=concept.count_names(), items=items)

        empty = concept.filled("")
        texts = (_texts(columns.get(role, empty)) for role in ("school", "quiz"))
        listing = ("concept", "item", QUESTIONS, "prerequisites")
        names = [_names(columns.get(role, empty)) for role in listing]
        names[0], names[3] = _spelt_alike(names[0], names[3])
        sets = (map(frozenset, column) for column in names)
        cells = zip(concept.rows.tolist(), *texts, *sets, _stating_cells(columns), strict=True)
        rows = list(map(Row._make, cells))
        concepts = set[str]().union(*(row.concepts for row in rows if not _is_skipped(row)))
        if not concepts:
            raise InputError(f"{table.name} lists no concepts. Put one on each row.")
        for position, row in enumerate(rows):
            if not row.concepts and (row.quiz or row.items or row.questions or row.prerequisites):
                concept.fail(position, "needs the concept that this row is about.")
            if unknown := row.prerequisites - concepts:
                columns["prerequisites"].fail(
                    position,
                    f"names {min(unknown)!r}, which is not one of the concepts. "
                    "Correct it or give it a row, and join several with |.",
                )
        about = {
            at: About(names[0][at], names[1][at] + names[2][at], row.is_concepts_own, row.school)
            for at, row in enumerate(rows)
            if not _is_skipped(row)
        }
        rows = [
            row._replace(concepts=frozenset()) if _is_skipped(row) else row
            for row in rows
            if row.concepts
        ]
        stated = stated_in(columns, about)
        stated = Stated(concepts=stated.concepts) if learners else stated
        return cls(table.name, headings, rows, stated, learners).among(())

    @property
    def schools(self) -> list[str]:
        return list(dict.fromkeys(row.school for row in self.rows if row.school))

    def among(self, members: Collection[str]) -> Self:
        """Spell each school in one way, and as `members` do. With any, stop at one that is not."""
        spelling = {"": ""}
        for name in self.schools:
            found = school_among(name, members or set(spelling.values()) - {""})
            if members and not found:
                row = next(row for row in self.rows if row.school == name)
                raise InputError(
                    f"{self.source}, row {row.number}: {name!r} is not one of the schools, which "
                    f"are {', '.join(members)}. Correct the name, or add it with --school."
                )
            spelling[name] = found or name
        return replace(self, rows=[row._replace(school=spelling[row.school]) for row in self.rows])

    def placements(self) -> tuple[Placement, ...]:
        """Give the rows that are about a quiz or items, with those that say the same as one."""
        items = defaultdict[tuple[str, str, tuple[str, ...], bool], set[str]](set)
        for row in self.rows:
            if row.quiz or row.items:
                key = row.school, row.quiz, tuple(sorted(row.concepts)), bool(row.items)
                items[key] |= row.items
        return tuple(
            Placement(school=school, quiz=quiz, items=tuple(sorted(own)), concepts=concepts)
            for (school, quiz, concepts, _), own in sorted(items.items())
        )

    def curriculum(self) -> Curriculum:
        """Names are sorted, so that the order of the rows does not change the fingerprint.

        Only rows without a school list items, so no two schools share one by its name alone.
        """
        everyones = [row for row in self.rows if not row.school]
        links = defaultdict[str, frozenset[str]](frozenset)
        placements: tuple[Placement, ...] = ()
        if any(row.school or row.quiz or not row.concepts for row in self.rows):
            self._refuse_own_and_shared(everyones)
            placements, asked = self.placements(), questions_of(everyones)
            given = Topics.placing(placements).at("").given(asked)
            for (_, item, _), concepts in zip(asked, given, strict=True):
                links[item] |= concepts or frozenset()
        else:
            for row in everyones:
                for item in row.items:
                    links[item] |= row.concepts
        items = sorted(item for item in links if links[item])
        pairs = {(c, p) for row in self.rows for c in row.concepts for p in row.prerequisites}
        names = tuple(sorted(set[str]().union(*(row.concepts for row in self.rows))))
        return Curriculum(
            concepts=names,
            items=tuple(items),
            links={item: tuple(sorted(links[item])) for item in items},
            prerequisites=tuple(sorted(pairs)) or None,
            placements=placements,
            stated=self.stated.within(names, items),
        )

    def _refuse_own_and_shared(self, everyones: Sequence[Row]) -> None:
        """A log names an item in one way, so it cannot be both a school's own and everyone's."""
        shared = {
            item: row for row in everyones if row.concepts for item in row.items | row.questions
        }
        quizzes = {quiz_key(row.quiz): row for row in shared.values() if row.quiz}
        for row in self.rows:
            both = (row.items | row.questions) & shared.keys()
            other = shared[min(both)] if both else quizzes.get(quiz_key(row.quiz))
            if row.school and row.concepts and other:
                raise InputError(
                    f"{self.source}, row {row.number}: {row.quiz or min(both)!r} is {row.school}'s "
                    f"own here, and every school's on row {other.number}. If the questions are the "
                    "same, delete this row. If not, give that row its school too."
                )


def read_curriculum(source: TableSource) -> Curriculum:
    return CurriculumTable.read(source).curriculum()


def questions_of(rows: Sequence[Row]) -> list[tuple[str, str, str]]:
    """List the items of `rows` as `Topics.given` is asked about them."""
    pairs = {(row.quiz, item) for row in rows for item in row.items | row.questions}
    return [(quiz, item, bare_question(quiz, item)) for quiz, item in sorted(pairs)]


def _is_skipped(row: Row) -> bool:
    return any(name.lower() == SKIP for name in row.concepts)


def _spelt_alike(concepts: _Cells, prerequisites: _Cells) -> tuple[_Cells, _Cells]:
    """Make one concept of `Halves` and `halves`, under the spelling that its rows use most."""
    spelling = commonest(Counter(name for cell in concepts for name in cell))
    spelling |= as_listed({name for cell in prerequisites for name in cell}, {*spelling.values()})

    def respelt(cells: _Cells) -> _Cells:
        found = {cell: tuple(spelling.get(name, name) for name in cell) for cell in set(cells)}
        return [found[cell] for cell in cells]

    return respelt(concepts), respelt(prerequisites)


def _stating_cells(columns: Mapping[str, Column]) -> Iterable[Mapping[str, str]]:
    texts = {role: columns[role].by_row().tolist() for role in HEADINGS if role in columns}
    if not texts:
        return repeat({}, len(columns["concept"].codes))
    return (
        {role: as_before_writing(cell) for role, cell in zip(texts, row, strict=True) if cell}
        for row in zip(*texts.values(), strict=True)
    )


def _texts(column: Column) -> list[str]:
    return list(map(as_before_writing, column.on_one_line().as_ids().by_row().tolist()))


def _names(column: Column) -> _Cells:
    lists = [tuple(dict.fromkeys(map(as_before_writing, c))) for c in column.names_in_order()]
    return [lists[code] for code in column.codes]
