"""The Flower ServerApp."""

from collections.abc import Callable

from ebbtrace.flower import Context, Grid, ServerApp
from ebbtrace_server.training.coordinator import Coordinator, Sum

Collect = Callable[[Grid, Coordinator], Sum | None]
"""A function that gets one round's sum, or None if the privacy budget allows no more."""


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
        for _ in range(coordinator.plan.rounds_done, terms.all_rounds if judge else terms.rounds):
            total = collect(grid, coordinator)
            if total is None:
                return
            coordinator.apply(total)
            after_round()

    return app
