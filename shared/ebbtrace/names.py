"""When two spellings are one name. Logs, curricula and models all go by this, and so do devices."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from functools import lru_cache

FLOAT_ID = r"^([0-9]+)\.0$"
"""A spreadsheet, or pandas, writes the id 7 as 7.0."""
_STRAIGHT = str.maketrans("‘’“”–—", "''\"\"--")
_NARROW = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}
_WORD = re.compile(r"[^\W\d_]{3}")


def item_key(name: str) -> str:
    """Reduce an item's name. Its case counts, as ids such as `aB` and `Ab` are different items."""
    return re.sub(FLOAT_ID, r"\1", " ".join(unicodedata.normalize("NFC", name).split()))


@lru_cache(2**16)
def name_key(name: str) -> str:
    """Reduce a name to what its spellings share. `Co`, `CO` and ids like `aBcD` keep their case."""
    name = item_key(name)
    is_typed = " " in name or name in (name.lower(), name.upper(), name.title())
    if not ((is_typed or "@" in name) and _WORD.search(name)):
        return name
    return narrow(name).translate(_STRAIGHT).casefold().removesuffix(".")


def narrow(text: str) -> str:
    """Write full-width letters and signs as others do. All of NFKC would make `x2` of `x²`."""
    return text if text.isascii() else text.translate(_NARROW)


def as_listed(
    names: Iterable[str], listed: Collection[str], key: Callable[[str], str] = name_key
) -> dict[str, str]:
    """Map each of `names` that is `listed`, or resembles just one that is, to that spelling."""
    exact = set(listed)
    found = {name: name if name in exact else None for name in names}
    if None in found.values():
        keys = [key(name) for name in listed]
        uses = Counter(keys)
        alike = {each: name for each, name in zip(keys, listed, strict=True) if uses[each] == 1}
        found = {name: same or alike.get(key(name)) for name, same in found.items()}
    return {name: spelling for name, spelling in found.items() if spelling is not None}


def commonest(uses: Counter[str]) -> dict[str, str]:
    """Map each name to the spelling of it that is used the most."""
    first: dict[str, str] = {}
    ranked = sorted(uses, key=lambda name: (-uses[name], name))
    return {name: first.setdefault(name_key(name), name) for name in ranked}


def as_counted(name: str) -> list[tuple[int, str]]:
    """Sort `week 2` before `week 10`."""
    return [(int(number or -1), text) for number, text in re.findall(r"([0-9]{0,18})(\D*)", name)]


def in_course_order(names: Collection[str], stated: Iterable[str]) -> list[str]:
    """Put `names` in the order that a table has `stated`, and then any others as counted."""
    wanted = set(names)
    every = dict.fromkeys([*stated, *sorted(names, key=as_counted)])
    return [name for name in every if name in wanted]
