"""A simulated federation as a standard Flower app: `server` and `client`.

The coordinator and each worker read the same log, and divide it among the schools in the same way.
"""

import os
import time
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from ebbtrace.choices import DateOrder, EngineName, OrderKind, Preset, ReadOptions, SchemeName
from ebbtrace.engine.choice import named_engine
from ebbtrace.engine.encoding import has_rests
from ebbtrace.errors import InputError
from ebbtrace.federation.accounting import Budget
from ebbtrace.federation.terms import LEAST_SCHOOLS, MOST_ROUNDS, Terms
from ebbtrace.flower import Context, Grid, MetricRecord, ServerApp
from ebbtrace.flower.ray import RunConfig
from ebbtrace.logs.reader import read_log
from ebbtrace.model.architecture import choose_architecture
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.model.file import save_model
from ebbtrace.model.model import Privacy
from ebbtrace.progress import track
from ebbtrace.storage.documents import explaining
from ebbtrace.storage.outputs import check_target
from ebbtrace.training.counting import common_items_of, publicity_of
from ebbtrace.training.fitting import with_curriculum
from ebbtrace_client.school.outgoing.release import School
from ebbtrace_server.training.app import server_app
from ebbtrace_server.training.coordinator import Coordinator
from ebbtrace_simulations.cohorts.partitions import assign_schools
from ebbtrace_simulations.federation.app import client_app
from ebbtrace_simulations.federation.clients import Clients
from ebbtrace_simulations.federation.in_process import plain_sum

_SECONDS_FOR_NODES = 10


class Settings(BaseModel):
    """Flower's run config. TOML has no null, so an empty string leaves a setting out."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    log: str
    """A file or a folder, or several joined as in PATH."""
    out: Path
    schools: int
    rounds: int | None = Field(None, ge=1, le=MOST_ROUNDS)
    epsilon: float | Literal["none"] = "none"
    seed: int = Field(0, ge=0)
    columns: tuple[tuple[str, str], ...] = ()
    concepts: Path | None = None
    date_order: DateOrder | None = Field(None, alias="date-order")
    out_of: float | None = Field(None, alias="out-of")
    order_kind: OrderKind | None = Field(None, alias="order-kind")
    timezone: str | None = None
    engine: EngineName | None = None
    curriculum: Path | None = None
    preset: Preset = "default"
    scheme: SchemeName | None = None
    force: bool = False

    @classmethod
    def of(cls, config: RunConfig) -> Self:
        named = [key for key in config if key.startswith("column.")]
        # An empty heading turns a column off, so here it is `true` that leaves a setting out.
        chosen = sorted(key for key in named if config[key] is not True)
        columns = [(key.removeprefix("column."), config[key]) for key in chosen]
        given = {key: value for key, value in config.items() if value != "" and key not in named}
        with explaining("These settings do not work"):
            return cls.model_validate({**given, "columns": columns})


class Federation(NamedTuple):
    clients: Clients
    curriculum: Curriculum
    terms: Terms


@cache
def prepare(settings: Settings) -> Federation:
    """Read and divide the log. The cache lets a worker that plays many schools read it once."""
    budget = None
    if settings.epsilon != "none":
        if settings.schools < LEAST_SCHOOLS:
            raise InputError(f"Noise needs {LEAST_SCHOOLS} schools. Add some, or drop epsilon.")
        with explaining("This budget does not work"):
            budget = Budget(epsilon=settings.epsilon)
    reading = settings.model_dump(include=set(ReadOptions.__annotations__))
    reading["columns"] = dict(settings.columns)
    files = [settings.log] if Path(settings.log).exists() else settings.log.split(os.pathsep)
    log, curriculum = with_curriculum(read_log(files, **reading), settings.curriculum)
    school = assign_schools(log, "random", settings.schools, settings.seed)
    architecture = choose_architecture(has_rests(log), settings.preset, settings.scheme)
    terms = Terms.of(
        curriculum, architecture, settings.schools, budget, settings.rounds, has_verdict=False
    )
    return Federation(Clients(log, school[log.learner]), curriculum, terms)


_noise = np.random.default_rng()


@cache
def _school(settings: Settings, number: int) -> School:
    clients, curriculum, terms = prepare(settings)
    logs = clients.logs(np.arange(clients.count) == number)
    return School(*logs, curriculum, terms, _noise.bytes)


def _school_of(context: Context) -> School:
    settings, number = Settings.of(context.run_config), int(context.node_config["partition-id"])
    named_engine.set(settings.engine)  # A worker serves this run alone.
    # A school moves between workers, so its noise is seeded anew from the node's own count.
    asked = context.state.metric_records.get("asked", MetricRecord({"times": 0}))["times"]
    assert isinstance(asked, int)
    context.state["asked"] = MetricRecord({"times": asked + 1})
    seed = np.random.SeedSequence(settings.seed, spawn_key=(number, asked))
    _noise.bit_generator.state = np.random.PCG64(seed).state
    return _school(settings, number)


def _nodes(grid: Grid, schools: int) -> list[int]:
    # The engine starts the ServerApp before it registers the nodes.
    deadline = time.monotonic() + _SECONDS_FOR_NODES
    while len(nodes := list(grid.get_node_ids())) < schools and time.monotonic() < deadline:
        time.sleep(0.1)
    if len(nodes) != schools:
        raise InputError(
            f"There are {len(nodes)} nodes for {schools} schools. "
            f"Add --federation-config num-supernodes={schools}, or start that many SuperNodes."
        )
    return nodes


client = client_app(_school_of)
server = ServerApp()


@server.main()
def _train(grid: Grid, context: Context) -> None:
    settings = Settings.of(context.run_config)
    check_target(settings.out, settings.force)
    clients, curriculum, terms = prepare(settings)
    nodes = _nodes(grid, terms.schools)
    coordinator = Coordinator(curriculum, terms, run="0", seed=settings.seed)
    ticks = track(range(terms.rounds), "Training across schools, on Ray", terms.rounds)
    next(ticks)
    app = server_app(
        coordinator,
        lambda grid, coordinator: plain_sum(grid, coordinator, nodes),
        lambda: next(ticks, None),
        judge=False,
    )
    app(grid, context)
    # Whoever knows the seed knows the noise, so the result is not private and hides no name.
    model = replace(
        coordinator.model,
        privacy=Privacy(),
        common_items=common_items_of(clients.log),
        publicity=publicity_of(clients.log, curriculum, settings.curriculum is not None),
    )
    save_model(model, settings.out)
