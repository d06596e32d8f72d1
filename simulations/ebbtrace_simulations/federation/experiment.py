"""One log, divided in one way, and each way of training on it. Simulations and sweeps share it."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from pydantic import NonNegativeInt

from ebbtrace.choices import (
    DEFAULT_DELTA,
    DEFAULT_EPSILON,
    DEFAULT_ROUNDS,
    DISTRICT_LEARNERS,
    LEAST_DEVICES,
    Partition,
    Preset,
    ReadOptions,
    SchemeName,
    SplitBy,
)
from ebbtrace.engine.encoding import has_rests
from ebbtrace.errors import InputError
from ebbtrace.federation.accounting import Budget
from ebbtrace.federation.terms import LEAST_SCHOOLS, MOST_ROUNDS, PLANNED, Terms
from ebbtrace.logs.formats.table import TableSource
from ebbtrace.logs.log import Log
from ebbtrace.logs.reader import LogSource, read_log
from ebbtrace.model.architecture import choose_architecture
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.model.model import Model
from ebbtrace.storage.documents import explaining
from ebbtrace.training.fitting import fit_log, usable_device, with_curriculum
from ebbtrace_client.school.tuning import tune_log
from ebbtrace_simulations.cohorts.generator import Cohort, generate_cohort
from ebbtrace_simulations.cohorts.partitions import (
    DEFAULT_SCHOOLS,
    assign_schools,
    held_out,
    kept_back,
)
from ebbtrace_simulations.federation.averaging import AnyStrategy, average
from ebbtrace_simulations.federation.clients import Clients
from ebbtrace_simulations.federation.devices import federate_devices, lone_gateway, new_like
from ebbtrace_simulations.federation.in_process import federate
from ebbtrace_simulations.federation.trial import Trial

_MOST_NODES = 20
"""More clients than this advance in one batched solve, and not message by message."""
_DISTRICT: dict[str, Any] = {"concepts": 10, "items": 30}
"""The generated cohort takes one course, whose ten topics have 30 questions each."""

Rows = dict[str, dict[str, Any]]
"""The scores of one or more ways of training, by name."""


@dataclass(frozen=True)
class Settings:
    """These are the keywords of `simulate` that a score depends on."""

    epsilon: float = DEFAULT_EPSILON
    delta: float = DEFAULT_DELTA
    schools: int | None = None
    partition: Partition | None = None
    split: SplitBy | None = None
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


class Experiment:
    """Making one checks the settings against the log. Each model is trained when first needed."""

    def __init__(self, material: Material, settings: Settings, device: str = "cpu") -> None:
        answers, self.names, is_generated = material
        self.settings, self.seed, self._device = settings, settings.seed, device
        schools, partition = settings.schools, settings.partition
        if is_generated and partition in (None, "school"):
            schools = None
        self.partition = partition or (
            "school" if answers.schools and schools is None else "random"
        )
        self.split = settings.split or ("learner" if answers.is_test is None else "column")
        self.is_test = held_out(answers, self.seed, settings.split)
        self.school_of = assign_schools(answers, self.partition, schools, self.seed)
        school = self.school_of[answers.learner]
        self.trial = Trial(answers, self.is_test, school)
        self.pooled = answers.select(~self.is_test)
        client = np.unique(school[~self.is_test], return_inverse=True)[1]
        self.clients = Clients(
            self.pooled, client, sample=settings.sample, dropout=settings.dropout
        )
        self.batched = usable_device(device).type != "cpu" or self.clients.count > _MOST_NODES
        self.architecture = choose_architecture(
            has_rests(self.pooled), settings.preset, settings.scheme
        )
        self._start = Model.untrained(self.names, self.architecture, self.seed)

    @property
    def can_be_private(self) -> bool:
        return self.clients.quorum >= LEAST_SCHOOLS

    def gateway(self) -> Terms:
        budget, rounds = self.settings.budget(), self.settings.rounds
        return lone_gateway(self.names, self.architecture, budget, rounds)

    @cached_property
    def by_round(self) -> list[Model]:
        """The shared model after each round without noise."""
        return self._together(self.clients, None)

    @cached_property
    def central(self) -> Model:
        return fit_log(
            self.pooled,
            self.names,
            self.architecture,
            self.seed,
            device=self._device,
            verdict=True,
            description="Training pooled",
        )

    @cached_property
    def private(self) -> Model:
        as_real_schools = replace(self.clients, held_out=kept_back(self.pooled, self.seed))
        return self._together(as_real_schools, self.settings.budget())[-1]

    @property
    def as_sent(self) -> Model:
        """Seeded noise earns no label, but a school tunes by the label that it would be sent."""
        return replace(self.private, privacy=self._terms(self.settings.budget()).privacy(PLANNED))

    @cached_property
    def on_devices(self) -> tuple[Model, dict[str, Any]]:
        """The model that devices train, and the facts of their run."""
        gateway = self.gateway()
        run = federate_devices(self.pooled, self.names, gateway, self.seed, device=self._device)
        return run.model, {
            **self._spent(gateway),
            "devices": len(run.reports),
            "least_devices": LEAST_DEVICES,
            "rounds": gateway.all_rounds,
            "mean_reports": float(run.reports.mean()),
            "most_spent": float(run.spent.max()),
            "new": self.trial.score(new_like(run.model)),
        }

    def score_alone(self) -> Rows:
        def alone(own: Log) -> Model:
            return fit_log(own, self.names.with_items(own.items), self.architecture, self.seed)

        return {"alone": {**self.trial.score_own(alone, self._start, "Training each school alone")}}

    def score_private(self) -> Rows:
        spent = self._spent(self._terms(self.settings.budget()))
        rows = self._score_shared("private", self.as_sent)
        return {name: scores | spent for name, scores in rows.items()}

    def score_devices(self) -> Rows:
        model, facts = self.on_devices
        return {"devices": {**self.trial.score(model), **facts}}

    def score_strategy(self, name: str, strategy: AnyStrategy) -> Rows:
        rounds = self.settings.rounds or DEFAULT_ROUNDS
        model = average(name, strategy, self.clients, self._start, rounds, self.seed)
        return {name: {**self.trial.score(model)}}

    def score_federated(self) -> Rows:
        return self._score_shared("federated", self.by_round[-1])

    def score_central(self) -> Rows:
        return {"central": {**self.trial.score(self.central)}}

    def _terms(self, budget: Budget | None) -> Terms:
        clients, rounds = self.clients, self.settings.rounds
        return Terms.of(
            self.names, self.architecture, clients.count, budget, rounds, clients.quorum
        )

    def _together(self, clients: Clients, budget: Budget | None) -> list[Model]:
        terms = self._terms(budget)
        return federate(
            clients, self.names, terms, self.seed, batched=self.batched, device=self._device
        )

    def _score_shared(self, name: str, model: Model) -> Rows:
        rows: Rows = {name: {**self.trial.score(model)}}
        if self.settings.tuned:
            tune = partial(tune_log, model, seed=self.seed)
            rows[f"{name}_tuned"] = {**self.trial.score_own(tune, model, "Tuning at each school")}
        return rows

    def _spent(self, terms: Terms) -> dict[str, Any]:
        spent = terms.privacy(PLANNED).model_dump(include={"epsilon", "delta"})
        asked = self.settings.budget().epsilon
        return spent | {"epsilon_with_verdict": spent["epsilon"], "epsilon_budget": asked}
