"""The Fleet API's three busy calls: heartbeats, polls and replies.

As Flower serves them, a message takes nine requests and an idle school polls without end, and each
request passes eight layers of middleware. That would be nearly all of a large round's cost. Here a
message travels whole in one request, and a poll waits until there is something to carry.
"""

import asyncio
import threading
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from typing import Any

from flwr.common.serde import message_from_proto, message_to_proto
from flwr.proto import fleet_pb2 as fleet
from flwr.proto.heartbeat_pb2 import SendNodeHeartbeatRequest
from flwr.proto.message_pb2 import Message as MessageProto
from flwr.server.superlink.linkstate import LinkState
from flwr.supercore.error import FlowerError
from flwr.supercore.protobuf.constants import PROTOBUF_MEDIA_TYPE
from flwr.superlink.routers.fleet.node_auth import authenticate_node
from flwr.superlink.servicer.fleet.fleet_handlers import send_node_heartbeat
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from ebbtrace.flower import Error, Message

HOLD_SECONDS = 20
"""How long a poll waits. A school gives a call up after 30 s."""
CALLS: dict[str, Any] = {
    "/v1/fleet/send-node-heartbeat": SendNodeHeartbeatRequest,
    "/v1/fleet/pull-messages": fleet.PullMessagesRequest,
    "/v1/fleet/push-messages": fleet.PushMessagesRequest,
}


class Post:
    """Holds at most one request for each node. As an ASGI app, it leaves other calls to `stock`."""

    def __init__(self, stock: ASGIApp, state: LinkState) -> None:
        self._stock, self._state = stock, state
        self._changed = threading.Condition()
        self._asked: dict[int, Message] = {}
        self._undelivered: dict[int, Message] = {}
        self._replies: dict[int, MessageProto] = {}
        self._polls: dict[int, Callable[[], object]] = {}

    def send(self, request: Message) -> None:
        node = request.metadata.dst_node_id
        with self._changed:
            self._replies.pop(node, None)
            self._asked[node] = self._undelivered[node] = request
            if wake := self._polls.get(node):
                wake()

    def give_up(self, node: int) -> None:
        """Stop waiting for a reply from `node`."""
        with self._changed:
            self._asked.pop(node, None)
            self._undelivered.pop(node, None)
            self._changed.notify_all()

    def hang_up(self, node: int) -> None:
        """End a node's connection, so that an old poll cannot take what its new self should get."""
        with self._changed:
            self.give_up(node)
            if wake := self._polls.pop(node, None):
                wake()

    def close(self) -> None:
        """Answer every poll that is waiting, so that the port can close at once."""
        with self._changed:
            for node in list(self._polls):
                self.hang_up(node)

    def wait(self, seconds: float) -> Collection[int]:
        """Wait for all the replies, and give the nodes that have yet to reply."""
        with self._changed:
            self._changed.wait_for(lambda: not self._asked, seconds)
            return list(self._asked)

    def reply_to(self, request: Message) -> Message | None:
        with self._changed:
            sent = self._replies.pop(request.metadata.dst_node_id, None)
        if sent is None:
            return None
        # Only the content is taken: who replied, and to what, is known from the request.
        try:
            reply = message_from_proto(sent)
            if reply.has_error():
                return Message(reply.error, reply_to=request)
            return Message(reply.content, reply_to=request)
        except Exception:  # Whatever one school sends, the others' run goes on.
            return Message(Error(0), reply_to=request)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] not in CALLS:
            await self._stock(scope, receive, send)
            return
        request = Request({**scope, "app": self._stock}, receive)
        try:
            call = CALLS[scope["path"]].FromString(await request.body())
            request.state.protobuf_request = call
            authenticate_node(request)
            response = Response(await self._answer(call), media_type=PROTOBUF_MEDIA_TYPE)
        except HTTPException as refusal:
            response = Response(status_code=refusal.status_code)
        except (DecodeError, FlowerError, ClientDisconnect):
            response = Response(status_code=400)
        await response(scope, receive, send)

    async def _answer(self, call: object) -> bytes:
        if isinstance(call, SendNodeHeartbeatRequest):
            return bytes(send_node_heartbeat(call, self._state).SerializeToString())
        if isinstance(call, fleet.PullMessagesRequest):
            request = await self._poll(call.node.node_id)
            messages = [message_to_proto(request)] if request else []
            return bytes(fleet.PullMessagesResponse(messages_list=messages).SerializeToString())
        assert isinstance(call, fleet.PushMessagesRequest)
        for reply in call.messages_list[:1]:
            self._take(call.node.node_id, reply)
        return bytes(fleet.PushMessagesResponse().SerializeToString())

    async def _poll(self, node: int) -> Message | None:
        woken = asyncio.Event()
        wake = partial(asyncio.get_running_loop().call_soon_threadsafe, woken.set)
        with self._changed:
            if node in self._undelivered:
                return self._undelivered.pop(node)
            self._polls[node] = wake
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(woken.wait(), HOLD_SECONDS)
        finally:
            with self._changed:
                is_current = self._polls.get(node) is wake
                if is_current:
                    del self._polls[node]
        with self._changed:
            return self._undelivered.pop(node, None) if is_current else None

    def _take(self, node: int, reply: MessageProto) -> None:
        with self._changed:
            asked = self._asked.get(node)
            if asked and reply.metadata.reply_to_message_id == asked.metadata.message_id:
                self._replies[node] = reply
                self.give_up(node)
