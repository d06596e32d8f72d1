"""Who made each attempt."""

import re
from collections import defaultdict
from collections.abc import Collection

import numpy as np

from ebbtrace.errors import InputError
from ebbtrace.logs.formats.column import Column, one_name
from ebbtrace.logs.formats.table import Table
from ebbtrace.logs.formats.texts import Texts
from ebbtrace.logs.systems.layout import Attempts, matching
from ebbtrace.names import name_key

FIRST_NAME = "(student|pupil)?(first|given|fore)name|vorname|prénom|voornaam"
SURNAME = (
    "(student|pupil)?(last|family|sur)name|nachname|apellidos?|nom(defamille)?|cognome|achternaam"
    "|apelido|sobrenome"
)
_LONGEST_LIST = 1000
_BETWEEN_CLASSES = "(?:,? and |, ?)"


def with_name(table: Table, pattern: str) -> tuple[Table, str | None]:
    """Find the column of learners' names, which fits `pattern` or is made of two."""
    last = matching(table.headings, SURNAME)
    first = matching(table.headings, FIRST_NAME, "name|nombre|nome")
    if first and last:
        names = table.column(first).by_row() + " " + table.column(last).by_row()
        return table.with_column(f"{first}+{last}", names), f"{first}+{last}"
    # Microsoft Forms leaves its own column empty, and numbers a question of the same name.
    heading = matching(table.headings, pattern)
    asked = heading and matching(table.headings, rf"(your|full|student)?(?:{pattern})\d")
    if heading and asked:
        own, typed = table.column(heading), table.column(asked)
        table = table.with_column(heading, own.by_row().masked(own.is_empty(), typed.by_row()))
    return table, heading


def choose_learner(attempts: Attempts) -> None:
    """Go by the best id that a row has, and by the name where it has none."""
    layout, table, name = attempts.layout, attempts.table, attempts.roles.get("name")
    headings = dict.fromkeys(filter(None, (matching(table.headings, each) for each in layout.ids)))
    attempts.known |= headings.keys()
    if "learner" in attempts.sought.chosen:
        return
    if not (headings or name):
        raise InputError(
            f"{table.name} is a {layout.system} export with no name or email column, so it does "
            "not say who answered. Collect email addresses, or name the column with "
            "--column learner=NAME."
        )
    best, *others = [*headings, *filter(None, [name])]
    learner, in_play = _ids(table.column(best), layout.nobody), attempts.in_play()
    for other in others:
        if not (is_missing := learner.is_empty() & in_play).any():
            break
        stand_in = _ids(table.column(other), layout.nobody)
        # A private run reads each row alone, and later stops at a learner with two ids.
        if not attempts.sought.private:
            stand_in = _as_on_other_rows(stand_in, learner)
        cells = learner.by_row().masked(is_missing, stand_in.by_row())
        learner = Column.of(table.name, best, cells, table.rows)
    attempts.table, attempts.roles["learner"] = table.with_column(best, learner), best


def _ids(column: Column, nobody: str) -> Column:
    return column.rewritten(column.texts.masked(column.matches(nobody), "")) if nobody else column


def _as_on_other_rows(names: Column, ids: Column) -> Column:
    """Put an id in place of each name that has just one."""
    found = defaultdict[str, set[str]](set)
    for name, id_ in zip(names.by_row().tolist(), ids.by_row().tolist(), strict=True):
        if name and id_:
            found[name_key(name)].add(id_.casefold() if "@" in id_ else id_)
    only = {name: min(own) for name, own in found.items() if len(own) == 1}
    return names.mapped(lambda name: only.get(name_key(name), name))


def split_classes(attempts: Attempts, counts: Column | None = None) -> None:
    """Join with bars the classes that a system joins with commas, which a name may hold too.

    `counts` lists each row's classes by id, where the system gives those.
    """
    if not (heading := attempts.roles.get("class")):
        return
    texts = attempts.table.column(heading).by_row().tolist()
    sizes = [ids.count(",") + 1 for ids in counts.by_row().tolist()] if counts else [0] * len(texts)
    pairs = list(zip(texts, sizes, strict=True))
    alone = {text for text, size in pairs if size <= 1 and text}
    split = {pair: "|".join(map(one_name, _classes(*pair, alone))) for pair in set(pairs)}
    attempts.table = attempts.table.with_column(heading, Texts.of([split[p] for p in pairs]))


def _classes(text: str, size: int, alone: Collection[str]) -> list[str]:
    if len(parts := text.split(", ")) == size:
        return parts
    if size == 1 or len(text) > _LONGEST_LIST:
        return [text]
    for cut in re.finditer(_BETWEEN_CLASSES, text):
        first, rest = text[: cut.start()], text[cut.end() :]
        if first in alone:
            return [first, *_classes(rest, max(size - 1, 0), alone)]
        if rest in alone:
            return [*_classes(first, max(size - 1, 0), alone), rest]
    return [text]


def refuse_shared_ids(ids: Column, names: Column) -> None:
    """Stop at one id with two names, as where register numbers start again in each class."""
    first: dict[int, int] = {}
    keys = names.mapped(name_key).codes.tolist()
    clashes = [first.setdefault(id_, key) != key for id_, key in zip(ids.codes, keys, strict=True)]
    ids.refuse_rows(
        np.array(clashes, dtype=bool) & ~ids.is_empty(),
        f'has two names. If they are two people, pass --column "learner={names.heading}". '
        f'If they are one, pass --column "learner={ids.heading}".',
    )
