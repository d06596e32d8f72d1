"""Running a federation on this machine: message by message, or all clients in one solve."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache

import numpy as np

from ebbtrace.federation.messages import ROUND, read_vector, write_request
from ebbtrace.federation.rounds.mechanism import Entropy
from ebbtrace.federation.terms import Terms
from ebbtrace.flower import Grid, Message
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.model.model import Model, Privacy
from ebbtrace.progress import track
from ebbtrace_client.school.outgoing.release import School
from ebbtrace_server.training.app import server_app
from ebbtrace_server.training.coordinator import Coordinator, Sum
from ebbtrace_simulations.federation.app import client_app
from ebbtrace_simulations.federation.clients import Clients
from ebbtrace_simulations.federation.grid import FIRST_NODE, LocalGrid


def plain_sum(grid: Grid, coordinator: Coordinator, nodes: Iterable[int] | None = None) -> Sum:
    """Sum the nodes' updates without masks, for simulations. A real school refuses this request."""
    plan = coordinator.plan
    content = write_request(plan, coordinator.parameters)
    coordinator.count_release()
    # A list, since a stock SuperLink's grid goes through its messages twice.
    requests = [Message(content, node, ROUND) for node in nodes or grid.get_node_ids()]
    replies = list(grid.send_and_receive(requests))
    total = np.zeros(coordinator.update_size)
    for reply in replies:
        total += read_vector(reply.content, len(total))
    return Sum(total, len(replies), plan.share)


def federate(
    clients: Clients,
    curriculum: Curriculum,
    terms: Terms,
    seed: int = 0,
    *,
    last: Model | None = None,
    batched: bool = False,
    only_last: bool = False,
    device: str = "cpu",
    entropy: Entropy | None = None,
    tap: Callable[[bytes], None] | None = None,
) -> list[Model]:
    """Train across the clients, and return the model after each round. `tap` sees every message.

    Clipping and noise are a real school's. Masks are left out, as they do not change a sum.
    Since the coordinator needs only that sum, `batched` computes it for all who are present as
    if they were one school, with all their shares of noise. `last` is a model to start from.
    `only_last` gives the same final model sooner, without the earlier ones or any messages.
    """
    judge = clients.held_out is not None
    terms = terms if judge else terms.model_copy(update={"joint_rounds": 0})
    coordinator = Coordinator(curriculum, terms, run="0", seed=seed, last=last)
    noise_source = entropy or np.random.default_rng(seed).bytes
    nodes = FIRST_NODE + np.arange(clients.count)

    @lru_cache(maxsize=1 if batched else None)
    def school_of(members: bytes) -> School:
        present = np.frombuffer(members, dtype=bool)
        school = School(*clients.logs(present), curriculum, terms, noise_source, device)
        school.stands_for = int(present.sum())
        return school

    def collect(grid: Grid, coordinator: Coordinator) -> Sum:
        plan = coordinator.plan
        present = clients.present(seed, plan.rounds_done)
        if not (batched or only_last):
            return plain_sum(grid, coordinator, nodes[present].tolist())
        coordinator.count_release()
        request, total = coordinator.parameters, np.zeros(coordinator.update_size)
        for members in [present] if batched else (nodes == node for node in nodes[present]):
            total += school_of(members.tobytes()).update(plan.kind, request, plan.share)
        return Sum(total, int(present.sum()), plan.share)

    rounds = terms.all_rounds if judge else terms.rounds
    ticks = track(
        range(rounds), f"Training across schools{', privately' * bool(terms.budget)}", rounds
    )
    next(ticks)
    models: list[Model] = []

    def after_round() -> None:
        if not only_last or coordinator.progress.rounds_done == rounds:
            # Whoever knows the seed knows the noise, so the result is not private.
            models.append(replace(coordinator.model, privacy=Privacy()))
        next(ticks, None)

    app = client_app(lambda context: school_of((nodes == context.node_id).tobytes()))
    grid = LocalGrid(app, () if batched else range(FIRST_NODE, FIRST_NODE + clients.count), tap)
    grid.serve(server_app(coordinator, collect, after_round, judge))
    return models
