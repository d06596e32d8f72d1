"""A gateway's folder whose calls a test opens and signs, and a device's requests to it."""

import hashlib
import http.client
import json
import secrets
import socket
import ssl
import time
from contextlib import closing
from typing import NamedTuple

from cryptography.hazmat.primitives.asymmetric import ec

import ebbtrace
from ebbtrace.federation import certificates
from ebbtrace.federation.groups import Group
from ebbtrace.reports import calls
from ebbtrace.reports.report import report_size
from ebbtrace.reports.signs import bits_for
from ebbtrace_client.gateway import periods
from ebbtrace_client.gateway.intake import Intake
from ebbtrace_client.gateway.store import Store
from ebbtrace_client.gateway.supervisor import Listener

HOST, PARAMETERS, VERIFY_KEY = "127.0.0.1", b"\0\0\x80?", bytes(16)


def free_port():
    with socket.create_server((HOST, 0)) as probe:
        return probe.getsockname()[1]


def eventually(condition):
    limit = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < limit
        time.sleep(0.05)


def report_to(call, size=None):
    """The door cannot check a proof, so any bytes do after the call's id."""
    size = size or report_size(bits_for(calls.Call.from_bytes(call).size))
    return calls.id_of(call) + secrets.token_bytes(size - 32)


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self):
        return json.loads(self.body)

    @property
    def refusal(self):
        assert self.json().keys() == {"error", "detail"}
        return self.status, self.json()["error"]


class Door:
    def __init__(self, folder, port=None):
        self.folder, self.port = folder, port or free_port()
        self.files = folder / "tls-certificate.pem", folder / "tls-key.pem"
        self.store, self.intake = Store(folder), Intake(folder)
        self.key = ec.generate_private_key(ec.SECP256R1())
        if not self.files[0].exists():
            periods.begin(folder)
            self.new_certificate()
        self.trust = ssl.create_default_context(cafile=self.files[0])

    def new_certificate(self):
        certificate, key = certificates.issue(HOST, certificates.GATEWAY)
        self.files[0].write_text(certificate)
        self.files[1].write_bytes(key)
        return ssl.create_default_context(cadata=certificate)

    def listener(self):
        return Listener(self.folder, HOST, self.port, *self.files)

    def ticket(self, name=None):
        (ticket,) = ebbtrace.issue_tickets(self.folder, name or secrets.token_hex()).values()
        return ticket

    def call(self, cost=0.25, size=10, run="run"):
        digest, rotation = hashlib.sha256(PARAMETERS).hexdigest(), secrets.token_hex(32)
        return calls.Call("f", "app", run, 1, 0, "train", cost, size, rotation, digest).to_bytes()

    def open(self, call=None, seconds=3600, groups=Group, key=VERIFY_KEY):
        call, deadline = call or self.call(), int(time.time()) + seconds
        signature = calls.signed(self.key, calls.call_statement(call, deadline))
        self.turnout = self.store.open(call, deadline, signature, PARAMETERS, key, groups, 1.0)
        return call

    def spent(self, ticket):
        return self.intake.admit(ticket)[0].spent

    def held(self, call):
        return self.store.reports(calls.id_of(call), 0, 1000)

    def connect(self):
        return http.client.HTTPSConnection(HOST, self.port, timeout=30, context=self.trust)

    def ask(self, name, ticket, body=None, method=None, headers=()):
        headers = dict(headers) | ({"Authorization": f"Bearer {ticket}"} if ticket else {})
        with closing(self.connect()) as connection:
            method = method or ("GET" if body is None else "POST")
            connection.request(method, f"/v1/{name}", body, headers)
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())
