"""Real processes on loopback."""

import os
import pty
import signal
from pathlib import Path

import pandas as pd
import psutil
import pytest
import torch

import ebbtrace
from district import until
from ebbtrace.federation.stages import Stage
from ebbtrace_client.school.folder import SchoolFolder
from ebbtrace_client.school.outgoing.ledger import Charge
from ebbtrace_client.school.outgoing.lot import Lot
from ebbtrace_simulations.federation.clients import Clients
from ebbtrace_simulations.federation.in_process import federate


def in_process(names):
    tables = [pd.read_csv(f"{name}.csv") for name in names]
    log, held_out = ebbtrace.read_log(pd.concat(tables)), False
    for index, name in enumerate(names):
        folder = SchoolFolder(Path(name))
        held_out |= folder.lot().draw(log).kept_back & (log.school == index)
    invitation = folder.invitation()
    return federate(Clients(log, log.school, held_out), invitation.curriculum, invitation.terms)[-1]


def test_a_run_killed_at_every_stage_ends_as_the_in_process_one_does(district, run):
    district.create("ABC", "--no-noise", "--rounds", 10, consent=["--allow-no-noise"])
    coordinator_kills = [f"{n}:{stage}" for n, stage in enumerate(Stage, 1)]
    school_kills = [f"{n}:{stage}" for n, stage in enumerate(Stage, len(Stage) + 1)]
    others = [district.school(name) for name in "AB"]
    victim = district.school("C", kill_at=school_kills[0])

    for rounds_kept, kill_at in enumerate(coordinator_kills):
        assert district.coordinator(kill_at=kill_at).wait(120) == -signal.SIGKILL
        status = district.status()
        assert (status["state"], status["rounds_done"]) == ("interrupted", rounds_kept)
    # --new must not throw an unfinished run away.
    run_id, coordinator = status["run"], district.coordinator("--new")
    for kill_at in [*school_kills[1:], "-"]:
        assert victim.wait(120) == -signal.SIGKILL
        # Its folder is pinned by now.
        victim = district.school("C", kill_at=kill_at, agreed=False)

    assert [process.wait(120) for process in (coordinator, victim, *others)] == [0] * 4
    assert district.status()["run"] == run_id
    shared = ebbtrace.load_model("fed/shared.ebb")
    torch.testing.assert_close(shared.vector, in_process("ABC").vector, rtol=0, atol=3e-4)
    assert shared.verdict is not None
    assert shared.privacy.kind == "un-noised"
    received = Path("records/stages").read_text().count(Stage.UPDATE)
    assert received > 9
    for name in "ABC":
        assert Path(name, "shared.ebb").read_bytes() == Path("fed/shared.ebb").read_bytes()
        assert run("school", "ledger", name, "--json")["updates_this_period"] >= received


def test_a_private_run_leaks_no_marker_and_outlives_a_revoked_school(district, run):
    district.create("ABCDE", "--rounds", 4)
    # A random lot keeps too few of 30 learners back to judge by, about once in a hundred runs.
    Lot(secret="a" * 64).write(Path("A/lot.json"))
    for name in district.names:
        log = pd.read_csv(f"{name}.csv", dtype=str)
        log["learner"] += " MARKER"
        log.loc[::7, "concept"] = "MARKER concept"
        log.loc[::11, "item"] = "MARKER item"
        log.to_csv(f"{name}.csv", index=False)
        with Path(f"{name}.csv").open("a") as file:
            file.write("MARKER short row\n")
    pinned = district.status()["roster_fingerprint"]
    # One of each kind is watched from its first import.
    coordinator = district.coordinator(forked=False)
    schools = [district.school(name, forked=name != "A") for name in district.names]

    until(lambda: "Round 1 of" in district.said("coordinator"))
    # The rounds wait for this school, or they would be over before the revocation took effect.
    (held := psutil.Process(schools[0].pid)).suspend()
    for process in district.processes:
        watched = psutil.Process(process.pid)
        listening = [c.laddr.port for c in watched.net_connections() if c.status == "LISTEN"]
        assert listening == ([district.port] if process is coordinator else [])
        assert not watched.children()
    run("server", "revoke", "fed", "E")
    schools[-1].wait(180)
    held.resume()
    assert [process.wait(180) for process in (coordinator, *schools)] == [0, 0, 0, 0, 0, 1]
    assert "revoked" in district.said("E")

    privacy = run("inspect", "A/shared.ebb", "--json")["privacy"]
    assert (privacy["kind"], privacy["delta"]) == ("private", 1e-6)
    assert run("school", "ledger", "A", "--json")["epsilon_this_period"] == pytest.approx(
        privacy["epsilon"]
    )
    assert privacy["epsilon"] <= 4
    assert run("inspect", "A/tuned.ebb", "--json")["privacy"]["kind"] == "un-noised"
    assert "MARKER concept" in district.said("A")
    for told in ("Round 7 of 7.", "verdict", "before exporting", pinned):
        assert told in district.said("A")
    ledger = Path("A/ledger.jsonl")
    ledger.write_bytes(ledger.read_bytes()[:700])
    assert "has been cut" in run("school", "run", "A", "A.csv", status=2).err
    assert Path("A/tuned.ebb").stat().st_mode & 0o777 == 0o600

    assert b"masked" in Path("records/traffic").read_bytes()
    coordinators = [
        *Path("fed").rglob("*.*"),
        Path("records/traffic"),
        Path("records/coordinator.txt"),
    ]
    assert not [path for path in coordinators if b"MARKER" in path.read_bytes()]
    address = ("127.0.0.1", district.port)
    assert f"connect {address}" in Path("records/sockets").read_text()
    assert set(Path("records/sockets").read_text().splitlines()) <= {
        # urllib3 binds this when it is imported, to see whether there is IPv6. It never listens.
        "server socket.bind ('::1', 0)",
        "school socket.bind ('::1', 0)",
        f"server socket.bind {address}",
        f"school socket.getaddrinfo {address}",
        f"school socket.connect {address}",
    }


