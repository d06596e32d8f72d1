"""One curriculum from several schools' drafts, with a row for each quiz."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Unpack

import pandas as pd

from ebbtrace.choices import LEAST_LEARNERS_IN_DRAFT, ReadOptions
from ebbtrace.curricula.draft import NO_TOPIC
from ebbtrace.curricula.file import CurriculumTable, Row, questions_of
from ebbtrace.curricula.keeping import difficulty_heading, with_stated
from ebbtrace.curricula.layout import (
    WHOLE,
    Concepts,
    NewQuiz,
    appended,
    concept_cell,
    for_review,
    rows_of,
    usual_concepts,
)
from ebbtrace.curricula.names import (
    overlapping,
    resembling,
    some,
    suggested_topic,
    topic_key,
    unplaced,
)
from ebbtrace.curricula.sources import Drafts, read_drafts
from ebbtrace.keywords import checking_keywords
from ebbtrace.logs.formats.table import TableSource
from ebbtrace.logs.topics import Topics, bare_question, quiz_key, school_among
from ebbtrace.names import name_key
from ebbtrace.progress import logger


class _Spelling:
    """The district's name for each topic, which is the first that it meets."""

    def __init__(self, reviewed: Sequence[str]) -> None:
        self._reviewed = set(reviewed)
        self._first = {
            key: {key(name): name for name in reversed(reviewed)} for key in (name_key, topic_key)
        }

    def of(self, topics: Concepts, of_a_quiz: bool) -> Concepts:
        """A log that names its own concepts is matched to these, so they change only in case."""
        for name in sorted(topics):
            for key, first in self._first.items():
                first.setdefault(key(name), name)
        key = topic_key if of_a_quiz else name_key
        return frozenset(n if n in self._reviewed else self._first[key][key(n)] for n in topics)

    def of_one(self, topic: str, row: Row) -> str:
        return min(self.of(frozenset([topic]), bool(row.quiz)))


@checking_keywords
def merge_curricula(
    drafts: Drafts,
    *,
    extend: TableSource | None = None,
    shared_questions: bool = False,
    least_learners: int = LEAST_LEARNERS_IN_DRAFT,
    **reading: Unpack[ReadOptions],
) -> pd.DataFrame:
    """Give one table with a row for each school's quiz, and a suggested `concept` to review.

    `drafts` is a list of files or folders that are named after their schools, or a dict from each
    school to its draft. A log is drafted first, with `least_learners`.
    `extend` is a curriculum whose rows are all kept, and after which only what it lacks is added.
    `shared_questions` says that quizzes and items of one name are the same at every school.
    """
    old = CurriculumTable("", {}, []) if extend is None else CurriculumTable.read(extend)
    schools = None if extend is None else old.schools
    tables = read_drafts(drafts, schools, shared_questions, least_learners, reading)
    reviewed = sorted(set[str]().union(*(row.concepts for row in old.rows)))
    spelling = _Spelling(reviewed)
    quizzes = _new_quizzes(tables, old, spelling, shared_questions)
    _mark_for_review(quizzes, reviewed)
    rows = [row for quiz in quizzes for row in rows_of(quiz)]
    rows += _other_rows(tables, old, spelling, rows)
    if any(row.cells for table in tables for row in table.rows):
        rows = with_stated(rows, tables, old, spelling.of_one)
    _say_what_is_new(quizzes, len(rows), is_extension=extend is not None)
    new, heading = for_review(rows), difficulty_heading([old, *tables])
    new = new if "difficulty" in old.headings else new.rename(columns={"difficulty": heading})
    return new if extend is None else appended(extend, old, new)


def _new_quizzes(
    tables: Sequence[CurriculumTable], old: CurriculumTable, spelling: _Spelling, shared: bool
) -> list[NewQuiz]:
    listed, schools = Topics.placing(old.placements()), old.schools
    everyones = {item for _, item, _ in questions_of([r for r in old.rows if not r.school])}
    found: dict[tuple[str, str], NewQuiz] = {}
    taken = set[str]()
    for drafted, quiz, concepts in (each for table in tables for each in _drafted(table)):
        school = "" if shared else school_among(drafted, schools) or drafted
        schools += [school] * (school not in schools)
        asked = [(quiz, item, bare_question(quiz, item)) for item in concepts]
        known = dict(zip(concepts, listed.at(school).given(asked), strict=True))
        common = dict(zip(concepts, listed.at("").given(asked), strict=True))
        placed = {each for each in known.values() if each}
        for item, own in concepts.items():
            if school and common[item] is not None:
                taken.add(quiz or item)
            # A question that is added to a quiz of everyone's is everyone's too.
            is_added = not school and known[item] and item and item not in everyones
            if known[item] is not None and not is_added:
                continue
            new = found.setdefault((school, quiz_key(quiz)), NewQuiz(school, quiz))
            new.has_row = listed.at(school).has_row_for(quiz)
            if known[item] or (quiz and len(placed) == 1):
                own = known[item] or min(placed)
            elif own in ({quiz}, {unplaced(quiz, drafted)}) and not suggested_topic(quiz):
                own, new.note = frozenset([unplaced(quiz, school) if school else quiz]), NO_TOPIC
            else:
                own = frozenset([suggested_topic(quiz) or quiz]) if own == {quiz} else own
                own = spelling.of(own, bool(quiz))
            if new.concepts.setdefault(item, own) != own:
                new.note = (
                    f"Review: {drafted or 'a draft'} has {item or 'it'} on {concept_cell(own)}"
                )
    if taken:
        logger.warning(
            "The curriculum lists %s for every school, so a draft's own counts as the same. If it "
            "is not, fill in the school of the rows that are there, and extend again.",
            some(sorted(taken)),
        )
    return list(found.values())


