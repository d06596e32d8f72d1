"""One real round: a coordinator and a gateway as their commands run, and many devices over TLS.

The devices are threads of this process. Each sends a sound report of random signs.
"""

import base64
import json
import re
import socket
import ssl
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from http import HTTPStatus
from http.client import HTTPSConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import psutil

from ebbtrace.engine.threads import keeping_cores
from ebbtrace.errors import RunError
from ebbtrace.federation.accounting import Budget
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.reports.calls import Call
from ebbtrace.reports.report import make_report
from ebbtrace.reports.signs import bits_for
from ebbtrace_client.gateway.folder import GatewayFolder
from ebbtrace_client.gateway.tickets import issue_tickets, revoke_tickets
from ebbtrace_client.school.policy import Policy
from ebbtrace_server.admin.folder import FederationFolder

_SENDERS = 3
_TICKETS_FOR_A_REPORT = 4
"""A round wants only some of the tickets."""


class _Server:
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self._process = process

    def says(self, pattern: str) -> re.Match[str]:
        line = ""
        for line in self._process.stdout or ():
            if found := re.search(pattern, line):
                return found
        raise RunError(f"A server stopped, with: {line.strip()}")

    def cpu_seconds(self) -> float:
        own = psutil.Process(self._process.pid)
        return sum(sum(each.cpu_times()[:2]) for each in (own, *own.children()))

    def memory_mib(self) -> float:
        own = psutil.Process(self._process.pid)
        return sum(each.memory_info().rss for each in (own, *own.children())) / 2**20


@contextmanager
def _running(*words: object) -> Iterator[_Server]:
    command = [sys.executable, "-m", "ebbtrace", *map(str, words)]
    pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, text=True, **pipes) as process:
        try:
            yield _Server(process)
        finally:
            process.kill()


def bench_gateway(reports: int, concepts: int) -> dict[str, Any]:
    """Take so many reports through a run's first round. CPU times are for the whole round."""
    ports, curriculum = _free_ports(), Curriculum(concepts=tuple(map(str, range(concepts))))
    with TemporaryDirectory() as home:
        federation, folder = FederationFolder(Path(home, "fed")), GatewayFolder(Path(home, "app"))
        invitation = federation.create(
            curriculum, f"127.0.0.1:{ports[0]}", ["app"], Budget(), gateways=["app"]
        )
        url = f"https://127.0.0.1:{ports[1]}"
        federation.enrol([folder.set_up(invitation, "app", Policy(), url)])
        assert invitation.device_keys
        trusted = ssl.create_default_context(cadata=folder.listening().authority)
        ask = partial(_ask, ports[1], trusted)
        send = partial(_send, ask, bytes.fromhex(invitation.device_keys.sealing))
        with (
            _running("gateway", "run", folder.path) as gateway,
            _running("server", "run", federation.path, "--least-devices", 1) as coordinator,
            ThreadPoolExecutor(_SENDERS) as pool,
            keeping_cores(),
        ):
            coordinator.says("Round 1: ")
            servers = {"gateway": gateway, "coordinator": coordinator}
            spent = {name: server.cpu_seconds() for name, server in servers.items()}
            began, sizes = time.monotonic(), list[int]()
            # Those who never come keep the round open, until their tickets are revoked.
            names = [str(number) for number in range(_TICKETS_FOR_A_REPORT * reports + 100)]
            tickets, done = list(issue_tickets(folder.path, names).values()), 0
            while lacking := reports - len(sizes):
                sizes += filter(None, pool.map(send, tickets[done : (done := done + lacking)]))
            sent = time.monotonic()
            revoke_tickets(folder.path, names)
            sound = int(coordinator.says(r"Sound reports from app: (\d+)")[1])
            coordinator.says("Round 1 of")
            return {
                "reports": len(sizes),
                "sound": sound,
                "bytes_each": sizes[0],
                "seconds_to_send": sent - began,
                "seconds_to_close": time.monotonic() - sent,
                "cpu_ms_a_report": {
                    name: 1000 * (server.cpu_seconds() - spent[name]) / reports
                    for name, server in servers.items()
                },
                "memory_mib": {name: server.memory_mib() for name, server in servers.items()},
            }


def _free_ports() -> list[int]:
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        return [probe.getsockname()[1] for probe in (a, b)]


def _ask(
    port: int, trusted: ssl.SSLContext, ticket: str, name: str, body: bytes | None = None
) -> bytes:
    with closing(HTTPSConnection("127.0.0.1", port, context=trusted)) as connection:
        headers = {"Authorization": f"Bearer {ticket}"}
        connection.request("POST" if body else "GET", f"/v1/{name}", body, headers)
        reply = connection.getresponse()
        if reply.status >= HTTPStatus.BAD_REQUEST:
            raise RunError(f"The gateway refused a device: {reply.read().decode()}")
        return reply.read()


def _send(ask: "partial[bytes]", sealing_key: bytes, ticket: str) -> int:
    """Give the size of the report that was sent, or 0 if the round does not want this device."""
    if not (offer := ask(ticket, "round")):
        return 0
    call = base64.b64decode(json.loads(offer)["call"])
    signs = np.random.default_rng().integers(2, size=bits_for(Call.from_bytes(call).size))
    ask(ticket, "reports", report := make_report(call, signs, sealing_key))
    return len(report)
