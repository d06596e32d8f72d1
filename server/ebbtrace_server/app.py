"""The Flower ServerApp."""

from collections.abc import Callable

import numpy as np

from ebbtrace.flower import Context, Grid, Message, ServerApp
from ebbtrace.messages import Update, read_vector, write_request
from ebbtrace.progress import track
from ebbtrace_server.coordinator import Coordinator


def server_app(coordinator: Coordinator, after_round: Callable[[Update], None]) -> ServerApp:
    """An app that runs the coordinator's remaining rounds."""
    app = ServerApp()

    @app.main()
    def main(grid: Grid, context: Context) -> None:
        remaining = range(coordinator.state.step, coordinator.rounds)
        for _ in track(remaining, "Training across schools", len(remaining)):
            total = _collect(grid, coordinator)
            coordinator.apply(total)
            after_round(total)

    return app


def _collect(grid: Grid, coordinator: Coordinator) -> Update:
    content = write_request(coordinator.plan, coordinator.parameters)
    requests = [Message(content, node, "train") for node in grid.get_node_ids()]
    total = Update(np.zeros(len(coordinator.parameters)), 0, 0).to_vector()
    for reply in grid.send_and_receive(requests):
        vector = read_vector(reply.content)
        if vector.shape != total.shape or not np.isfinite(vector).all():
            raise ValueError(f"node {reply.metadata.src_node_id} sent a malformed update")
        total += vector
    return Update.from_vector(total)
