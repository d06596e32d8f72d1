"""A gateway that says whatever a test tells it to, over real TLS, and the coordinator behind it."""

import base64
import hashlib
import json
import ssl
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from ebbtrace.federation.collecting import as_bytes
from ebbtrace.reports.calls import Call, call_statement, model_statement, signed

KEY, OTHER_KEY = (ec.derive_private_key(number, ec.SECP256R1()) for number in (7, 8))
_POINT = serialization.Encoding.X962, serialization.PublicFormat.UncompressedPoint
SIGNING_KEY, OTHER_SIGNING_KEY = (
    k.public_key().public_bytes(*_POINT).hex() for k in (KEY, OTHER_KEY)
)
FEDERATION, NAME, SEED = "0123-4567", "app", bytes(range(32))
SILENCE = "until the device hangs up"
_CORS = {
    "Access-Control-Allow-Origin": "*",
    "Access-Control-Allow-Headers": "Authorization, Content-Type, If-None-Match",
    "Access-Control-Expose-Headers": "ETag, Retry-After",
    "Access-Control-Max-Age": "600",
}


def signed_round(task, size, request, key=KEY, deadline=2**33, **changes):
    parameters = as_bytes(request)
    digest = hashlib.sha256(parameters).hexdigest()
    call = Call(FEDERATION, NAME, "run 1", 1, 0, task, 0.25, size, SEED.hex(), digest)
    call = call._replace(**changes).to_bytes()
    signature = signed(key, call_statement(call, deadline))
    return {"call": call, "deadline": deadline, "signature": signature, "parameters": parameters}


def signed_model(model, key=KEY):
    return {"model": model, "signature": signed(key, model_statement(model))}


class _Handler(BaseHTTPRequestHandler):
    def do_OPTIONS(self):
        self._reply(204, b"", {})

    def do_GET(self):
        gateway, name = self.server.gateway, self.path.rpartition("/")[2]
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        gateway.asked.append(name)
        gateway.posted += [body] if body else []
        reply = gateway.replies[name]
        reply = reply(self.headers) if callable(reply) else reply
        if reply == SILENCE:
            gateway.is_holding.set()
            with suppress(OSError):
                self.rfile.read(1)
            gateway.was_left.set()
            return
        if isinstance(reply, dict):
            text = json.dumps(reply, default=lambda value: base64.b64encode(value).decode())
            reply = 200, text.encode(), {"ETag": f'"{hashlib.sha256(text.encode()).hexdigest()}"'}
            reply = 304 if self.headers["If-None-Match"] == reply[2]["ETag"] else reply
        if reply is not None:
            gateway.statuses.append(reply if isinstance(reply, int) else reply[0])
            self._reply(*((reply, b"", {}) if isinstance(reply, int) else reply))

    do_POST = do_GET

    def _reply(self, status, body, headers):
        self.send_response(status)
        for header in (_CORS | {"Content-Length": len(body)} | headers).items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    def handle(self):
        with suppress(OSError):
            super().handle()

    def log_message(self, *_):
        pass


class ScriptedGateway:
    """A reply is a status, JSON, a status with its body and headers, SILENCE, or None to hang up.

    It may also be a function that gives one of those for a request's headers.
    """

    def __init__(self, certificate, key):
        self._server = server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
        server.socket = context.wrap_socket(server.socket, True, do_handshake_on_connect=False)
        server.gateway, self.url = self, f"https://127.0.0.1:{server.server_port}"
        self.reset()
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()

    def reset(self):
        self.replies = {"round": 204, "reports": 201, "model": 204}
        self.asked, self.posted, self.statuses = [], [], []
        self.is_holding, self.was_left = threading.Event(), threading.Event()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()
