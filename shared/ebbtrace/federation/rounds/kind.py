"""What a kind of round declares."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from ebbtrace.arrays import Floats, Integers
from ebbtrace.engine.histories import Histories
from ebbtrace.federation.groups import KEPT_BACK_SHARE as KEPT_BACK_SHARE
from ebbtrace.federation.groups import Group as Group
from ebbtrace.federation.rounds.mechanism import Entropy, Part, Values
from ebbtrace.federation.rounds.progress import Progress, Setting
from ebbtrace.federation.terms import Terms
from ebbtrace.model.model import Model

LARGEST_PARAMETER = 50.0
"""No fit comes near this limit. Much larger values overflow the tables that all learners share."""
_Made = TypeVar("_Made")


class Learners:
    """One group of a school's learners."""

    def __init__(self, histories: Histories, entropy: Entropy) -> None:
        self.histories, self._entropy = histories, entropy
        self._made: dict[str, object] = {}

    def once(self, name: str, make: Callable[[], _Made]) -> _Made:
        """Make something of their histories that later rounds need again."""
        if name not in self._made:
            self._made[name] = make()
        return self._made[name]  # type: ignore[return-value]

    def take(self, learners: Integers) -> "Learners":
        return Learners(self.histories.take(learners), self._entropy)

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(int.from_bytes(self._entropy(16)))


class Received(NamedTuple):
    """A round's sum, as the coordinator has it."""

    sums: dict[str, Floats]
    noise: float
    """The standard deviation of the noise in each entry."""
    turnout: float
    """The share of the federation that it came from."""
    share: float
    """The share of the budget that it spent."""
    to_come: "Sequence[Kind]"
    """This round, and those after it."""
    presence: float = 1
    """How many came, beside the number that usually does, up to 1."""


@dataclass(frozen=True)
class Kind(ABC):
    name: str
    """Requests call the round by this."""
    weight: float
    """Its part of the budget, beside the other rounds' weights."""
    groups: tuple[Group, ...] = (Group.TRAINED,)
    """Whose answers it uses."""
    stage: str = ""
    """When the next round is of another stage, `end_stage` is called."""
    reserved: float = 0.0
    """A fixed share of the budget, in place of a weight, for a round at the end of the run."""

    @property
    def task(self) -> str:
        """What a device is asked to compute. Its runtime has the same names."""
        return self.name

    @abstractmethod
    def parts(self, setting: Setting) -> dict[str, Part]:
        """Name the parts of an update, in order, with their sizes and clips."""

    @abstractmethod
    def values(self, setting: Setting, models: list[Model], learners: Learners) -> Iterator[Values]:
        """Give each learner's values for the parts, from their own answers and `models` alone."""

    @abstractmethod
    def apply(self, setting: Setting, progress: Progress, received: Received) -> Progress:
        """Take in the sum. Whatever is put in the progress is checkpointed."""

    def account(self, terms: Terms) -> Group | None:
        """Give the one group that is charged for this round, or None if both are."""
        return self.groups[0] if terms.joint_rounds and len(self.groups) == 1 else None

    @property
    def models_sent(self) -> int:
        return 1

    def vectors(self, progress: Progress) -> Sequence[Tensor]:
        """Give the stepped part of each model that the request carries."""
        return [progress.adam.vector]

    def claim(self, progress: Progress, left: float) -> float | None:
        """Give a share of the budget to set aside, to be divided among all who claim it.

        Without a claim, a round gets its weight's part of what is `left` after those.
        """
        return None

    def end_stage(self, progress: Progress) -> Progress:
        return progress

    def finished(self, model: Model, progress: Progress) -> Model:
        """Add to the shared model what this kind has found so far."""
        return model

    def request(self, setting: Setting, progress: Progress) -> Floats:
        """Lay the models out, and after them the difficulties of the items that are apart."""
        difficulties = setting.items(progress).difficulty
        return np.asarray(torch.cat([*self.vectors(progress), difficulties]).numpy())

    def models(self, setting: Setting, request: Floats) -> list[Model]:
        given = torch.tensor(request, device=setting.stepped.vector.device)
        sizes = [setting.stepped.layout.size] * self.models_sent
        *vectors, difficulties = given.split([*sizes, len(setting.items_apart)])
        return [setting.model(vector, difficulties) for vector in vectors]

    def sizes(self, setting: Setting) -> tuple[int, int]:
        """Give the lengths of a request and of its update."""
        asked = self.models_sent * setting.stepped.layout.size + len(setting.items_apart)
        return asked, sum(part.size for part in self.parts(setting).values())