def _drafted(table: CurriculumTable) -> Iterator[tuple[str, str, dict[str, Concepts]]]:
    """Give each school and quiz of a draft, with the concepts of its items."""
    topics, groups = Topics.placing(table.placements()), defaultdict(list)
    for row in table.rows:
        groups[row.school, row.quiz or _quiz_behind(row)].append(row)
    for (school, quiz), rows in groups.items():
        asked = questions_of([row._replace(quiz=quiz) for row in rows])
        if quiz and not all(row.items for row in rows):
            asked.append((quiz, WHOLE, ""))
        given = zip(asked, topics.at(school).given(asked), strict=True)
        yield school, quiz, {item: concepts or frozenset() for (_, item, _), concepts in given}


def _quiz_behind(row: Row) -> str:
    """Find the quiz on a row that has a file's name for its concept, and no `quiz` cell."""
    name = min(row.concepts, default="")
    is_quiz = row.items and all(item.startswith(f"{name}: ") for item in row.items)
    return name if is_quiz and suggested_topic(name) != name else ""


def _mark_for_review(quizzes: Sequence[NewQuiz], reviewed: Sequence[str]) -> None:
    """Ask about each new topic that only one school has, and offer one whose name is like it."""
    owners = defaultdict[str, set[str]](set)
    for quiz in quizzes:
        for topic in set[str]().union(*quiz.concepts.values()) if quiz.note != NO_TOPIC else ():
            owners[topic].add(quiz.school)
    alone = {topic for topic in owners if len(owners[topic]) == 1}.difference(reviewed)
    # A topic that is settled is the better one to offer.
    topics = [*reviewed, *sorted(owners, key=lambda topic: (-len(owners[topic]), topic))]
    has_others = bool(reviewed) or len({quiz.school for quiz in quizzes}) > 1
    for quiz in quizzes:
        if quiz.name and not quiz.note and (topic := min(usual_concepts(quiz) & alone, default="")):
            others = [other for other in topics if other != topic]
            if like := resembling(topic, others) or overlapping(topic, others):
                quiz.note = f"Review: is this {like}?"
            elif has_others:
                quiz.note = "Review: a new topic" if reviewed else "Review: no other school has it"


def _other_rows(
    tables: Sequence[CurriculumTable],
    old: CurriculumTable,
    spelling: _Spelling,
    rows: Sequence[dict[str, str]],
) -> list[dict[str, str]]:
    """Give a row to each concept that has no items, and to each that a draft gave prerequisites."""
    reviewed = set[str]().union(*(row.concepts for row in old.rows))
    listed = reviewed.union(*(row["concept"].split("|") for row in rows))
    needs = defaultdict[str, set[str]](set)
    for row in (row for table in tables for row in table.rows):
        if row.prerequisites or not (row.quiz or row.items):
            before = spelling.of(row.prerequisites, bool(row.quiz))
            for concept in spelling.of(row.concepts, bool(row.quiz)) - reviewed:
                needs[concept] |= before - {concept}
    for concept in set[str]().union(*needs.values()):
        needs.setdefault(concept, set())
    return [
        {"concept": concept, "prerequisites": "|".join(sorted(before))}
        for concept, before in needs.items()
        if before or concept not in listed
    ]


def _say_what_is_new(quizzes: Sequence[NewQuiz], rows: int, is_extension: bool) -> None:
    if is_extension:
        logger.info("Rows added at the end: %d.", rows)
    if not quizzes:
        return
    schools = defaultdict[str, set[str]](set)
    for quiz in quizzes:
        for topic in set[str]().union(*quiz.concepts.values()):
            schools[topic].add(quiz.school)
    own = sorted({quiz.school for quiz in quizzes} - {""})
    logger.info(
        "Topics suggested: %d. Read the concept of each row, and write one topic alike throughout.",
        len(schools),
    )
    if own[1:]:
        logger.info(
            "The schools are %s, and none shares a question with another. If they use one question "
            "bank, pass --shared-questions.",
            some(own),
        )
    if marked := [f"{quiz.school}: {quiz.name}".strip(": ") for quiz in quizzes if quiz.note]:
        logger.warning("The note column asks you to review %s.", some(marked))
