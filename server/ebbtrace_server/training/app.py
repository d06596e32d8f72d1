"""The Flower ServerApp."""

from collections.abc import Callable, Iterable

import numpy as np

from ebbtrace.federation.messages import ROUND, read_vector, write_request
from ebbtrace.flower import Context, Grid, Message, ServerApp
from ebbtrace_server.training.coordinator import Coordinator, Sum

Collect = Callable[[Grid, Coordinator], Sum | None]
"""Gets one round's sum, or None if the privacy budget allows no more."""


def server_app(
    coordinator: Coordinator,
    collect: Collect,
    after_round: Callable[[], object],
    judge: bool = True,
) -> ServerApp:
    """An app that runs the coordinator's remaining rounds; without `judge`, only the training."""
    app, terms = ServerApp(), coordinator.terms

    @app.main()
    def main(grid: Grid, context: Context) -> None:
        for _ in range(coordinator.plan.rounds_done, len(terms.tasks) if judge else terms.rounds):
            total = collect(grid, coordinator)
            if total is None:
                return
            coordinator.apply(total)
            after_round()

    return app


def plain_sum(grid: Grid, coordinator: Coordinator, nodes: Iterable[int] | None = None) -> Sum:
    """The sum without masks, for simulations. A real school refuses this request."""
    content = write_request(coordinator.plan, coordinator.parameters)
    coordinator.count_release()
    replies = list(
        grid.send_and_receive(Message(content, n, ROUND) for n in nodes or grid.get_node_ids())
    )
    total = np.zeros(coordinator.update_size)
    for reply in replies:
        total += read_vector(reply.content, len(total))
    return Sum(total, len(replies))
