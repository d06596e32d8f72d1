"""Carrying what drafts state of their questions and concepts into the rows that are merged."""

from collections.abc import Callable, Iterator, Sequence

from ebbtrace.curricula.file import QUESTIONS, CurriculumTable, Row
from ebbtrace.curricula.scales import direction_named
from ebbtrace.errors import InputError
from ebbtrace.logs.topics import school_among

Cells = dict[str, str]


def difficulty_heading(tables: Sequence[CurriculumTable]) -> str:
    """Name the merged column of difficulties. A heading may say which way its numbers run."""
    found = [(t.source, t.headings["difficulty"]) for t in tables if "difficulty" in t.headings]
    ways = {direction_named(heading) or 1: (source, heading) for source, heading in found}
    if len(ways) > 1:
        raise InputError(
            f"A higher difficulty is harder in {ways[1][0]}, and easier in {ways[-1][0]}. "
            "Put them on one scale."
        )
    return next((heading for _, heading in found if direction_named(heading)), "difficulty")


def with_stated(
    rows: Sequence[Cells],
    tables: Sequence[CurriculumTable],
    old: CurriculumTable,
    spelt: Callable[[str, Row], str],
) -> list[Cells]:
    """Give each question and concept of which a draft states something a row that does so too.

    `spelt` gives a draft's concept its merged name. The rows come in the drafts' own order.
    """
    schools = {row.get("school", "") for row in rows} - {""}
    of_items: dict[tuple[str, str], Cells] = {}
    of_concepts: dict[str, Cells] = {}
    for table in tables:
        for row in table.rows:
            own = {role: cell for role, cell in row.cells.items() if role != "half_life"}
            for item in row.items | row.questions:
                _add(of_items.setdefault((school_among(row.school, schools) or "", item), {}), own)
            for name in row.concepts:
                days, whole = table.stated.half_lives.get(name), row.is_concepts_own
                cells = (own if whole else {}) | ({"half_life": f"{days:g} days"} if days else {})
                _add(of_concepts.setdefault(spelt(name, row), {}), cells)
    found = [each for row in rows for each in _apart(row, of_items)]
    listed = {name for row in rows for name in row["concept"].split("|")} | {*old.stated.concepts}
    known = {"half_life": old.stated.half_lives, "difficulty": old.stated.concept_difficulties}
    own_rows = {row["concept"]: row for row in found if "prerequisites" in row}
    for name, cells in of_concepts.items():
        new = {role: cell for role, cell in cells.items() if name not in known.get(role, ())}
        if name in listed and new.keys() - {"note"}:
            if name not in own_rows:
                found.append(own_rows.setdefault(name, {"concept": name}))
            own_rows[name] |= new

    concepts = (spelt(n, t.rows[0]) for t in tables for n in t.stated.concepts)
    concept_at = {name: at for at, name in enumerate(dict.fromkeys(concepts))}
    items = dict.fromkeys(item for table in tables for item in table.stated.items)
    item_at = {name: at for at, name in enumerate(items)}
    return sorted(
        found,
        key=lambda row: (
            max(concept_at.get(name, len(concept_at)) for name in row["concept"].split("|")),
            min(item_at.get(name, -1) for name in row.get("item", "").split("|")),
        ),
    )


def _add(cells: Cells, more: Cells) -> None:
    for role, cell in more.items():
        if cells.setdefault(role, cell) != cell:
            cells["note"] = f"Review: another draft's {role.replace('_', '-')} is {cell}"


def _apart(row: Cells, of_items: dict[tuple[str, str], Cells]) -> Iterator[Cells]:
    narrowed = row.get("item", "").split("|")
    names = [*narrowed, *row.get(QUESTIONS, "").split("|")]
    own = {name: cells for name in names if (cells := of_items.get((row.get("school", ""), name)))}
    if rest := [name for name in narrowed if name not in own]:
        yield row | {"item": "|".join(rest)}
    for name, cells in own.items():
        yield row | {"item": name, QUESTIONS: ""} | cells
