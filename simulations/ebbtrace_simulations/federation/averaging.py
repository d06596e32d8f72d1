"""Flower's own strategies, which average locally trained models, for comparison with ours."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
import torch

from ebbtrace.choices import StrategyName
from ebbtrace.engine.encoding import encode
from ebbtrace.federation.messages import read_vector, write_vector
from ebbtrace.flower import ClientApp, Context, Message, MetricRecord, silence
from ebbtrace.flower.strategies import FedAdam, FedAvg, FedProx
from ebbtrace.model.model import Model
from ebbtrace.progress import logger
from ebbtrace.training.adam import Adam, AdamState
from ebbtrace.training.objective import Prior, loss_gradient
from ebbtrace_simulations.federation.clients import Clients
from ebbtrace_simulations.federation.grid import FIRST_NODE, LocalGrid

# These rates gave the least validation log loss on ASSIST09, in ten `curriculum` schools.
_LOCAL_RATES: dict[StrategyName, float] = {"fedavg": 0.03, "fedprox": 0.06, "fedadam": 0.1}
_PROXIMAL = 20.0
_SERVER_RATE = 0.05


def average(name: StrategyName, clients: Clients, start: Model, rounds: int) -> Model:
    """Train with a Flower strategy. In each round, every client takes five local steps of Adam."""
    logger.info("Training with Flower's %s", name)
    logs = (clients.logs(np.arange(clients.count) == index)[0] for index in range(clients.count))
    histories = {
        node: encode(log, start.curriculum, start.architecture.clock)
        for node, log in enumerate(logs, FIRST_NODE)
    }
    local = Adam(_LOCAL_RATES[name], steps=5, betas=(0.5, 0.9))
    learners = [own.learners_by_item(len(start.curriculum.items)) for own in histories.values()]
    prior, app = Prior.default(start, np.sum(learners, axis=0)), ClientApp()

    @app.train()
    def train(request: Message, context: Context) -> Message:
        own, size = histories[context.node_id], start.layout.size
        sent = torch.tensor(read_vector(request.content, size), dtype=torch.float32)
        proximal = cast(float, request.content.config_records["config"].get("proximal-mu", 0))
        state = AdamState.at(sent)
        for _ in range(local.steps):
            gradient = loss_gradient(start, state.vector, own)
            # Each client takes a share of the prior, so their objectives sum to the pooled one.
            gradient += prior.gradient(state.vector) * len(own) / len(clients.log)
            state = local.apply(state, gradient + proximal * (state.vector - sent))
        content = write_vector(state.vector.numpy())
        content["metrics"] = MetricRecord({"num-examples": len(own)})
        return Message(content, reply_to=request)

    silence()
    everyone: dict[str, Any] = {
        "fraction_evaluate": 0,
        "min_train_nodes": 1,
        "min_available_nodes": 1,
    }
    strategy = {
        "fedavg": FedAvg(**everyone),
        "fedprox": FedProx(proximal_mu=_PROXIMAL, **everyone),
        "fedadam": FedAdam(eta=_SERVER_RATE, **everyone),
    }
    initial = write_vector(start.vector.numpy()).array_records["arrays"]
    result = strategy[name].start(LocalGrid(app, histories), initial, num_rounds=rounds)
    return replace(start, vector=torch.tensor(result.arrays["vector"].numpy(), dtype=torch.float32))
