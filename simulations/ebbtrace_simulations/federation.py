"""Running the ServerApp and the ClientApp over schools' logs on this machine."""

from collections.abc import Callable, Sequence

from ebbtrace.logs.log import Log
from ebbtrace.model import Model
from ebbtrace_client.app import client_app
from ebbtrace_client.school import School
from ebbtrace_server.app import server_app
from ebbtrace_server.coordinator import Coordinator
from ebbtrace_simulations.grid import LocalGrid

# Flower keeps 0 and 1 for itself.
_FIRST_NODE = 2


def federate(
    start: Model, logs: Sequence[Log], rounds: int, tap: Callable[[bytes], None] | None = None
) -> list[Model]:
    """The shared model after each round. `tap` sees every message."""
    coordinator = Coordinator(start, rounds)
    schools = {
        node: School(log, start.curriculum, coordinator.plan)
        for node, log in enumerate(logs, _FIRST_NODE)
    }
    models: list[Model] = []
    grid = LocalGrid(client_app(lambda context: schools[context.node_id]), schools, tap)
    grid.serve(server_app(coordinator, lambda _: models.append(coordinator.model)))
    return models
