"""A finished run is kept until it is delivered and replaced, whatever goes wrong around it."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from district import until
from ebbtrace.choices import DEFAULT_ROUNDS
from ebbtrace.storage.locks import exclusive
from stored_samples import EXPECTED, revive, unpack

FINISHED = EXPECTED["finished"]["status"]


def test_a_new_run_that_does_nothing_leaves_the_finished_one(district):
    revive("finished", district)
    assert district.coordinator("--new", "--wait", 0).wait(120) == 1
    status = district.status()
    assert (status["state"], status["run"]) == ("finished", FINISHED["run"])
    assert "the quorum is 3" in status["next_run"]


def test_a_crash_during_delivery_loses_nothing_and_deliveries_are_remembered(district):
    district.create("ABC", "--rounds", 1)
    first, second, late = map(district.school, "ABC")
    assert district.coordinator("--new", kill_at="delivery").wait(120) == -signal.SIGKILL
    finished = district.status()["run"]
    late.send_signal(signal.SIGSTOP)

    # As systemd restarts it.
    coordinator = district.coordinator("--new", "--grace", 10)
    assert [process.wait(120) for process in (coordinator, first, second)] == [0] * 3
    assert (district.status()["run"], district.status()["delivered_to"]) == (finished, ["A", "B"])
    assert "no receipt for the model from C." in district.said("coordinator")

    coordinator = district.coordinator()
    until(lambda: "to send the model to C." in district.said("coordinator"))
    late.send_signal(signal.SIGCONT)
    assert [process.wait(100) for process in (coordinator, late)] == [0, 0]
    assert district.said("coordinator").count("no receipt") == 1
    assert Path("C/shared.ebb").read_bytes() == Path("fed/shared.ebb").read_bytes()


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:500],
        lambda text: json.dumps(json.loads(text) | {"releases": "many"}),
        lambda text: json.dumps(json.loads(text) | {"vectors": ["AAAAAA==", "", "", ""]}),
        lambda text: json.dumps(json.loads(text) | {"vectors": ["?"] * 4}),
    ],
)
def test_a_damaged_checkpoint_names_its_remedy(run, damage):
    unpack("mid-run")
    checkpoint = Path("fed/run.json")
    checkpoint.write_text(damage(checkpoint.read_text()))
    status = run("server", "status", "fed", "--json")
    assert status["state"] == "damaged"
    assert "delete it to begin a new run" in status["note"]
    assert status["note"] in run("server", "run", "fed", status=2).err
    checkpoint.unlink()
    assert run("server", "status", "fed", "--json")["state"] == "not started"


def after_mounting(mount, *arguments):
    """Run the command in a namespace of its own, where the shell line `mount` has been run."""
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"]).returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Mounts need Linux's `unshare`")
    shell = ["unshare", "-rm", "sh", "-c", f'{mount} && exec "$@"', "sh"]
    command = [*shell, sys.executable, "-m", "ebbtrace", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_status_reads_a_read_only_folder(run):
    unpack("mid-run")

    def state():
        mount = "mount --bind fed fed && mount -o remount,bind,ro fed"
        done = after_mounting(mount, "server", "status", "fed", "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)["state"]

    assert state() == "interrupted"
    with exclusive(Path("fed")):
        assert state() == "training"


@pytest.mark.parametrize(
    ("command", "path"),
    [("generate --out full/log.csv", "full/log.csv"), ("school renew full", "full/ledger.seal")],
)
def test_a_full_disk_names_the_file(run, command, path):
    unpack("finished")
    Path("full").mkdir()
    fill = "cp -r north/* full && { cat /dev/zero >full/zeros 2>/dev/null || true; }"
    done = after_mounting(f"mount -t tmpfs -o size=1m tmpfs full && {fill}", *command.split())
    assert done.returncode == 2
    assert f"No space left on device: '{path}'" in done.stderr


@pytest.mark.parametrize("command", ["server create", "simulate", "ray"])
def test_the_help_gives_the_real_default_rounds(run, command):
    shown = " ".join(run(*command.split(), "--help").out.split())
    assert f"{DEFAULT_ROUNDS} without noise" in shown
