"""One name that was typed in several ways: `Fractions`, `fractions`, `FRACTIONS.`"""

from collections import Counter
from collections.abc import Collection

import numpy as np

from ebbtrace import limits
from ebbtrace.logs.formats.column import Column
from ebbtrace.logs.formats.header import NO_VOTE
from ebbtrace.logs.formats.texts import Texts
from ebbtrace.names import as_listed, commonest


def respelt(column: Column) -> Column:
    """Return the column with each name in its commonest spelling."""
    names = column.texts.tolist()
    usual = commonest(Counter(dict(zip(names, _counts(column), strict=True))))
    return column.rewritten(Texts.of([usual[name] for name in names]))


def refuse_two_spellings(learner: Column) -> None:
    """Stop at two ids that may be one learner. A private run protects each id, so cannot guess."""
    names = respelt(learner).by_row()
    if len(differs := np.flatnonzero(~names.equal(learner.by_row()))):
        learner.fail(
            int(differs[0]),
            f"is also written {names[differs[0]]!r}. {NO_VOTE} If they are one learner, write "
            f'them alike. If they are two, pass --column "learner={learner.heading}".',
        )


def concept_lists(column: Column, curriculum: Collection[str]) -> list[frozenset[str]]:
    """Split each text into names, spelt as in `curriculum` or else as they most often are."""
    limits.check_names(f"{column.source}: column {column.heading!r}", concepts=column.count_names())
    lists, uses = column.name_lists(), Counter[str]()
    for names, count in zip(lists, _counts(column), strict=True):
        uses.update(dict.fromkeys(names, count))
    listed = as_listed(uses, curriculum)
    usual = commonest(Counter({name: uses[name] for name in uses if name not in listed})) | listed
    return [frozenset(usual[name] for name in names) for names in lists]


def _counts(column: Column) -> list[int]:
    counts: list[int] = np.bincount(column.codes, minlength=len(column.texts)).tolist()
    return counts
