"""Users' names as labels: never taken for a formula, of a bounded length, and told apart."""

import textwrap
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font

from ebbtrace.names import in_course_order
from ebbtrace.progress import logger

_USUAL = "DejaVu Sans"
"""It comes with matplotlib."""
_LONGEST, _TITLE = 36, 26


class Lettering:
    """The labels of some names, and the keywords of `Text` with which to draw them."""

    def __init__(self, names: Sequence[str], stated: Iterable[str] = ()) -> None:
        rank = {name: turn for turn, name in enumerate(in_course_order(names, stated))}
        self._ranks = [rank[name] for name in names]
        self._names = [_on_one_line(name) for name in names]
        families, self._missing = _fonts_for(set("".join(self._names)))
        self.style: dict[str, Any] = {"family": families, "parse_math": False, "usetex": False}
        if lacking := [name for name in self._names if self._missing.intersection(name)]:
            logger.warning(
                "No font that matplotlib knows has the letters of %r, so they are drawn as □. "
                "Install one that has, such as a Noto font, and delete matplotlib's font cache.",
                lacking[0],
            )

    def in_order(self, places: Iterable[int]) -> list[int]:
        return sorted(places, key=self._ranks.__getitem__)

    def label(self, place: int, longest: int = _LONGEST) -> str:
        """A name that cannot be shown whole gets its number, as it may now look like another."""
        name = self._names[place]
        shown = "".join("□" if letter in self._missing else letter for letter in name)
        if shown == name and _width(name) <= longest:
            return name
        number = f" #{place + 1}" if len(self._names) > 1 else ""
        kept = (longest - len(number) - 1) * len(shown) // _width(shown)
        if kept < len(shown) - 1:
            shown = f"{shown[: kept - kept // 3]}…{shown[len(shown) - kept // 3 :]}"
        return shown + number

    def title(self, place: int) -> str:
        """Give a label on two lines or so, which fit above a narrow panel."""
        label = self.label(place, 2 * _TITLE - 6)
        return textwrap.fill(label, _TITLE * len(label) // max(_width(label), 1) or 1)


def _on_one_line(name: str) -> str:
    return "".join(" " if unicodedata.category(c) in ("Cc", "Zl", "Zp") else c for c in name)


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)


def _fonts_for(letters: set[str]) -> tuple[list[str], set[str]]:
    """Choose installed fonts that have these letters between them. Give those left over too."""
    families = []
    regular = (font for font in fontManager.ttflist if (font.weight, font.style) == (400, "normal"))
    # The font of last resort has a box for every letter.
    installed = {font.name for font in regular if "Last Resort" not in font.name}
    for family in [_USUAL, *sorted(installed, key=lambda name: ("Sans" not in name, name))]:
        font = get_font(findfont(FontProperties(family=[family])))
        found = {letter for letter in letters if font.get_char_index(ord(letter))}
        if found or family == _USUAL:
            families.append(family)
        if not (letters := letters - found):
            break
    return list(dict.fromkeys(families)), letters
