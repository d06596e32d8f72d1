"""The combinations of a sweep's settings, and the trainings that they need between them."""

import itertools
import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from ebbtrace.errors import InputError
from ebbtrace.storage.documents import explaining
from ebbtrace_simulations.federation.settings import Settings

MOST_CELLS = 10_000

_BUDGET = "epsilon", "delta"
_TURNOUT = "sample", "dropout"
_DIVISION = "schools", "partition"
_IGNORED = {
    "alone": (*_BUDGET, *_TURNOUT, "rounds", "tuned"),
    "private": (),
    "devices": (*_TURNOUT, *_DIVISION, "tuned"),
    "strategy": (*_BUDGET, *_TURNOUT, "tuned"),
    "federated": _BUDGET,
    "central": (*_BUDGET, *_TURNOUT, *_DIVISION, "rounds", "tuned"),
}
"""The settings that each way of training does not depend on. Any other counts, new ones too."""


class Job(NamedTuple):
    """One training, which all the combinations that need it share."""

    way: str
    settings: Settings
    strategy: str = ""

    @classmethod
    def of(cls, way: str, cell: Settings, is_generated: bool, strategy: str = "") -> "Job":
        # A generated district's learners depend on its number of schools.
        ignored = set(_IGNORED[way]) - ({"schools"} if is_generated else set())
        defaults = {name: getattr(Settings, name) for name in ignored}
        return cls(way, replace(cell, **defaults), strategy)


def values_of(name: str, given: Any) -> list[Any]:
    """Give a setting's values, each once. NumPy's numbers become Python's."""
    many = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    values = [getattr(value, "item", lambda own=value: own)() for value in many]
    if not values:
        raise InputError(f"{name} has no values. Give it one or more, or leave it out.")
    return list(dict.fromkeys(values))


def cells_of(given: Mapping[str, Any], seeds: int | Iterable[int]) -> list[Settings]:
    """Give every combination of the settings' values, with every seed."""
    if isinstance(seeds, str) or not isinstance(seeds, Iterable | Integral):
        raise InputError(f"seeds is a whole number of seeds, or a list of them, not {seeds!r}.")
    counted = seeds if isinstance(seeds, Iterable) else range(min(int(seeds), MOST_CELLS + 1))
    grid = {name: values_of(name, values) for name, values in given.items()}
    grid["seed"] = values_of("seeds", counted)
    if math.prod(map(len, grid.values())) > MOST_CELLS:
        raise InputError(
            f"A sweep takes at most {MOST_CELLS:,} combinations of settings and seeds. "
            "Give fewer values."
        )
    checked = TypeAdapter(Settings).validate_python
    with explaining("These settings do not work"):
        cells = [
            checked(dict(zip(grid, values, strict=True)))
            for values in itertools.product(*grid.values())
        ]
    return list(dict.fromkeys(cells))
