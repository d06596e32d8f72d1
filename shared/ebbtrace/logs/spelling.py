"""One name that was typed in several ways: `Fractions`, `fractions`, `FRACTIONS.`"""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection

import numpy as np
import pandas as pd

from ebbtrace.logs.formats.column import Column
from ebbtrace.logs.formats.header import NO_VOTE

_STRAIGHT = str.maketrans("‘’“”–—", "''\"\"--")
_WORD = re.compile(r"[^\W\d_]{3}")


def respelt(column: Column) -> Column:
    """Return the column with each name in its commonest spelling."""
    names = column.texts.tolist()
    usual = _usual(Counter(dict(zip(names, _counts(column), strict=True))))
    return column.rewritten(pd.Series([usual[name] for name in names], dtype="str"))


def refuse_two_spellings(learner: Column) -> None:
    """Stop at two ids that may be one learner. A private run protects each id, so cannot guess."""
    names = respelt(learner).by_row()
    if len(differs := np.flatnonzero(names != learner.by_row())):
        learner.fail(
            int(differs[0]),
            f"is also written {names[differs[0]]!r}. {NO_VOTE} If they are one learner, write "
            f'them alike. If they are two, pass --column "learner={learner.heading}".',
        )


def respelt_lists(column: Column, curriculum: Collection[str]) -> list[frozenset[str]]:
    """Split each text into names, spelt as in `curriculum` or else as they most often are."""
    lists, uses = column.name_lists(), Counter[str]()
    for names, count in zip(lists, _counts(column), strict=True):
        uses.update(dict.fromkeys(names, count))
    listed = _as_listed(uses, curriculum)
    usual = _usual(Counter({name: uses[name] for name in uses if name not in listed})) | listed
    return [frozenset(usual[name] for name in names) for names in lists]


def _as_listed(names: Collection[str], curriculum: Collection[str]) -> dict[str, str]:
    """Map names to the curriculum's spelling, if they are in it or resemble just one that is."""
    likeness = Counter(map(_folded, curriculum))
    alike = {_folded(name): name for name in curriculum if likeness[_folded(name)] == 1}
    found = {name: alike[_folded(name)] for name in names if _folded(name) in alike}
    return found | {name: name for name in curriculum}


def _counts(column: Column) -> list[int]:
    counts: list[int] = np.bincount(column.codes, minlength=len(column.texts)).tolist()
    return counts


def _usual(uses: Counter[str]) -> dict[str, str]:
    first: dict[str, str] = {}
    ranked = sorted(uses, key=lambda name: (-uses[name], name))
    return {name: first.setdefault(_folded(name), name) for name in ranked}


def _folded(name: str) -> str:
    """Reduce a name to what its spellings share. `Co`, `CO` and ids like `aBcD` stay unchanged."""
    is_typed = " " in name or name in (name.lower(), name.upper(), name.title())
    if not (is_typed and _WORD.search(name)):
        return name
    # Only full-width letters are normalised: the rest of NFKC would confuse `x²` with `x2`.
    narrow = re.sub("[！-～]+", lambda wide: unicodedata.normalize("NFKC", wide[0]), name)
    return narrow.translate(_STRAIGHT).casefold().removesuffix(".")
