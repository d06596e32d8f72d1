"""Flower's SuperLink, hosted in the coordinator's own process, and a Grid onto it.

The ServerApp and enrolment reach its state directly. So its Control and Runtime APIs, which
have no authentication, need listen nowhere, not even on loopback.
"""

import time
from collections import Counter
from collections.abc import Iterable
from typing import Any

from flwr.app.message import make_message, remove_content_from_message
from flwr.common.constant import NOOP_ACCOUNT_NAME, NOOP_FLWR_AID, TRANSPORT_TYPE_GRPC_RERE
from flwr.proto.message_pb2 import ObjectTree
from flwr.server.superlink.linkstate.in_memory_linkstate import InMemoryLinkState
from flwr.supercore.constant import FLWR_IN_MEMORY_DB_NAME, NOOP_FEDERATION_ID, TaskType
from flwr.supercore.inflatable.inflatable_object import (
    get_all_nested_objects,
    get_object_tree,
    iterate_object_tree,
    no_object_id_recompute,
)
from flwr.supercore.inflatable.inflatable_utils import inflate_object_from_contents
from flwr.superlink.auth_plugin import NoOpControlAuthnPlugin
from flwr.superlink.cli.flower_superlink import SuperLinkLifespan
from flwr.superlink.config_loader import SuperLinkLifespanConfig
from flwr.superlink.grid.inmemory_grid import InMemoryGrid
from flwr.superlink.main import create_app

from ebbtrace import flower
from ebbtrace.flower import Error, Message, ServerApp

FLEET_PATHS = frozenset(
    f"/v1/fleet/{call}"
    for call in (
        "activate-node",
        "deactivate-node",
        "send-node-heartbeat",
        "pull-messages",
        "push-messages",
        "pull-object",
        "push-object",
        "confirm-message-received",
    )
)
"""The calls that a school makes. Those that fetch code or register a key are not among them."""


class _State(InMemoryLinkState):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.connections: Counter[int] = Counter()

    def activate_node(self, node_id: int, heartbeat_interval: float) -> bool:
        # Flower would turn a restarted node away until its old self had timed out.
        with self.lock:
            self.deactivate_node(node_id)
            self.connections[node_id] += 1
            return super().activate_node(node_id, heartbeat_interval)

    def store_message_and_object_tree(
        self, message: Message, object_tree: ObjectTree, session_id: str
    ) -> tuple[bool, list[str]]:
        # Flower would let a node send another a request in the coordinator's name.
        if not message.metadata.reply_to_message_id:
            return False, []
        return super().store_message_and_object_tree(message, object_tree, session_id)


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
        self.app = create_app(SuperLinkLifespanConfig(**unset), SuperLinkLifespan)
        factory = self.app.state.linkstate_factory
        self._store = factory.objectstore_factory.store()
        factory.state_instance = _State(factory.federation_manager, self._store)
        super().__init__(factory, pull_interval=0.02)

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
                self.state.delete_node(NOOP_FLWR_AID, known.pop(key))
            for key in wanted - known.keys():
                self.state.create_node(NOOP_FLWR_AID, NOOP_ACCOUNT_NAME, key, 0)
            return dict(known)

    def push_messages(self, messages: Iterable[Message]) -> list[str]:
        sent = []
        for message in messages:
            with no_object_id_recompute():
                flower.identify(message, message.object_id)
                self._store.preregister(self.run.run_id, get_object_tree(message))
                for object_id, part in get_all_nested_objects(message).items():
                    self._store.put(object_id, part.deflate())
            self.state.store_message_ins(remove_content_from_message(message))
            sent.append(message.metadata.message_id)
        return sent

    def pull_messages(self, message_ids: Iterable[str]) -> list[Message]:
        with self.state.lock:
            replies = [reply for sent in message_ids if (reply := self._whole_reply(sent))]
            self._forget(reply.metadata.reply_to_message_id for reply in replies)
        return replies

    def send_and_receive(
        self, messages: Iterable[Message], *, timeout: float | None = None
    ) -> list[Message]:
        """Await replies, but not from nodes that go offline, or restart and lose the request."""
        requests, connections = list(messages), self.state.connections.copy()
        nodes = (request.metadata.dst_node_id for request in requests)
        waiting = dict(zip(self.push_messages(requests), nodes, strict=True))
        deadline = time.monotonic() + (timeout or float("inf"))
        replies: list[Message] = []
        while waiting and time.monotonic() < deadline:
            time.sleep(self.pull_interval)
            online = set(self.get_node_ids())
            for reply in self.pull_messages(waiting):
                del waiting[reply.metadata.reply_to_message_id]
                replies.append(reply)
            for sent, node in list(waiting.items()):
                if node not in online or self.state.connections[node] != connections[node]:
                    self._forget([sent])
                    del waiting[sent]
        self._forget(waiting)
        return replies

    def _whole_reply(self, sent: str) -> Message | None:
        reply_id = self.state.message_ins_id_to_message_res_id.get(sent)
        if reply_id is None:
            return None
        # The header was checked against the request; the metadata inside the object was not.
        metadata = self.state.message_res_store[reply_id].metadata
        try:
            tree = iterate_object_tree(self._store.get_object_tree(reply_id))
            parts = {node.object_id: self._store.get(node.object_id) for node in tree}
            if not all(parts.values()):
                return None
            reply = inflate_object_from_contents(reply_id, parts)
            assert isinstance(reply, Message)
            if reply.has_error():
                return make_message(metadata, error=reply.error)
            return make_message(metadata, content=reply.content)
        except Exception:  # Whatever one school sends, the others' run goes on.
            return make_message(metadata, error=Error(0))

    def _forget(self, message_ids: Iterable[str]) -> None:
        for sent in message_ids:
            self._store.delete(self.state.message_ins_id_to_message_res_id.get(sent, ""))
            self._store.delete(sent)
            self.state.delete_messages({sent})
