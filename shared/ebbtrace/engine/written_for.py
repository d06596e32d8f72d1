"""The step that the CPU's and the GPU's kernels were written for.

This repeats the definition on purpose. A list derived from it would agree with every edit.
"""

from collections.abc import Mapping, Sequence
from functools import cache

from ebbtrace.model import dynamics, step
from ebbtrace.model.architecture import Architecture

RATE_TABLES = (
    *("form_retention", "form_late_gain", "form_early_gain", "form_delay"),
    *("aptitude_gain", "aptitude_delay", "knack_gain"),
    *("passing_share", "passing_rate", "passing_log_keep"),
)
"""The tables with one number for each model, in the order in which both kernels pack them."""

_TABLES = {
    **dict.fromkeys(("start", "forgetting", "rest_log_keep"), ("model", "concept")),
    **dict.fromkeys(RATE_TABLES, ("model",)),
    **dict.fromkeys(("weights", "evidence", "keep", "add"), ("activity", "concept")),
    **dict.fromkeys(("slope", "difficulty"), ("activity",)),
    **dict.fromkeys(("item_slope", "item_difficulty"), ("item",)),
}
_STATE = {
    **dict.fromkeys(("level", "passing", "knack"), ("learner", "concept")),
    **dict.fromkeys(("aptitude", "form", "answers"), ("learner",)),
}
_SCHEMES = ("semi-implicit", "exact", "rk4")


def step_changes(built: Architecture) -> list[str]:
    """Name what the definition of the step has that the kernels have not, or the reverse."""
    scheme = [] if built.scheme in _SCHEMES else [f"the scheme {built.scheme}"]
    return [*_field_changes(step.State, dynamics.Tables), *scheme]


def changes(prefix: str, stated: Mapping[str, object], defined: Mapping[str, object]) -> list[str]:
    """Name the entries that were added, removed or altered."""
    if stated == defined:
        return []
    return [
        prefix + name for name in {**stated, **defined} if stated.get(name) != defined.get(name)
    ]


def moves(prefix: str, stated: Sequence[str], defined: Sequence[str]) -> list[str]:
    """Name the entries that were added, removed or moved, where a kernel knows them by place."""
    places = ({name: place for place, name in enumerate(names)} for names in (stated, defined))
    return changes(prefix, *places)


@cache
def _field_changes(state: type, tables: type) -> list[str]:
    of_state = changes("State.", _STATE, dynamics.axes_of(state))
    return of_state + changes("Tables.", _TABLES, dynamics.axes_of(tables))
