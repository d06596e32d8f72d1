"""Signs that a curriculum is one school's draft, or several that nobody has merged."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from ebbtrace.curricula.file import CurriculumTable, Row
from ebbtrace.curricula.names import resembling, some, suggested_topic, topic_key, unplaced
from ebbtrace.logs.topics import own_topic, quiz_key

_MERGE = "Give every school's draft to `ebbtrace curriculum`, which merges them."
# An export's items are named after their quiz, even in a table that has no column for that.
_QUIZ_OF_ITEM = re.compile("(.+?): .+")


def doubts(table: CurriculumTable, members: Sequence[str]) -> list[str]:
    """Give a sentence for each thing that a coordinator should look at before inviting anyone."""
    rows = [row for row in table.rows if row.concepts]
    schools = defaultdict[str, set[str]](set)
    for row in rows:
        for concept in row.concepts:
            schools[concept].add(row.school)
    files = _named_after_files(rows)
    signs = [
        *_one_draft(table),
        *_on_two_topics(rows),
        *[f"these topics are quizzes' names: {some(files)}. Give each its topic."] * bool(files),
        *_twins({topic: schools[topic] for topic in schools.keys() - files}),
        *_apart(schools, members),
    ]
    said = [f"{table.source} looks unmerged: {sign}" for sign in signs]
    if not any(row.quiz or row.items for row in rows):
        said.append(
            "The curriculum lists no items, so the shared model cannot tell an easy question from "
            "a hard one. `ebbtrace curriculum` drafts one that does."
        )
    return said


def _one_draft(table: CurriculumTable) -> Iterator[str]:
    if "school" not in table.headings and any(row.quiz for row in table.rows):
        yield (
            "it names quizzes and no schools, so a quiz of the same name counts as the same "
            f"questions everywhere. {_MERGE} If that is so, merge with --shared-questions."
        )


def _on_two_topics(rows: Sequence[Row]) -> Iterator[str]:
    """One cell may join two topics. On two rows they more likely come from two quizzes."""
    first: dict[tuple[str, str, str], Row] = {}
    for row in rows:
        for item in sorted(row.items) or [""]:
            found = _QUIZ_OF_ITEM.fullmatch(item)
            if row.quiz or (found and not suggested_topic(found[1])):
                other = first.setdefault((row.school, quiz_key(row.quiz), item), row)
                if other.concepts != row.concepts:
                    yield (
                        f"{item or row.quiz!r} is on {min(other.concepts)!r} in row {other.number} "
                        f"and on {min(row.concepts)!r} in row {row.number}. If those are two "
                        "schools' quizzes, give each its school. If it is about both, join the "
                        "topics with | on one row."
                    )
                    return


def _named_after_files(rows: Sequence[Row]) -> list[str]:
    names = set[str]()
    for row in rows:
        quizzes = {found[1] for found in map(_QUIZ_OF_ITEM.fullmatch, row.items) if found}
        for quiz in {row.quiz} if row.quiz else quizzes:
            # `Fractions.csv` is named after its topic, and not the other way round.
            if quiz in row.concepts and topic_key(suggested_topic(quiz) or "") != topic_key(quiz):
                names.add(quiz)
            names |= row.concepts & {unplaced(quiz, row.school)}
        names |= {name for name in row.concepts if own_topic(name) != name and name.count("-") > 1}
    return sorted(names)


def _twins(schools: dict[str, set[str]]) -> Iterator[str]:
    first: dict[str, str] = {}
    own = [topic for topic in sorted(schools) if "" not in schools[topic]]
    pairs = [(first.setdefault(topic_key(topic), topic), topic) for topic in sorted(schools)]
    for at, topic in enumerate(own):
        # A school that has both `Alkanes` and `Alkenes` knows them apart.
        elsewhere = (other for other in own[:at] if schools[other].isdisjoint(schools[topic]))
        pairs.append((resembling(topic, elsewhere) or topic, topic))
    if twins := list(dict.fromkeys(f"{a} / {b}" for a, b in pairs if a != b)):
        yield f"these topics may be one: {some(twins)}. If so, write them alike."


def _apart(schools: dict[str, set[str]], members: Sequence[str]) -> Iterator[str]:
    having = set[str]().union(*schools.values())
    if "" in having:
        return
    if absent := [name for name in members if name not in having]:
        yield f"no row is for {some(absent)}. Add drafts with `ebbtrace curriculum --extend`."
    sharing = set[str]().union(*(own for own in schools.values() if len(own) > 1))
    if len(having) > 1 and (alone := sorted(having - sharing)):
        yield (
            f"no topic at {some(alone)} is also another school's, so there is little to learn "
            "together. Give quizzes on one topic the same concept."
        )
