"""The public settings of a run. No school's data has a say in any of them."""

import math
from typing import Self

from pydantic import Field, model_validator

from ebbtrace.choices import DEFAULT_PRIVATE_ROUNDS, DEFAULT_ROUNDS
from ebbtrace.federation.accounting import Budget, epsilon_spent, noise_multiplier
from ebbtrace.federation.devices import DeviceTerms
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.model.model import Privacy
from ebbtrace.storage.documents import Record

LEAST_SCHOOLS = 3
MOST_ROUNDS = 10_000
_JOINT = 0.4
PLANNED = 0.97
"""A run without retries spends this share of its budget. The rest can retry its last round."""


def default_quorum(schools: int) -> int:
    return max(-(-4 * schools // 5), min(LEAST_SCHOOLS, schools))


class Terms(Record):
    curriculum: str
    """The curriculum's fingerprint. Each side holds the curriculum itself."""
    architecture: Architecture
    rounds: int = Field(ge=1, le=MOST_ROUNDS)
    """The number of training rounds. The rounds for the verdict come on top."""
    joint_rounds: int = Field(default=0, ge=0, exclude_if=lambda count: not count)
    """How many of those come after the verdict, with the learners who were kept back for it.

    Each group then has a budget of its own. With none, every round is charged to both.
    """
    schools: int = Field(ge=1)
    quorum: int = Field(ge=1)
    """The fewest schools whose updates may be summed."""
    colluders: int = Field(ge=0)
    """How many schools may tell the coordinator their noise without weakening the guarantee."""
    budget: Budget | None
    """The privacy budget for the whole run. None means no clipping and no noise."""
    devices: DeviceTerms | None = Field(default=None, exclude_if=lambda terms: terms is None)
    """These apply if any member is a gateway."""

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
        has_verdict: bool = True,
        devices: DeviceTerms | None = None,
    ) -> Self:
        rounds = rounds or (DEFAULT_PRIVATE_ROUNDS if budget else DEFAULT_ROUNDS)
        return cls(
            curriculum=curriculum.fingerprint(),
            architecture=architecture,
            rounds=rounds,
            joint_rounds=int(rounds * _JOINT) if budget and has_verdict else 0,
            schools=schools,
            quorum=quorum or default_quorum(schools),
            colluders=colluders,
            budget=budget,
            devices=devices,
        )

    @model_validator(mode="after")
    def _check_quorum(self) -> Self:
        if self.joint_rounds >= self.rounds:
            raise ValueError("no round of training comes before the verdict")
        if self.quorum > self.schools:
            raise ValueError(f"the quorum is more than the {self.schools} schools")
        if self.budget and self.quorum <= self.colluders:
            raise ValueError("the quorum must be more than the colluders")
        if self.devices and not self.budget:
            raise ValueError("devices take part only in a run with noise")
        return self

    @property
    def refit_rounds(self) -> int:
        return max(self.rounds // 6, 1)

    @property
    def all_rounds(self) -> int:
        """The training rounds, those of the two refits, and the one that judges them."""
        return self.rounds + 2 * self.refit_rounds + 1

    @property
    def members_word(self) -> str:
        return "members" if self.devices else "schools"

    @property
    def renewing(self) -> str:
        """Say what the members do for a new budget."""
        gateways = self.devices.gateways if self.devices else 0
        roles = [
            role
            for role, count in (("school", self.schools - gateways), ("gateway", gateways))
            if count
        ]
        return " and ".join(f"each {role} runs `ebbtrace {role} renew`" for role in roles)

    @property
    def coordinator_adds_noise(self) -> bool:
        """A lone gateway knows its own noise, and could take it out of the next model."""
        return self.devices is not None and self.schools == 1

    def noise_multiplier(self, share: float) -> float:
        """Give the noise per unit of clip at which a sum spends `share` of the budget."""
        return noise_multiplier(self.budget) / math.sqrt(share) if self.budget else 0.0

    def noise_of_each(self, share: float) -> float:
        """Give the noise that each school adds, so that a quorum less its colluders adds enough."""
        return self.noise_multiplier(share) / math.sqrt(max(self.quorum - self.colluders, 1))

    def privacy(self, spent: float, previous_noise_multiplier: float | None = None) -> Privacy:
        """Give the guarantee of a model whose sums spent this share of the budget between them.

        `previous_noise_multiplier` stands for the runs behind its starting model.
        """
        if self.budget is None:
            return Privacy()
        # A device may be ahead of the run's count, but its own count stops it at a whole budget.
        spent = max(spent, 1) if self.devices and spent else spent
        own, delta = [self.noise_multiplier(spent)] if spent else [], self.budget.delta
        previous = previous_noise_multiplier
        return Privacy(
            kind="private",
            epsilon=epsilon_spent(own, delta),
            delta=delta,
            epsilon_all_terms=previous and epsilon_spent([*own, previous], delta),
        )
