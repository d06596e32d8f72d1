"""The coordinator's one open port: TLS, and only the calls that a school needs."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import uvicorn
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from ebbtrace.errors import InputError
from ebbtrace.flower.superlink import FLEET_PATHS

# Flower reads a whole request before it checks who sent it.
_LARGEST_REQUEST = 64 << 20


class FrontDoor:
    def __init__(self, superlink: ASGIApp) -> None:
        self._superlink = superlink

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, app = dict(scope["headers"]), self._superlink
        if scope["method"] != "POST" or scope["path"] not in FLEET_PATHS:
            app = Response(status_code=404)
        elif b"transfer-encoding" in headers:
            app = Response(status_code=411)
        elif int(headers.get(b"content-length", 0)) > _LARGEST_REQUEST:
            app = Response(status_code=413)
        await app(scope, receive, send)


@contextmanager
def listening(
    superlink: ASGIApp, host: str, port: int, certificate: Path, key: Path
) -> Iterator[None]:
    config = uvicorn.Config(
        FrontDoor(superlink),
        ssl_certfile=certificate,
        ssl_keyfile=key,
        # The lifespan is where Flower would start further servers and processes.
        lifespan="off",
        ws="none",
        # Its own configuration would close every log handler in the process.
        log_config=None,
        log_level="critical",
        server_header=False,
        timeout_keep_alive=60,
        timeout_graceful_shutdown=2,
    )
    try:
        config.load()
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}:{port} with {certificate}: {error}. "
            "Check that the port is free, or give another with --listen."
        ) from error
    # Connections inherit this. Without it each reply waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()
