"""Limits on rate, connections and time. They are lowered here, so the listener is in a thread."""

import asyncio
import socket
import ssl
import threading
from contextlib import ExitStack, closing, suppress

import pytest

from ebbtrace_client.gateway import connections, pace
from ebbtrace_client.gateway.api import api_for
from gateway_door import HOST, Door, report_to


@pytest.fixture
def door(tmp_path):
    with socket.create_server((HOST, 0)) as listening, asyncio.Runner() as runner:
        door, loop = Door(tmp_path, listening.getsockname()[1]), runner.get_loop()
        served = connections.Connections(api_for(tmp_path), connections.Certificate(*door.files))
        task = loop.create_task(served.serve(listening))
        thread = threading.Thread(target=loop.run_until_complete, args=(asyncio.wait([task]),))
        thread.start()
        yield door
        loop.call_soon_threadsafe(task.cancel)
        thread.join()


def has_ended(connection):
    with suppress(ConnectionError, ssl.SSLError):
        return connection.recv(1) == b""
    return True


def test_one_who_asks_too_often_holds_up_nobody_else_at_their_address(door, monkeypatch):
    monkeypatch.setattr(pace, "MOST_A_MINUTE", 2)
    call, eager, other = door.open(), door.ticket("eager"), door.ticket()
    assert [door.ask("round", f"no {n}").status for n in range(3)] == [401, 401, 429]
    assert [door.ask("round", eager).status for _ in range(2)] == [200, 200]
    reply = door.ask("reports", eager := door.ticket("eager"), report_to(call))
    assert (reply.refusal, door.spent(eager)) == ((429, "too_often"), 0)
    assert 0 < int(reply.headers["Retry-After"]) <= 60
    assert door.ask("reports", other, report_to(call)).status == 201


def test_an_allowance_comes_back_and_a_new_call_ends_a_long_rest(monkeypatch):
    monkeypatch.setattr(pace.time, "monotonic", lambda: now)
    now = 0
    allowance, paced = pace.Allowance("It"), pace.Pace(lambda: 30)
    for minute in range(2):
        now = 60 * minute
        for _ in range(pace.MOST_A_MINUTE):
            allowance.spend("one")
        with pytest.raises(pace.RefusedError):
            allowance.spend("one")
    assert (paced.rest(None), paced.rest(b"a call")) == (12, 1)


@pytest.mark.parametrize(
    ("seconds", "tickets", "rest"),
    [(3, 30, 1), (86_400, 30, 60), (0, 10_000, 100), (86_400, 10_000, 3600), (0, 10**6, 3600)],
)
def test_a_class_is_kept_asking_and_a_quiet_app_rests(seconds, tickets, rest):
    assert pace.rest_after(seconds, tickets) == rest


def test_a_full_house_makes_room_for_another_address_or_once_it_is_slow(door, monkeypatch):
    monkeypatch.setattr(connections, "MOST_CONNECTIONS", 3)
    with ExitStack() as stack:

        def connect(source=HOST):
            return stack.enter_context(socket.create_connection((HOST, door.port), 10, (source, 0)))

        first, second, third, surplus = (connect() for _ in range(4))
        assert has_ended(surplus)
        connect("127.0.0.2")
        assert has_ended(first)
        monkeypatch.setattr(connections, "SAFE_SECONDS", 0)
        assert door.ask("round", door.ticket()).status == 204
        assert has_ended(second)
        with door.trust.wrap_socket(third, server_hostname=HOST) as spared:
            assert spared.version()


def test_a_report_that_never_finishes_is_cut_off_and_costs_nothing(door, monkeypatch):
    call, ticket = door.open(), door.ticket()
    report = report_to(call)
    with closing(door.connect()) as slow:
        headers = {"Authorization": f"Bearer {ticket}", "Content-Length": len(report)}
        slow.request("POST", "/v1/reports", report[:100], headers)
        with monkeypatch.context() as patch:
            patch.setattr(connections, "LONGEST_SECONDS", 0)
            assert has_ended(slow.sock)
    assert door.ask("reports", ticket, report).status == 201


def test_a_renewed_certificate_is_used_without_a_restart(door):
    ticket, old = door.ticket(), door.trust
    door.files[1].write_text("half written")
    assert door.ask("round", ticket).status == 204
    door.trust = door.new_certificate()
    assert door.ask("round", ticket).status == 204
    door.trust = old
    with pytest.raises(ssl.SSLCertVerificationError):
        door.ask("round", ticket)
