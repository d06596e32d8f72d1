"""Running the ServerApp and the ClientApp over schools' logs on this machine."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ebbtrace.curriculum import Curriculum
from ebbtrace.federation.terms import Terms
from ebbtrace.logs.log import Log
from ebbtrace.model import Model, Privacy
from ebbtrace.progress import track
from ebbtrace_client.app import client_app
from ebbtrace_client.school import School
from ebbtrace_server.app import plain_sum, server_app
from ebbtrace_server.coordinator import Coordinator
from ebbtrace_simulations.grid import LocalGrid

# Flower keeps 0 and 1 for itself.
_FIRST_NODE = 2


def federate(
    logs: Sequence[Log],
    curriculum: Curriculum,
    terms: Terms,
    seed: int = 0,
    tap: Callable[[bytes], None] | None = None,
) -> list[Model]:
    """The shared model after each round. `tap` sees every message.

    Clipping and noise are a real school's. Masks are left out, as they do not change a sum.
    """
    coordinator = Coordinator(curriculum, terms, run="0", seed=seed)
    entropy = np.random.default_rng(seed).bytes
    schools = {
        node: School(log, curriculum, terms, entropy) for node, log in enumerate(logs, _FIRST_NODE)
    }
    models: list[Model] = []
    label = "Training across schools" + (", privately" if terms.budget else "")
    ticks = track(range(terms.rounds), label, terms.rounds)
    next(ticks)

    def after_round() -> None:
        # Whoever knows the seed knows the noise, so the result is not private.
        models.append(replace(coordinator.model, privacy=Privacy()))
        next(ticks, None)

    grid = LocalGrid(client_app(lambda context: schools[context.node_id]), schools, tap)
    grid.serve(server_app(coordinator, plain_sum, after_round))
    return models
