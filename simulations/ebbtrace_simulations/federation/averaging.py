"""Flower's strategies, which average locally trained models, for comparison with ours."""

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from typing import Any, cast

import numpy as np
import torch

from ebbtrace.analysis.prediction import chances
from ebbtrace.choices import StrategyName, check_choice
from ebbtrace.engine.encoding import encode
from ebbtrace.errors import InputError, RunError
from ebbtrace.federation.messages import write_vector
from ebbtrace.flower import (
    ArrayRecord,
    ClientApp,
    Context,
    Message,
    MetricRecord,
    RecordDict,
    silence,
)
from ebbtrace.flower.strategies import FedAdam, FedAvg, FedOpt, FedProx, Strategy
from ebbtrace.model.model import Model
from ebbtrace.progress import logger
from ebbtrace.training.adam import Adam, AdamState
from ebbtrace.training.metrics import log_losses, without_study
from ebbtrace.training.objective import Prior, loss_gradient
from ebbtrace_simulations.federation.clients import Clients
from ebbtrace_simulations.federation.grid import FIRST_NODE, LocalGrid

AnyStrategy = StrategyName | Strategy

# These rates gave the least validation log loss on ASSIST09, in ten `curriculum` schools.
# A strategy takes the rate of the first family that it belongs to.
_LOCAL_RATES: dict[type, float] = {FedOpt: 0.1, FedProx: 0.06, Strategy: 0.03}
_PROXIMAL = 20.0
_SERVER_RATE = 0.05
_LEAST_NODES = "min_available_nodes", "min_train_nodes", "min_evaluate_nodes"


def by_name(strategies: AnyStrategy | Sequence[AnyStrategy]) -> dict[str, AnyStrategy]:
    """Name each object after its class, with a number from the second of a class on."""
    named: dict[str, AnyStrategy] = {}
    is_many = isinstance(strategies, Sequence) and not isinstance(strategies, str)
    for strategy in cast(Sequence[AnyStrategy], strategies if is_many else [strategies]):
        if isinstance(strategy, str):
            check_choice("A strategy", strategy, StrategyName)
            named[strategy] = strategy
        elif isinstance(strategy, Strategy):
            kind = type(strategy).__name__
            earlier = sum(type(other).__name__ == kind for other in named.values())
            named[f"{kind} {earlier + 1}" if earlier else kind] = strategy
        else:
            raise InputError(
                "A strategy is a name, or an object of a class from flwr.serverapp.strategy, "
                f"such as FedYogi(). This is {strategy!r}."
            )
    return named


def refuse_waiting(strategy: object, schools: int) -> None:
    """Refuse a strategy that would wait for ever for more nodes. A wrapper holds its own."""
    for option in _LEAST_NODES:
        is_idle = "evaluate" in option and not getattr(strategy, "fraction_evaluate", 0)
        if not is_idle and (least := getattr(strategy, option, 0)) > schools:
            raise InputError(
                f"{type(strategy).__name__} waits for {least} schools, and there are {schools}. "
                f"Lower its {option}, or raise schools."
            )
    if inner := getattr(strategy, "strategy", None):
        refuse_waiting(inner, schools)


def average(
    name: str, given: AnyStrategy, clients: Clients, start: Model, rounds: int, seed: int
) -> Model:
    """Train with a Flower strategy. In each round, a client takes five local steps of Adam."""
    logger.info("Training with %s", name)
    silence()
    # A strategy keeps its momentum, which must not reach the next run.
    strategy = _built_in(given) if isinstance(given, str) else deepcopy(given)
    rate = next(rate for family, rate in _LOCAL_RATES.items() if isinstance(strategy, family))
    app = _school_app(clients, start, rate, reports_loss=not isinstance(given, str))
    grid = LocalGrid(app, range(FIRST_NODE, FIRST_NODE + clients.count))
    with _seeded(seed):
        result = strategy.start(grid, _arrays(start.vector), num_rounds=rounds)
    if not result.arrays or not (vector := _vector(result.arrays)).isfinite().all():
        raise RunError(f"{name} ended with no model, or one that is not finite. Check its rates.")
    return replace(start, vector=vector)


def _built_in(name: StrategyName) -> Strategy:
    everyone: dict[str, Any] = {
        "fraction_evaluate": 0,
        "min_train_nodes": 1,
        "min_available_nodes": 1,
    }
    return {
        "fedavg": FedAvg(**everyone),
        "fedprox": FedProx(proximal_mu=_PROXIMAL, **everyone),
        "fedadam": FedAdam(eta=_SERVER_RATE, **everyone),
    }[name]


def _school_app(clients: Clients, start: Model, rate: float, reports_loss: bool) -> ClientApp:
    """Make the app of every school. It sees only training answers, in evaluation too."""
    logs = {
        FIRST_NODE + index: clients.logs(np.arange(clients.count) == index)[0]
        for index in range(clients.count)
    }
    histories = {
        node: encode(log, start.curriculum, start.architecture.clock) for node, log in logs.items()
    }
    local = Adam(rate, steps=5, betas=(0.5, 0.9))
    learners = [own.learners_by_item(len(start.curriculum.items)) for own in histories.values()]
    prior, app = Prior.default(start, np.sum(learners, axis=0)), ClientApp()

    def received(request: Message) -> torch.Tensor:
        (arrays,) = request.content.array_records.values()
        return _vector(arrays)

    def metrics(node: int, vector: torch.Tensor, loss: str) -> MetricRecord:
        found = MetricRecord({"num-examples": len(histories[node])})
        if reports_loss:
            chance = chances(replace(start, vector=vector), logs[node])
            losses = log_losses(*without_study(logs[node].correct, chance))
            found[loss] = float(losses.sum() / max(len(losses), 1))
        return found

    @app.train()
    def train(request: Message, context: Context) -> Message:
        own, sent = histories[context.node_id], received(request)
        configs = request.content.config_records.values()
        proximal = sum(cast(float, config.get("proximal-mu", 0)) for config in configs)
        state = AdamState.at(sent)
        for _ in range(local.steps):
            gradient = loss_gradient(start, state.vector, own)
            # Each client takes a share of the prior, so their objectives sum to the pooled one.
            gradient += prior.gradient(state.vector) * len(own) / len(clients.log)
            state = local.apply(state, gradient + proximal * (state.vector - sent))
        content = write_vector(state.vector.numpy())
        content["metrics"] = metrics(context.node_id, sent, "train_loss")
        return Message(content, reply_to=request)

    @app.evaluate()
    def evaluate(request: Message, context: Context) -> Message:
        found = metrics(context.node_id, received(request), "eval_loss")
        return Message(RecordDict({"metrics": found}), reply_to=request)

    return app


def _arrays(vector: torch.Tensor) -> ArrayRecord:
    return write_vector(vector.numpy()).array_records["arrays"]


def _vector(arrays: ArrayRecord) -> torch.Tensor:
    (array,) = arrays.values()
    return torch.tensor(array.numpy(), dtype=torch.float32)


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Flower draws its nodes and its noise from the global generators."""
    plain, numpy = random.getstate(), np.random.get_state()
    random.seed(seed)
    np.random.seed(seed)
    try:
        yield
    finally:
        random.setstate(plain)
        np.random.set_state(numpy)
