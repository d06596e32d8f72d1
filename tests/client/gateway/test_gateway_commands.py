"""`ebbtrace gateway`, as an operator uses it. A run's rounds are tested with the coordinator."""

import csv
import json
import shutil
import socket
from pathlib import Path

import pytest

from ebbtrace.errors import RunError
from ebbtrace.federation import certificates
from ebbtrace_client.gateway import service
from gateway_door import HOST, Door, free_port, report_to

JOIN = "gateway", "join", "app", "fed/invitation.json", "--name", "app"


def create(run, *members):
    Path("c.csv").write_text("concept,item\na,q1\nb,q2\n")
    address = f"{HOST}:{free_port()}"
    run("server", "create", "fed", "--curriculum", "c.csv", "--address", address, *members)


@pytest.fixture
def door(run):
    create(run, "--gateway", "app", "--school", "North", "--school", "South")
    port = free_port()
    assert run(*JOIN, "--url", f"https://{HOST}:{port}/").err == ""
    return Door(Path("app"), port)


def shipped():
    return json.loads(Path("app/gateway.json").read_text())


def test_joining_again_keeps_the_tickets_and_a_certificate_that_fits(run, door):
    ticket, first = door.ticket(), shipped()
    assert (first["url"], first["period"]) == (f"https://{HOST}:{door.port}", 1)
    assert first["authority"] == door.files[0].read_text()
    assert "--force" in run(*JOIN, status=2).err
    run(*JOIN, "--force")
    assert shipped() == first
    assert "HOST:PORT" in run(*JOIN, "--force", "--url", "http://localhost", status=2).err
    assert "Ship it" in run(*JOIN, "--force", "--url", "https://localhost").err
    assert shipped()["authority"] != first["authority"]
    assert door.spent(ticket) == 0


def test_ones_own_certificate_must_be_one_that_devices_would_accept(run, door):
    certificate, key = certificates.issue("localhost")
    Path("own.pem").write_text(certificate)
    Path("own.key").write_bytes(key)
    own = *JOIN, "--force", "--certificate", "own.pem", "--key", "own.key"
    assert "--authority" in run(*own, "--url", "https://localhost", status=2).err
    assert f"must be for {HOST}" in run(*own, "--authority", "own.pem", status=2).err
    run(*own, "--authority", "own.pem", "--url", "https://localhost")
    assert shipped()["authority"] == certificate
    Path("own.key").unlink()
    assert "own.key is missing" in run("gateway", "status", "app", status=2).err


def test_a_member_has_devices_or_a_log_and_never_both(run, door):
    url = "--url", f"https://{HOST}"
    run("school", "join", "north", JOIN[3], "--name", "North")
    for command in (
        ("school", "join", "new", JOIN[3], "--name", "app"),
        ("school", "join", "app", JOIN[3], "--name", "South", "--force"),
        ("school", "run", "app", "c.csv"),
        ("school", "renew", "app"),
        ("gateway", "join", "new", JOIN[3], "--name", "South", *url),
        ("gateway", "join", "north", JOIN[3], "--name", "app", "--force", *url),
        ("gateway", "run", "north"),
    ):
        assert "never both" in run(*command, status=2).err
    assert "not a gateway's folder" in run("gateway", "ticket", "north", "a", status=2).err


