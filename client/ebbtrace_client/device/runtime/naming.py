"""Matching the names that an app gives to those of the model."""

import re
import unicodedata
from collections.abc import Callable, Collection

_STRAIGHT = str.maketrans("‘’“”–—", "''\"\"--")


def item_key(name: str) -> str:
    name = " ".join(unicodedata.normalize("NFC", name).split())
    return re.sub(r"^([0-9]+)\.0$", r"\1", name) if name.endswith(".0") else name


def name_key(name: str) -> str:
    """Reduce a concept's name to what its spellings share, as ebbtrace does for a log."""
    name = item_key(name)
    is_typed = " " in name or name in (name.lower(), name.upper(), name.title())
    if not ((is_typed or "@" in name) and re.search(r"[^\W\d_]{3}", name)):
        return name
    narrow = re.sub("[！-～]+", lambda wide: unicodedata.normalize("NFKC", wide[0]), name)
    return narrow.translate(_STRAIGHT).casefold().removesuffix(".")


def matcher(listed: Collection[str], key: Callable[[str], str]) -> Callable[[str], str]:
    """Give a function that spells a name as it is `listed`, if it resembles just one that is."""
    exact, alike = set(listed), dict[str, str | None]()

    def named(name: str) -> str:
        if name in exact:
            return name
        if not alike:
            found = dict[str, str | None]()
            for each in listed:
                found[key(each)] = None if key(each) in found else each
            alike.update(found)
        return alike.get(key(name)) or name

    return named
