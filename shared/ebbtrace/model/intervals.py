"""How sure a fitted model's rates are."""

from typing import Annotated

from pydantic import Field

from ebbtrace.storage.documents import Record

LEAST_LEARNERS = 100
"""Intervals come from how learners differ, which fewer do not show well enough."""
MOST_CONCEPTS = 200
"""The curvature's cost grows with the cube of the concepts."""

_Rate = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Interval = tuple[_Rate, _Rate]


class Intervals(Record):
    """80% intervals, each as (low, high)."""

    forgetting: list[Interval]
    """For each concept's `weekly_forgetting`."""
    edges: list[tuple[int, int, Interval]]
    """For each edge, after the places of its target and its source, largest first."""
    rates_differ: bool
    """Whether any concept is seen to be forgotten faster or slower than the others."""

    def fit(self, concepts: int) -> bool:
        """Say whether these can be the intervals of so many concepts."""
        is_inside = all(0 <= place < concepts for edge in self.edges for place in edge[:2])
        return is_inside and len(self.forgetting) == concepts
