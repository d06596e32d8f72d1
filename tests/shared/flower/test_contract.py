"""What ebbtrace assumes of Flower's internals."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from ebbtrace import flower
from ebbtrace.federation.messages import read_vector, write_vector
from ebbtrace.flower.superlink import FLEET_PATHS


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
