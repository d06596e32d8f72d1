"""Laying a curriculum's new rows out, for a person to review in a spreadsheet."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import pandas as pd

from ebbtrace.curricula.file import QUESTIONS, CurriculumTable
from ebbtrace.curricula.stating import HEADINGS
from ebbtrace.logs.formats.header import Sought
from ebbtrace.logs.formats.roles import plain
from ebbtrace.logs.formats.table import TableSource, read_table
from ebbtrace.logs.topics import SKIP
from ebbtrace.storage.outputs import as_before_writing

_COLUMNS = ("school", "quiz", "concept", "note", "prerequisites", "item", QUESTIONS)
_LONGEST_CELL = 30_000
"""Excel cuts a cell off soon after this."""
WHOLE = ""

Concepts = frozenset[str]


@dataclass
class NewQuiz:
    """What is new of one school's quiz, or of its concepts that belong to no quiz."""

    school: str
    name: str
    concepts: dict[str, Concepts] = field(default_factory=dict)
    """Those of each item, and under WHOLE of the rest."""
    note: str = ""
    has_row: bool = False
    """Whether the curriculum that is extended has a row for the whole of it."""


def usual_concepts(quiz: NewQuiz) -> Concepts:
    return quiz.concepts.get(WHOLE, Counter(quiz.concepts.values()).most_common(1)[0][0])


def rows_of(quiz: NewQuiz) -> Iterator[dict[str, str]]:
    """Give a row for the whole quiz, and one for each set of its items that is on other topics."""
    start = {"school": quiz.school, "quiz": quiz.name, "note": quiz.note}
    usual = usual_concepts(quiz) if quiz.name and not quiz.has_row else None
    apart = defaultdict[Concepts, list[str]](list)
    for item, concepts in quiz.concepts.items():
        if item != WHOLE:
            apart[concepts].append(item)
    if usual is not None:
        for cell in _cells(apart.pop(usual, [])):
            yield start | {"concept": concept_cell(usual), QUESTIONS: cell}
    for concepts, items in apart.items():
        for cell in _cells(items):
            yield start | {"concept": concept_cell(concepts), "item": cell}


def for_review(rows: Sequence[dict[str, str]]) -> pd.DataFrame:
    """Put the rows that have a note first, and each topic's together.

    Rows that state something are of a course that somebody wrote, and keep their order.
    """
    stating = [role for role in HEADINGS if any(role in row for row in rows)]
    table = pd.DataFrame(rows, columns=[*_COLUMNS, *stating], dtype="str").fillna("")
    if stating:
        return table
    table = table.assign(fine=table["note"].eq(""), key=table["concept"].str.casefold())
    table = table.sort_values(["fine", "key", "school", "quiz", "item"], ignore_index=True)
    return table[list(_COLUMNS)]


def concept_cell(concepts: Concepts) -> str:
    return "|".join(sorted(concepts)) or SKIP


def _cells(items: Sequence[str]) -> list[str]:
    cells = [""]
    for item in sorted(items):
        if len(cells[-1]) + len(item) >= _LONGEST_CELL and cells[-1]:
            cells.append("")
        cells[-1] += f"|{item}" if cells[-1] else item
    return cells


def appended(source: TableSource, old: CurriculumTable, new: pd.DataFrame) -> pd.DataFrame:
    """Put `new` after the curriculum's own rows, which keep every cell under every heading."""
    headings = read_table(source, Sought(["concept"])).headings
    table = read_table(
        source, Sought(["concept"], extra="|".join(re.escape(plain(h)) for h in headings))
    )
    places = [at for at in table.cells if table.headings[at]]
    cells = (map(as_before_writing, table.column_at(at).by_row().tolist()) for at in places)
    named = [table.headings[at] for at in places]
    kept = pd.DataFrame(list(zip(*cells, strict=True)), columns=named, dtype="str")
    if "text" in new and old.headings.get("text", "") == old.headings.get("item"):
        new = new.assign(item=new["text"].mask(new["text"].eq(""), new["item"])).drop(
            columns="text"
        )
    new = new.rename(columns={"note": table.find("note") or "note", **old.headings})
    added = [heading for heading in new if heading not in named and new[heading].ne("").any()]
    whole = pd.concat([kept, new.reindex(columns=named)], ignore_index=True)
    return whole.assign(**{str(h): [""] * len(kept) + new[h].tolist() for h in added}).fillna("")
