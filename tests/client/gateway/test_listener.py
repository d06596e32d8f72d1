"""The API, from a listener in its own process, over TLS."""

import base64
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import psutil
import pytest
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

import ebbtrace
from ebbtrace.reports import calls
from ebbtrace.reports.report import report_size
from ebbtrace_client.gateway.api import LARGEST_REPORT
from gateway_door import HOST, PARAMETERS, Door, eventually, report_to


@pytest.fixture(scope="module")
def door(tmp_path_factory):
    door = Door(tmp_path_factory.mktemp("gateway"))
    with door.listener() as door.running:
        yield door


def test_a_learner_is_offered_the_signed_round_until_they_have_reported(door):
    door.store.discard()
    ticket = door.ticket()
    assert door.ask("round", ticket).status == 204
    call = door.open()
    reply = door.ask("round", ticket)
    assert (reply.status, reply.headers["Cache-Control"]) == (200, "no-store")
    assert int(reply.headers["Retry-After"]) >= 1
    offer = {k: v if k == "deadline" else base64.b64decode(v) for k, v in reply.json().items()}
    assert (offer["call"], offer["parameters"]) == (call, PARAMETERS)
    public = door.key.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
    calls.verify(public, calls.call_statement(call, offer["deadline"]), offer["signature"])

    report = report_to(call)
    assert [door.ask("reports", ticket, report).status for _ in range(2)] == [201, 200]
    assert door.ask("round", ticket).status == 204
    assert (door.held(call), door.spent(ticket)) == ([report], 0.25)
    door.store.release(calls.id_of(call))
    door.open(door.call(size=1000))
    assert (door.ask("reports", ticket, report).status, door.spent(ticket)) == (200, 0.25)


def test_a_refused_report_changes_no_sum_and_no_charge(door):
    earlier, call = door.open(), door.open(door.call(size=512))
    first, ticket, revoked = door.ticket(), door.ticket(), door.ticket("left")
    ebbtrace.revoke_tickets(door.folder, "left")
    taken = report_to(call)
    assert door.ask("reports", first, taken).status == 201
    cases = [
        (None, report_to(call), 401, "ticket"),
        ("ebb_é", report_to(call), 401, "ticket"),
        (revoked, report_to(call, LARGEST_REPORT), 401, "ticket"),
        (ticket, b"", 400, "malformed"),
        (ticket, report_to(call)[:-1], 400, "malformed"),
        (ticket, report_to(call, report_size(256)), 400, "malformed"),
        (ticket, iter([report_to(call)]), 400, "malformed"),
        (ticket, report_to(call, report_size(1024)), 413, "too_large"),
        (ticket, report_to(call, 3 * LARGEST_REPORT), 413, "too_large"),
        (ticket, report_to(earlier), 410, "late"),
        (ticket, report_to(door.call(size=512)), 410, "late"),
        (ticket, taken, 409, "replayed"),
        (first, report_to(call), 409, "replayed"),
        (first, taken[:-1] + bytes([taken[-1] ^ 1]), 409, "replayed"),
    ]
    found = [door.ask("reports", own, body).refusal for own, body, *_ in cases]
    assert found == [case[2:] for case in cases]
    door.store.close()
    assert door.ask("reports", ticket, report_to(call)).refusal == (410, "late")
    assert (door.held(call), door.spent(first), door.spent(ticket)) == ([taken], 0.25, 0)
    assert door.ask("other", ticket).refusal == (400, "malformed")


def test_a_round_past_its_deadline_or_for_another_group_takes_nothing(door):
    ticket = door.ticket()
    for terms, refusal in ({"seconds": -2}, (410, "late")), ({"groups": []}, (403, "budget")):
        call = door.open(**terms)
        assert door.ask("round", ticket).status == 204
        assert door.ask("reports", ticket, report_to(call)).refusal == refusal
        assert (door.held(call), door.spent(ticket)) == ([], 0)


@pytest.mark.parametrize(("is_good", "size", "status"), [(0, 5360, 401), (1, 10**12, 413)])
def test_a_refusal_does_not_wait_for_the_body(door, is_good, size, status):
    with closing(door.connect()) as connection:
        connection.putrequest("POST", "/v1/reports")
        connection.putheader("Authorization", f"Bearer {door.ticket() if is_good else 'no'}")
        connection.putheader("Content-Length", size)
        connection.endheaders()
        response = connection.getresponse()
        assert (response.status, b"detail" in response.read()) == (status, True)


