"""A SuperNode's side of Flower's Fleet API, without the calls that fetch code.

The stock SuperNode downloads each run's bundle, runs it, and opens a local port without
authentication. This one only moves messages, and listens nowhere.
"""

import ssl
import threading
from contextlib import suppress
from typing import Self

import httpx
from cryptography.hazmat.primitives.asymmetric.ec import EllipticCurvePrivateKey
from flwr.common.constant import HEARTBEAT_MIN_INTERVAL
from flwr.common.serde import message_from_proto, message_to_proto
from flwr.proto import fleet_pb2 as fleet
from flwr.proto.heartbeat_pb2 import SendNodeHeartbeatRequest
from flwr.proto.node_pb2 import Node
from flwr.supercore.error import ApiErrorCode, FlowerError
from flwr.supercore.interceptors.http.runtime_version import RuntimeVersionHttpInterceptor
from flwr.supercore.primitives.asymmetric import public_key_to_bytes
from flwr.supernode.fleet_http_client import FleetHttpClient
from flwr.supernode.node_auth_http_interceptor import NodeAuthHttpInterceptor

from ebbtrace import flower
from ebbtrace.errors import RunError
from ebbtrace.flower import Message

INTERRUPTIONS = (httpx.HTTPError,)
"""These errors may go away when the school connects again."""


class SuperNode:
    """A connection that signs in on entry, and raises RunError if a retry cannot help."""

    def __init__(self, address: str, authority: str, key: EllipticCurvePrivateKey) -> None:
        flower.silence()
        self._address, self._public_key = address, key.public_key()
        self._client = FleetHttpClient(
            f"https://{address}",
            verify=(trusted := ssl.create_default_context(cadata=authority)),
            interceptors=[
                RuntimeVersionHttpInterceptor(component_name="SuperNode"),
                NodeAuthHttpInterceptor(key, self._public_key),
            ],
        )
        self._client._client = httpx.Client(
            # Only the invitation's authority is trusted, and none of the system's.
            verify=trusted,
            # Flower follows redirects, with which a coordinator could aim a school at any host.
            follow_redirects=False,
            # Its connections lapse after 5 s, and a large round would pay for new handshakes.
            limits=httpx.Limits(keepalive_expiry=50),
            timeout=30,
        )
        self._closed = threading.Event()

    def __enter__(self) -> Self:
        request = fleet.ActivateNodeRequest(
            public_key=public_key_to_bytes(self._public_key),
            heartbeat_interval=HEARTBEAT_MIN_INTERVAL,
        )
        try:
            self._node = Node(node_id=self._client.ActivateNode(request).node_id)
        except httpx.HTTPError as error:
            self._client.close()
            if reason := _lasting(error):
                raise RunError(f"The coordinator at {self._address} {reason}") from error
            raise
        threading.Thread(target=self._beat, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        with suppress(httpx.HTTPError):
            self._client.DeactivateNode(fleet.DeactivateNodeRequest(node_id=self._node.node_id))
        self._client.close()

    def receive(self) -> Message | None:
        """Wait a while for a request. It comes whole: the calls that fetch parts are never made."""
        response = self._client.PullMessages(fleet.PullMessagesRequest(node=self._node))
        if not response.messages_list:
            return None
        message = message_from_proto(response.messages_list[0])
        flower.act_as(message.metadata.run_id, self._node.node_id)
        return message

    def send(self, reply: Message) -> None:
        replies = [message_to_proto(reply)]
        self._client.PushMessages(fleet.PushMessagesRequest(node=self._node, messages_list=replies))

    def _beat(self) -> None:
        beat = SendNodeHeartbeatRequest(node=self._node, heartbeat_interval=HEARTBEAT_MIN_INTERVAL)
        while not self._closed.wait(HEARTBEAT_MIN_INTERVAL / 2):
            # A broken connection is noticed, and mended, by the thread that polls.
            with suppress(httpx.HTTPError, RuntimeError):
                self._client.SendNodeHeartbeat(beat)


def _lasting(error: httpx.HTTPError) -> str | None:
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return (
            f"has a certificate that the invitation does not vouch for ({error}). "
            "Ask its operator for the current invitation, and give it to `school join --force`."
        )
    if not isinstance(error, httpx.HTTPStatusError):
        return None
    if error.response.status_code == httpx.codes.UNAUTHORIZED:
        return "rejects this school's signature. Check the clocks: they must agree within 5 s."
    refusal = FlowerError.from_json(error.response.text)
    if refusal and refusal.code == ApiErrorCode.FLEET_NODE_ACTIVATION_FAILED:
        return "has not enrolled this member, or has revoked it. Send its operator the request."
    return None