def test_a_second_term_follows_the_first_and_each_roster_needs_consent(district, run):
    district.create("ABC", "--rounds", 2)
    first, (operator, terminal) = district.status()["roster_fingerprint"], pty.openpty()
    processes = [district.coordinator(), district.school("B")]
    processes.append(district.school("C", agreed=False, terminal=terminal))
    os.close(terminal)
    assert district.school("A", "--wait", 90, agreed=False).wait(120) == 2
    assert district.said("A").endswith(
        f"\nebbtrace school run A A.csv --wait 90 --roster {first}\n"
    )
    processes.append(district.school("A", "--wait", 90))
    with os.fdopen(operator, "r+b", buffering=0) as keyboard:
        shown = b""
        while not shown.endswith(b"[y/N] "):
            shown += keyboard.read(1)
        assert f"It lists A, B, C, and its fingerprint is {first}." in shown.decode()
        until(lambda: "Not online: C." in district.said("coordinator").rpartition("agreed")[2])
        for name in "ABC":
            assert run("school", "ledger", name, "--json")["updates_this_period"] == 0
        keyboard.write(b"y\n")
        assert [process.wait(120) for process in processes] == [0] * 4
    assert "starts from nothing" in district.said("coordinator")

    with Path("curriculum.csv").open("a") as curriculum:
        curriculum.write("a new concept,a new item\n")
    where = ("--curriculum", "curriculum.csv", "--address", f"127.0.0.1:{district.port}")
    members = ("--school", "A", "--school", "B", "--school", "C")
    run("server", "create", "fed", *where, *members, "--rounds", 2, "--force")
    Path("C/key.pem").unlink()
    for name in "ABC":
        run("school", "join", name, "fed/invitation.json", "--name", name, "--force")
        run("school", "renew", name)
    run("server", "revoke", "fed", "C")
    run("server", "enrol", "fed", "C/C-request.json")
    second = district.status()["roster_fingerprint"]
    others = [district.coordinator("--new"), *map(district.school, "BC")]
    assert district.school("A", agreed=False).wait(120) == 1
    assert "new key for C" in district.said("A")
    assert district.said("A").endswith(f"\nebbtrace school run A A.csv --roster {second}\n")
    assert run("school", "ledger", "A", "--json")["updates_this_period"] == 0
    assert [process.wait(120) for process in (district.school("A"), *others)] == [0] * 4
    assert "from the last shared model, which knows 4 of its 5" in district.said("coordinator")
    shared = ebbtrace.load_model("A/shared.ebb")
    assert "a new item" in shared.curriculum.items
    both = run("school", "ledger", "A", "--json")["epsilon_all_periods"]
    assert shared.privacy.epsilon_all_terms > both - 0.05 > shared.privacy.epsilon


def test_a_run_without_a_quorum_fails_on_both_sides(district):
    district.create("ABC")
    school = district.school("A")
    until(lambda: "Cannot reach" in district.said("A"))
    assert district.coordinator("--wait", 6).wait(120) == 1
    assert school.wait(60) == 1
    assert "quorum is 3" in district.said("coordinator")
    assert district.status()["state"] == "failed"


def test_schools_without_budget_are_told_to_renew(district):
    district.create("ABC")
    for name in district.names:
        SchoolFolder(Path(name)).ledger().record("masked update", charge=Charge(1.0))
    processes = [district.coordinator(), *map(district.school, district.names)]
    assert [process.wait(120) for process in processes] == [1] * 4
    assert "Too little privacy budget" in district.said("coordinator")
    assert district.said("A").endswith("run `ebbtrace school renew A`.\n")


def test_both_sides_stop_cleanly_on_a_signal(district, run):
    district.create("ABC")
    coordinator, school = district.coordinator(forked=False), district.school("A", forked=False)
    until(lambda: "1 online" in district.said("coordinator"))
    assert district.status()["members"]["A"] == "online"
    assert "Another ebbtrace" in run("school", "run", "A", "A.csv", status=2).err
    for process in (school, coordinator):
        process.terminate()
        assert process.wait(20) == 128 + signal.SIGTERM
    assert "Traceback" not in district.said("coordinator") + district.said("A")