def test_of_reports_sent_at_once_with_one_ticket_one_is_taken(door):
    call, ticket = door.open(), door.ticket()
    reports = [report_to(call) for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda body: door.ask("reports", ticket, body).status, reports))
    assert sorted(found) == [201] + 7 * [409]
    assert (door.held(call), door.spent(ticket)) == ([reports[found.index(201)]], 0.25)


def test_a_new_ticket_keeps_what_its_learner_has_spent(door):
    old, call = door.ticket("Zoë"), door.open(door.call(cost=0.6))
    assert door.ask("reports", old, report_to(call)).status == 201
    ebbtrace.revoke_tickets(door.folder, "Zoë")
    new = door.ticket(" Zoe\N{COMBINING DIAERESIS}")
    assert door.ask("round", old).refusal == (401, "ticket")
    assert door.ask("reports", new, report_to(call)).refusal == (409, "replayed")
    call = door.open(door.call(cost=0.6))
    assert door.ask("round", new).status == 204
    assert door.ask("reports", new, report_to(call)).refusal == (403, "budget")
    assert door.spent(new) == 0.6


def test_the_newest_model_is_sent_only_to_a_device_that_lacks_it(door):
    ticket = door.ticket()
    assert door.ask("model", ticket).status == 204
    door.store.publish(b"one", b"signed")
    assert door.ask("model", None).refusal == (401, "ticket")
    reply = door.ask("model", ticket)
    assert reply.json() == {"model": "b25l", "signature": "c2lnbmVk"}
    known = {"If-None-Match": reply.headers["ETag"]}
    assert door.ask("model", ticket, headers=known).status == 304
    door.store.publish(b"two", b"signed")
    assert door.ask("model", ticket, headers=known).json()["model"] == "dHdv"


def test_any_page_may_call_and_may_read_a_refusal(door):
    origin = {"Origin": "https://app.example.org"}
    asked = {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization,content-type,if-none-match",
    }
    assert door.ask("reports", None, method="OPTIONS", headers=origin | asked).status == 200
    headers = door.ask("round", None, headers=origin).headers
    assert headers["Access-Control-Allow-Origin"] == "*"
    assert headers["Access-Control-Expose-Headers"] == "ETag, Retry-After"
    assert "Access-Control-Allow-Credentials" not in headers


def test_without_its_store_it_turns_devices_away_and_says_nothing_of_its_files(door):
    call, ticket, seal = door.open(), door.ticket(), door.folder / "store.seal"
    away = seal.rename(seal.with_suffix(".away"))
    reply = door.ask("reports", ticket, report_to(call))
    away.rename(seal)
    assert (reply.refusal, reply.headers["Retry-After"]) == ((503, "unavailable"), "60")
    assert door.folder.name.encode() not in reply.body
    assert door.ask("reports", ticket, report_to(call)).status == 201


def test_a_killed_listener_is_started_again_and_has_lost_nothing(door):
    call, ticket = door.open(), door.ticket()
    report, killed = report_to(call), door.running.process
    assert door.ask("reports", ticket, report).status == 201
    killed.kill()
    killed.wait()
    eventually(lambda: is_listening(door))
    assert door.running.process is not killed
    assert door.ask("reports", ticket, report).status == 200
    assert door.ask("reports", ticket, report_to(call)).refusal == (409, "replayed")
    assert (door.held(call), door.spent(ticket)) == ([report], 0.25)


def test_the_listener_loads_no_torch(door):
    door.ask("round", door.ticket())
    loaded = " ".join(each.path for each in psutil.Process(door.running.process.pid).memory_maps())
    assert ("_multiarray_umath" in loaded, "libtorch" in loaded) == (True, False)


def test_the_listener_ends_when_its_parent_is_killed(tmp_path):
    door = Door(tmp_path)
    program = (
        "import sys; from ebbtrace_client.gateway.supervisor import Listener\n"
        "with Listener(*sys.argv[1:]): print(flush=True); sys.stdin.read()"
    )
    command = sys.executable, "-c", program, tmp_path, HOST, str(door.port), *door.files
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        assert is_listening(door)
        parent.kill()
    eventually(lambda: not is_listening(door))


def is_listening(door):
    with suppress(ConnectionError), socket.create_connection((HOST, door.port), 30):
        return True
    return False
