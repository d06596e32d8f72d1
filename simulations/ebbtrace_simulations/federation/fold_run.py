"""Each way of training, on the training answers of one fold."""

from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ebbtrace.arrays import Floats
from ebbtrace.choices import DEFAULT_ROUNDS, LEAST_DEVICES
from ebbtrace.engine.encoding import has_rests
from ebbtrace.federation.accounting import Budget
from ebbtrace.federation.terms import PLANNED, Terms
from ebbtrace.logs.log import Log
from ebbtrace.model.architecture import Architecture, choose_architecture
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.model.model import Model
from ebbtrace.training.fitting import curriculum_for, fit_whole, usable_device
from ebbtrace_client.school.tuning import tune_log
from ebbtrace_simulations.cohorts.partitions import kept_back
from ebbtrace_simulations.federation.averaging import AnyStrategy, average
from ebbtrace_simulations.federation.clients import Clients
from ebbtrace_simulations.federation.devices import federate_devices, lone_gateway
from ebbtrace_simulations.federation.in_process import federate
from ebbtrace_simulations.federation.settings import Settings
from ebbtrace_simulations.federation.trial import Trial

_MOST_NODES = 20
"""More clients than this advance in one batched solve, and not message by message."""


class FoldRun:
    """Each model is trained when first needed. `only_last` is as for `federate`."""

    def __init__(
        self, trial: Trial, names: Curriculum, settings: Settings, device: str, only_last: bool
    ) -> None:
        self.trial, self.names, self.settings, self.seed = trial, names, settings, settings.seed
        self._device, self._only_last = device, only_last
        self.pooled = trial.log.select(~trial.is_test)
        client = np.unique(trial.school[~trial.is_test], return_inverse=True)[1]
        self.clients = Clients(
            self.pooled, client, sample=settings.sample, dropout=settings.dropout
        )
        self.batched = usable_device(device).type != "cpu" or self.clients.count > _MOST_NODES
        self.architecture = choose_architecture(
            has_rests(self.pooled), settings.preset, settings.scheme
        )
        self._start = Model.untrained(self.names, self.architecture, self.seed)
        # It is sent to other processes, so it must not hold this whole run.
        self._fit = partial(_fit, names, self.architecture, self.seed)

    def gateway(self) -> Terms:
        budget, rounds = self.settings.budget(), self.settings.rounds
        return lone_gateway(self.names, self.architecture, budget, rounds)

    @cached_property
    def by_round(self) -> list[Model]:
        """The shared model after each round without noise."""
        return self._together(self.clients, None)

    @cached_property
    def central(self) -> Model:
        return self._fit(self.pooled, self._device, "Training pooled")

    @cached_property
    def private(self) -> Model:
        as_real_schools = replace(self.clients, held_out=kept_back(self.pooled, self.seed))
        return self._together(as_real_schools, self.settings.budget())[-1]

    @property
    def as_sent(self) -> Model:
        """Seeded noise earns no label, but a school tunes by the label that it would be sent."""
        return replace(self.private, privacy=self.terms(self.settings.budget()).privacy(PLANNED))

    @cached_property
    def on_devices(self) -> tuple[Model, dict[str, Any]]:
        """The model that devices train, and the facts of their run."""
        gateway = self.gateway()
        run = federate_devices(self.pooled, self.names, gateway, self.seed, device=self._device)
        return run.model, {
            **self.spent(gateway),
            "devices": len(run.reports),
            "least_devices": LEAST_DEVICES,
            "rounds": gateway.all_rounds,
            "mean_reports": float(run.reports.mean()),
            "most_spent": float(run.spent.max()),
        }

    def by_strategy(self, name: str, strategy: AnyStrategy) -> Model:
        rounds = self.settings.rounds or DEFAULT_ROUNDS
        return average(name, strategy, self.clients, self._start, rounds, self.seed)

    def forecast_alone(self) -> Floats:
        return self.trial.forecast_own(self._fit, self._start, "Training each school alone")

    def forecast_tuned(self, shared: Model) -> Floats:
        tune = partial(tune_log, shared, seed=self.seed)
        return self.trial.forecast_own(tune, shared, "Tuning at each school")

    def terms(self, budget: Budget | None) -> Terms:
        clients, rounds = self.clients, self.settings.rounds
        return Terms.of(
            self.names, self.architecture, clients.count, budget, rounds, clients.quorum
        )

    def _together(self, clients: Clients, budget: Budget | None) -> list[Model]:
        terms = self.terms(budget)
        return federate(
            clients,
            self.names,
            terms,
            self.seed,
            batched=self.batched,
            only_last=self._only_last,
            device=self._device,
        )

    def spent(self, terms: Terms) -> dict[str, Any]:
        spent = terms.privacy(PLANNED).model_dump(include={"epsilon", "delta"})
        asked = self.settings.budget().epsilon
        return spent | {"epsilon_with_verdict": spent["epsilon"], "epsilon_budget": asked}


def _fit(
    names: Curriculum,
    architecture: Architecture,
    seed: int,
    log: Log,
    device: str = "cpu",
    description: str = "Training",
) -> Model:
    """Train as `fit` does, which knows only the log's names and a curriculum's."""
    known = {*log.items, *names.stated.items}
    own = names.with_items(tuple(item for item in names.items if item in known))
    own = own if names.stated.concepts else curriculum_for(log)
    return fit_whole(log, own, architecture, seed, description, device=device)
