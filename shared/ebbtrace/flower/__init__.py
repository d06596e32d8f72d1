"""The one door to Flower: it is told not to call home, and its internals are imported only here.

tests/shared/flower/test_contract.py tries the switches, the routes, and each piece of
Flower's private state that this package edits.
"""

# ruff: noqa: E402

import logging
import os

SWITCHES = {
    "FLWR_TELEMETRY_ENABLED": "0",
    "FLWR_DISABLE_UPDATE_CHECK": "1",
    "FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION": "1",
}
os.environ.update(SWITCHES)

from flwr.app import (
    Array,
    ArrayRecord,
    ConfigRecord,
    Context,
    Error,
    Message,
    MetricRecord,
    RecordDict,
)
from flwr.clientapp import ClientApp
from flwr.clientapp.typing import Mod
from flwr.common.constant import SUPERLINK_NODE_ID
from flwr.common.serde import message_from_proto, message_to_proto
from flwr.proto.message_pb2 import Message as MessageProto
from flwr.serverapp import Grid, ServerApp
from flwr.supercore import telemetry
from flwr.supercore.run import Run
from flwr.supercore.task_identity import TaskIdentity

__all__ = [
    "Array",
    "ArrayRecord",
    "ClientApp",
    "ConfigRecord",
    "Context",
    "Error",
    "Grid",
    "Message",
    "MetricRecord",
    "Mod",
    "RecordDict",
    "Run",
    "ServerApp",
]

# Flower reads its switch once, and the caller may have imported it before us.
telemetry.FLWR_TELEMETRY_ENABLED = "0"


def silence() -> None:
    """Turn off Flower's log of calls and refusals, whose terms mean nothing to a school."""
    logging.getLogger("flwr").setLevel(logging.CRITICAL)


def act_as(run_id: int, node_id: int) -> None:
    """Set this process's identity, which Flower requires before it makes any message."""
    TaskIdentity.run_id = TaskIdentity.task_id = run_id
    TaskIdentity.node_id = node_id


def identify(message: Message, message_id: str) -> None:
    vars(message.metadata)["_message_id"] = message_id


def begin_run(run_id: int) -> tuple[Run, Context]:
    """Act as the ServerApp's process of a run."""
    act_as(run_id, SUPERLINK_NODE_ID)
    return Run.create_empty(run_id), new_context(run_id, SUPERLINK_NODE_ID)


def new_context(run_id: int, node_id: int) -> Context:
    return Context(run_id, node_id, node_config={}, state=RecordDict(), run_config={})


def serialise(message: Message, message_id: str) -> bytes:
    proto = message_to_proto(message)
    proto.metadata.message_id = message_id
    return bytes(proto.SerializeToString())


def deserialise(content: bytes) -> Message:
    return message_from_proto(MessageProto.FromString(content))
