"""Flower's Ray simulation engine, without the SuperLink that `flwr run` leaves running."""

import logging
from collections.abc import Mapping

from ebbtrace.flower import ClientApp, Context, Grid, Message, ServerApp

RunConfig = Mapping[str, bool | float | int | str]


def run_on_ray(server: ServerApp, client: ClientApp, nodes: int, config: RunConfig) -> None:
    """Run both apps on Ray. The caller must set the environment so Ray does not call home."""
    from flwr.simulation import run_simulation  # Most of a second, which the parent is spared.

    # Errors are still logged, as only they say why a worker failed.
    logging.getLogger("flwr").setLevel(logging.ERROR)
    outer_server, outer_client = ServerApp(), ClientApp()

    # `run_simulation` takes no run config, so each app is wrapped in one that supplies it.
    def configured(bare: Context) -> Context:
        return Context(bare.run_id, bare.node_id, bare.node_config, bare.state, dict(config))

    @outer_server.main()
    def main(grid: Grid, context: Context) -> None:
        server(grid, configured(context))

    @outer_client.train()
    def train(request: Message, context: Context) -> Message:
        return client(request, configured(context))

    run_simulation(
        outer_server,
        outer_client,
        nodes,
        backend_config={"client_resources": {"num_cpus": 1}, "init_args": {"log_to_driver": False}},
    )
