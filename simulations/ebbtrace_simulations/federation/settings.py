"""What a simulation is asked for, and the log that it is run on."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic import NonNegativeInt

from ebbtrace.choices import (
    DEFAULT_DELTA,
    DEFAULT_EPSILON,
    DISTRICT_LEARNERS,
    Partition,
    Preset,
    ReadOptions,
    SchemeName,
    SplitBy,
)
from ebbtrace.errors import InputError
from ebbtrace.federation.accounting import Budget
from ebbtrace.federation.terms import MOST_ROUNDS
from ebbtrace.logs.formats.table import TableSource
from ebbtrace.logs.log import Log
from ebbtrace.logs.reader import LogSource, read_log
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.storage.documents import explaining
from ebbtrace.training.fitting import with_curriculum
from ebbtrace_simulations.cohorts.generator import Cohort, generate_cohort
from ebbtrace_simulations.cohorts.partitions import DEFAULT_SCHOOLS

_DISTRICT: dict[str, Any] = {"concepts": 10, "items": 30}
"""The generated cohort takes one course, whose ten topics have 30 questions each."""


@dataclass(frozen=True)
class Settings:
    """These are the keywords of `simulate` that a score depends on."""

    epsilon: float = DEFAULT_EPSILON
    delta: float = DEFAULT_DELTA
    schools: int | None = None
    partition: Partition | None = None
    split: SplitBy | None = None
    folds: int | None = None
    rounds: int | None = None
    sample: float = 1.0
    dropout: float = 0.0
    learners: int = DISTRICT_LEARNERS
    preset: Preset = "default"
    scheme: SchemeName | None = None
    seed: NonNegativeInt = 0
    tuned: bool = True
    """Whether each school also tunes the shared models. Only a sweep leaves that out."""

    def __post_init__(self) -> None:
        if self.schools is not None and self.schools < 1:
            raise InputError(f"--schools must be at least 1, not {self.schools}.")
        if self.rounds is not None and not 1 <= self.rounds <= MOST_ROUNDS:
            raise InputError(f"--rounds must be from 1 to {MOST_ROUNDS}, not {self.rounds}.")
        self.budget()

    def budget(self) -> Budget:
        with explaining("This budget does not work"):
            return Budget(epsilon=self.epsilon, delta=self.delta)


class Material(NamedTuple):
    """What an experiment is run on."""

    answers: Log
    names: Curriculum
    is_generated: bool


def gather(
    log: LogSource | None, settings: Settings, curriculum: TableSource | None, reading: ReadOptions
) -> tuple[Material, Cohort | None]:
    """Read the log, or generate a district if there is none."""
    cohort = None
    if log is None:
        schools = settings.schools or DEFAULT_SCHOOLS
        cohort = generate_cohort(
            settings.learners, schools=schools, seed=settings.seed, **_DISTRICT
        )
        log = cohort.log
    return Material(*with_curriculum(read_log(log, **reading), curriculum), bool(cohort)), cohort
