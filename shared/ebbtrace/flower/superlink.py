"""Flower's SuperLink, hosted in the coordinator's own process, and a Grid onto it.

The ServerApp and enrolment reach its state directly. So its Control and Runtime APIs, which
have no authentication, need listen nowhere, not even on loopback.
"""

import secrets
import time
from collections.abc import Callable, Iterable
from typing import Any

from flwr.common.constant import NOOP_ACCOUNT_NAME, NOOP_FLWR_AID, TRANSPORT_TYPE_GRPC_RERE
from flwr.server.superlink.linkstate.in_memory_linkstate import InMemoryLinkState
from flwr.supercore.constant import FLWR_IN_MEMORY_DB_NAME, NOOP_FEDERATION_ID, TaskType
from flwr.superlink.auth_plugin import NoOpControlAuthnPlugin
from flwr.superlink.cli.flower_superlink import SuperLinkLifespan
from flwr.superlink.config_loader import SuperLinkLifespanConfig
from flwr.superlink.grid.inmemory_grid import InMemoryGrid
from flwr.superlink.main import create_app

from ebbtrace import flower
from ebbtrace.flower import Message, ServerApp, post

FLEET_PATHS = frozenset({"/v1/fleet/activate-node", "/v1/fleet/deactivate-node", *post.CALLS})
"""The calls that a school makes. Those that fetch code or register a key are not among them."""
_SECONDS_BETWEEN_ROLL_CALLS = 0.5


class _State(InMemoryLinkState):
    on_activation: Callable[[int], None]

    def activate_node(self, node_id: int, heartbeat_interval: float) -> bool:
        # Flower would turn a restarted node away until its old self had timed out.
        with self.lock:
            self.deactivate_node(node_id)
            self.on_activation(node_id)
            return super().activate_node(node_id, heartbeat_interval)


class SuperLink(InMemoryGrid):
    """A SuperLink whose `app` is the ASGI application that authenticated schools talk to."""

    state: _State

    def __init__(self) -> None:
        flower.silence()
        unset: dict[str, Any] = dict.fromkeys(SuperLinkLifespanConfig.__annotations__)
        unset.update(
            authn_plugin=NoOpControlAuthnPlugin(),
            enable_supernode_auth=True,
            fleet_api_type=TRANSPORT_TYPE_GRPC_RERE,
            database=FLWR_IN_MEMORY_DB_NAME,
        )
        self.stock_app = create_app(SuperLinkLifespanConfig(**unset), SuperLinkLifespan)
        factory = self.stock_app.state.linkstate_factory
        store = factory.objectstore_factory.store()
        factory.state_instance = _State(factory.federation_manager, store)
        super().__init__(factory)
        self.app = post.Post(self.stock_app, self.state)
        self.state.on_activation = self.app.hang_up

        run_id = self.state.create_run(
            None, None, None, {}, NOOP_FEDERATION_ID, None, NOOP_FLWR_AID, TaskType.SERVER_APP
        )
        self.set_run(self.state.get_run_info(run_ids=[run_id])[0])
        task_id = self.run.primary_task_id or 0
        self.state.claim_task(task_id)
        # A task without a token never expires: this one lives as long as the process.
        del self.state.task_token_store[task_id]
        self.state.activate_task(task_id)
        self._context = flower.begin_run(run_id)[1]

    def serve(self, app: ServerApp) -> None:
        app(self, self._context)

    def admit(self, public_keys: Iterable[bytes]) -> dict[bytes, int]:
        """Let in the holders of these keys and nobody else. Gives each one's node id."""
        wanted, known = set(public_keys), self.state.node_public_key_to_node_id
        with self.state.lock:
            for key in known.keys() - wanted:
                self.state.delete_node(NOOP_FLWR_AID, node := known.pop(key))
                self.app.hang_up(node)
            for key in wanted - known.keys():
                self.state.create_node(NOOP_FLWR_AID, NOOP_ACCOUNT_NAME, key, 0)
            return dict(known)

    def send_and_receive(
        self, messages: Iterable[Message], *, timeout: float | None = None
    ) -> list[Message]:
        """Await replies, but not from nodes that go offline, or restart and lose the request."""
        requests, deadline = list(messages), time.monotonic() + (timeout or float("inf"))
        for request in requests:
            flower.identify(request, secrets.token_hex(16))
            self.app.send(request)
        while waiting := self.app.wait(_SECONDS_BETWEEN_ROLL_CALLS):
            online = set(self.get_node_ids()) if time.monotonic() < deadline else set()
            for node in set(waiting) - online:
                self.app.give_up(node)
        return [reply for request in requests if (reply := self.app.reply_to(request))]
