"""Which of a model's concepts may be passed on. One that few met may be named after a child."""

from collections.abc import Iterable

from pydantic import field_serializer

from ebbtrace.storage.documents import Record


class Publicity(Record):
    """A concept that is neither common nor rare was not counted, as in a federation or format 2."""

    listed: frozenset[str] = frozenset()
    """A curriculum lists these, so their names are public however few met them."""
    common: frozenset[str] = frozenset()
    """At least COMMON learners met these, so their names give nobody away."""
    rare: frozenset[str] = frozenset()
    """Fewer last moved the values of these. After tuning, a common concept can be rare too."""

    @field_serializer("listed", "common", "rare")
    def _in_order(self, names: frozenset[str]) -> list[str]:
        return sorted(names)

    @property
    def secret(self) -> frozenset[str]:
        """The concepts whose very names could give a learner away."""
        return self.rare - self.listed - self.common

    def listing(self, concepts: Iterable[str]) -> "Publicity":
        return self.model_copy(update={"listed": self.listed.union(concepts)})

    def with_only(self, concepts: Iterable[str]) -> "Publicity":
        kept = frozenset(concepts)
        return Publicity(
            listed=self.listed & kept, common=self.common & kept, rare=self.rare & kept
        )

    def unvouched(self, concepts: Iterable[str]) -> list[str]:
        """Give those of `concepts` of which nothing is recorded."""
        recorded = self.listed | self.common | self.rare
        return [name for name in concepts if name not in recorded]
