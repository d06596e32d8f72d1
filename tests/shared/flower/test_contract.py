"""What ebbtrace assumes of Flower's internals."""

import os
import subprocess
import sys
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import httpx
import numpy as np
import pytest
from starlette.responses import RedirectResponse

from district import free_port
from ebbtrace import flower
from ebbtrace.errors import RunError
from ebbtrace.federation import certificates
from ebbtrace.federation.invitation import public_pem
from ebbtrace.federation.messages import read_vector, write_vector
from ebbtrace.flower.superlink import FLEET_PATHS, SuperLink
from ebbtrace.flower.supernode import SuperNode
from ebbtrace_server.network.front_door import listening
from secure_bench import new_key


def test_a_message_survives_serialisation_and_can_be_answered():
    run, _ = flower.begin_run(7)
    sent = flower.Message(write_vector(np.arange(3.0)), 5, "train")
    received = flower.deserialise(flower.serialise(sent, "id"))
    assert read_vector(received.content, 3).tolist() == [0, 1, 2]
    reply = flower.Message(flower.RecordDict(), reply_to=received).metadata
    assert (reply.run_id, reply.src_node_id, reply.reply_to_message_id) == (run.run_id, 5, "id")


@pytest.mark.parametrize("imports", ["ebbtrace.flower", "flwr, ebbtrace.flower"])
def test_telemetry_is_off_whatever_the_order_of_imports(imports):
    program = f"import {imports}; print(ebbtrace.flower.telemetry.FLWR_TELEMETRY_ENABLED)"
    environment = {key: value for key, value in os.environ.items() if key not in flower.SWITCHES}
    assert subprocess.check_output([sys.executable, "-c", program], env=environment) == b"0\n"


def test_flower_still_reads_each_switch():
    source = "".join(
        path.read_text() for path in Path(flower.telemetry.__file__).parents[1].rglob("*.py")
    )
    assert all(f'"{switch}"' in source for switch in flower.SWITCHES)


def test_every_path_that_the_front_door_opens_is_a_fleet_route():
    from flwr.superlink.routers.fleet.router import router

    closed = {route.path for route in router.routes} - FLEET_PATHS
    names = ("get-fab", "get-run", "register-node", "unregister-node")
    names += ("pull-object", "push-object", "confirm-message-received")
    assert closed == {f"/v1/fleet/{name}" for name in names}
    assert len(FLEET_PATHS) + len(closed) == len(router.routes)


@pytest.fixture
def serving(tmp_path):
    """Serve an app on loopback, and give a function from a key to a node that trusts it."""
    authority, key = certificates.issue("127.0.0.1")
    (pem := tmp_path / "both.pem").write_bytes(authority.encode() + key)

    @contextmanager
    def serve(app):
        with listening(app, "127.0.0.1", port := free_port(), pem, pem):
            yield lambda key: SuperNode(f"127.0.0.1:{port}", authority, key)

    return serve


def admit(link, key):
    (node,) = link.admit([public_pem(key.public_key()).encode()]).values()
    return node


def test_flowers_handlers_use_our_state_so_that_a_restarted_node_is_let_in(serving):
    """`state_instance`, the override of `activate_node`, and a `lock` that can be held twice."""
    link, key = SuperLink(), new_key()
    node = admit(link, key)
    with serving(link.app) as connect, connect(key):
        link.app.send(flower.Message(flower.RecordDict(), node, "train"))
        with connect(key):
            assert set(link.get_node_ids()) == {node}
            assert not link.app.wait(0)


def test_a_key_that_is_removed_is_refused_and_can_be_admitted_again(serving):
    """`node_public_key_to_node_id`, from which Flower itself never removes a key."""
    link, key = SuperLink(), new_key()
    admit(link, key)
    assert link.admit([]) == {}
    with serving(link.app) as connect:
        with pytest.raises(RunError, match="has not enrolled"), connect(key):
            pass
        node = admit(link, key)
        with connect(key):
            assert set(link.get_node_ids()) == {node}


def test_the_run_never_expires(monkeypatch):
    """`task_token_store`. With a token there, a run without heartbeats is marked as failed."""
    from flwr.supercore.corestate import in_memory_corestate as core

    link, later = SuperLink(), core.now() + timedelta(days=30)
    monkeypatch.setattr(core, "now", lambda: later)
    assert [task.status.status for task in link.state.get_tasks()] == ["running"]


def test_a_reply_is_matched_by_the_id_that_we_give_its_request(serving):
    """A message's `_message_id`, and the `protobuf_request` that Flower authenticates."""
    link, key = SuperLink(), new_key()
    request = flower.Message(flower.RecordDict(), admit(link, key), "train")
    flower.identify(request, "ours")
    with serving(link.app) as connect, connect(key) as node:
        link.app.send(request)
        received = node.receive()
        assert received.metadata.message_id == "ours"
        node.send(flower.Message(write_vector(np.ones(1)), reply_to=received))
        assert read_vector(link.app.reply_to(request).content, 1).tolist() == [1]
        node._node.node_id += 1
        with pytest.raises(httpx.HTTPStatusError, match="401"):
            node.send(flower.Message(flower.RecordDict(), reply_to=received))


def test_every_call_goes_through_our_client_which_follows_no_redirect(serving):
    """The Fleet client's `_client`."""
    paths = []

    async def redirect(scope, receive, send):
        paths.append(scope["path"])
        await RedirectResponse("/v1/fleet/pull-messages")(scope, receive, send)

    with serving(redirect) as connect, pytest.raises(httpx.HTTPError), connect(new_key()):
        pass
    assert paths == ["/v1/fleet/activate-node"]