def test_a_longer_class_list_gives_tickets_only_to_the_new_learners(run, door):
    ticket, rows = ("gateway", "ticket", "app", "--list", "7a.csv"), "Name;Student ID\nSam;007\n"
    Path("7a.csv").write_text(f"{rows}Sam;=8\n")
    run(*ticket, "--out", "tickets.csv")
    first = dict(csv.reader(Path("tickets.csv").read_text("utf-8-sig").splitlines()))
    assert list(first) == ["learner", "007", "'=8"]
    assert Path("tickets.csv").stat().st_mode & 0o777 == 0o600
    assert "--replace" in run(*ticket, status=2).err
    assert "cannot share" in run(*ticket, "--column", "name", status=2).err
    assert "--list" in run("gateway", "ticket", "app", "7a.csv", status=2).err

    Path("7a.csv").write_text(f"{rows}Ana;\n")
    assert "Row 3" in run(*ticket, status=2).err
    Path("7a.csv").write_text(f"{rows};\n\nAna;9\n")
    assert list(run(*ticket, "--json")["tickets"]) == ["9"]
    assert door.spent(first["007"]) == 0
    assert run("gateway", "ticket", "app", "9", "--replace").out.startswith("learner,ticket\n9,")
    revoked = run("gateway", "revoke", "app", "typo", "--list", "tickets.csv").out
    assert revoked == "learner,result\ntypo,had no ticket\n007,revoked\n'=8,revoked\n"
    assert "None of these" in run("gateway", "revoke", "app", "007", status=2).err
    assert run("gateway", "status", "app", "--json")["tickets"] == 1
    Path("7a.csv").write_text("Username,Email\nsam,sam@example.org\n")
    assert "--column" in run(*ticket, status=2).err


def test_a_new_period_gives_a_whole_budget_and_a_new_file_to_ship(run, door):
    door.intake.accept(door.ticket(), report_to(door.open()))
    assert run("gateway", "status", "app", "--json")["round"]["reports"] == 1
    assert run("gateway", "ledger", "app", "--json")["largest_share_spent"] == 0.25
    assert "has not ended" in run("gateway", "renew", "app", status=2).err
    totals = run("gateway", "renew", "app", "--force", "--json")
    assert (totals["period"], totals["largest_share_spent"], shipped()["period"]) == (2, 0, 2)


@pytest.mark.parametrize("lost", ["store", "ledger.jsonl"])
def test_joining_again_is_no_way_round_a_loss(run, door, lost):
    run("gateway", "renew", "app")
    assert "nothing to recover" in run("gateway", "recover", "app", status=2).err
    shutil.move(f"app/{lost}", "away")
    run(*JOIN, "--force", status=2 * (lost == "store"))
    for command in ("status", "renew", "run"):
        assert "ebbtrace gateway recover app" in run("gateway", command, "app", status=2).err
    facts = run("gateway", "recover", "app", "--json")
    assert (facts["period"], facts["largest_share_spent"]) == (2, 1)


def test_it_serves_devices_through_failures_and_between_runs(run, door, monkeypatch):
    ticket, pauses = door.ticket(), []
    endings = iter([RunError("It failed."), RunError("Again."), {"run": "r1"}, SystemExit(143)])

    def take_part(*_):
        assert door.ask("model", ticket).status == 204
        if isinstance(ending := next(endings), BaseException):
            raise ending
        return ending

    monkeypatch.setattr(service.member, "take_part", take_part)
    monkeypatch.setattr(service, "sleep", pauses.append)
    assert "Run r1 has ended" in run("gateway", "run", "app", status=143).err
    assert pauses == [10, 20, 5]
    with pytest.raises(ConnectionRefusedError):
        door.ask("model", ticket)


def test_it_says_if_its_port_is_taken_or_the_coordinator_is_away(run, door):
    with socket.create_server((HOST, door.port)):
        assert "--listen" in run("gateway", "run", "app", status=2).err
        once = "--once", "--wait", 0, "--listen", f"{HOST}:{free_port()}"
        assert "out of reach" in run("gateway", "run", "app", *once, status=1).err


def test_a_curriculum_too_large_for_a_report_is_refused_at_once(run):
    Path("large.csv").write_text("concept\n" + "\n".join(map(str, range(1400))))
    where = "--curriculum", "large.csv", "--address", "localhost:1"
    said = run("server", "create", "fed", *where, "--gateway", "app", status=2).err
    assert "Use fewer concepts" in said
    assert not Path("fed").exists()
