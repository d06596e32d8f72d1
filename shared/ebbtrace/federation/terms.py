"""The public settings of a run. No school's data has a say in any of them."""

import math
from enum import Enum, auto
from typing import Self

from pydantic import Field, model_validator

from ebbtrace.choices import DEFAULT_PRIVATE_ROUNDS, DEFAULT_ROUNDS
from ebbtrace.federation.accounting import Budget, epsilon_spent, noise_multiplier
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.model.model import Privacy
from ebbtrace.storage.documents import Record

LEAST_SCHOOLS = 3
MOST_ROUNDS = 10_000


class Task(Enum):
    """What a round is for. The last three give the model its verdict."""

    TRAIN = auto()
    REFIT_WITHOUT_GAPS = auto()
    REFIT_WITHOUT_TRANSFER = auto()
    JUDGE = auto()


def default_quorum(schools: int) -> int:
    return max(-(-4 * schools // 5), min(LEAST_SCHOOLS, schools))


class Terms(Record):
    curriculum: str
    """The curriculum's fingerprint. Each side holds the curriculum itself."""
    architecture: Architecture
    rounds: int = Field(ge=1, le=MOST_ROUNDS)
    """The number of training rounds. The rounds for the verdict come on top."""
    schools: int = Field(ge=1)
    quorum: int = Field(ge=1)
    """The fewest schools whose updates may be summed."""
    colluders: int = Field(ge=0)
    """How many schools may tell the coordinator their noise without weakening the guarantee."""
    budget: Budget | None
    """The privacy budget for the whole run. None means no clipping and no noise."""

    @classmethod
    def of(
        cls,
        curriculum: Curriculum,
        architecture: Architecture,
        schools: int,
        budget: Budget | None,
        rounds: int | None = None,
        quorum: int | None = None,
        colluders: int = 1,
    ) -> Self:
        return cls(
            curriculum=curriculum.fingerprint(),
            architecture=architecture,
            rounds=rounds or (DEFAULT_PRIVATE_ROUNDS if budget else DEFAULT_ROUNDS),
            schools=schools,
            quorum=quorum or default_quorum(schools),
            colluders=colluders,
            budget=budget,
        )

    @model_validator(mode="after")
    def _check_quorum(self) -> Self:
        if self.quorum > self.schools:
            raise ValueError(f"the quorum is more than the {self.schools} schools")
        if self.budget and self.quorum <= self.colluders:
            raise ValueError("the quorum must be more than the colluders")
        return self

    @property
    def tasks(self) -> list[Task]:
        """The task of each round, in the order in which the rounds run."""
        refits = [Task.REFIT_WITHOUT_GAPS, Task.REFIT_WITHOUT_TRANSFER]
        each = max(self.rounds // 6, 1)
        return [Task.TRAIN] * self.rounds + [t for t in refits for _ in range(each)] + [Task.JUDGE]

    @property
    def releases(self) -> int:
        """The most updates that a school sends: one a round, and a reserve for retries."""
        return len(self.tasks) + max(math.ceil(self.rounds / 10), 2)

    @property
    def noise_multiplier(self) -> float:
        """The least noise in a sum, per unit of clip, that the coordinator cannot remove."""
        return noise_multiplier(self.budget, self.releases) if self.budget else 0.0

    @property
    def noise_share(self) -> float:
        """The noise that each school adds, so that a quorum less its colluders adds enough."""
        return self.noise_multiplier / math.sqrt(max(self.quorum - self.colluders, 1))

    def privacy(self, releases: int) -> Privacy:
        """Give the privacy guarantee of a model that was made from `releases` sums."""
        if self.budget is None:
            return Privacy()
        epsilon = epsilon_spent([self.noise_multiplier] * releases, self.budget.delta)
        return Privacy(kind="private", epsilon=epsilon, delta=self.budget.delta)

    def shared_part(self, curriculum: Curriculum) -> Curriculum:
        """Leave out the items if there is noise, as it drowns an item's few answers."""
        return curriculum.model_copy(update={"items": ()}) if self.budget else curriculum
