"""A curriculum from a table of concepts, with their items and prerequisites."""

from collections import defaultdict

from ebbtrace import limits
from ebbtrace.errors import InputError
from ebbtrace.logs.formats.table import TableSource, read_columns
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.storage.outputs import as_before_writing


def read_curriculum(source: TableSource) -> Curriculum:
    """Read a table with a `concept` column, and perhaps `item` and `prerequisites`.

    Any cell may join several names with `|` or `~~`. Names are sorted, so that the order of the
    rows does not change the fingerprint.
    """
    columns = read_columns(source, required=["concept"], optional=["item", "prerequisites"])
    name = columns["concept"].source
    counts = {role: column.count_names() for role, column in columns.items()}
    limits.check_names(name, concepts=counts["concept"], items=counts.get("item", 0))
    lists = {
        role: [frozenset(map(as_before_writing, cell)) for cell in column.name_lists()]
        for role, column in columns.items()
    }
    names = {role: [lists[role][code] for code in columns[role].codes] for role in columns}
    concepts = set[str]().union(*names["concept"])
    if not concepts:
        raise InputError(f"{name} lists no concepts. Put one on each row.")
    for position, row in enumerate(zip(*names.values(), strict=True)):
        if any(row) and not names["concept"][position]:
            columns["concept"].fail(position, "needs the concept that this row is about.")

    pairs: set[tuple[str, str]] = set()
    for position, needed in enumerate(names.get("prerequisites", [])):
        if unknown := needed - concepts:
            columns["prerequisites"].fail(
                position,
                f"names {min(unknown)!r}, which is not one of the concepts. "
                "Correct it or give it a row, and join several with |.",
            )
        pairs |= {(concept, before) for concept in names["concept"][position] for before in needed}
    links = defaultdict[str, set[str]](set)
    for items, own in zip(names.get("item", []), names["concept"], strict=False):
        for item in items:
            links[item] |= own
    return Curriculum(
        concepts=tuple(sorted(concepts)),
        items=tuple(sorted(links)),
        links={item: tuple(sorted(links[item])) for item in sorted(links)},
        prerequisites=tuple(sorted(pairs)) or None,
    )
