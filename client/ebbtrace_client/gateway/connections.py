"""The listener's connections: TLS, one request each, and a limit on their number and their age.

uvicorn speaks HTTP on them. It does not accept them, since it would not count one that is still in
its handshake, nor end one that never finishes its request.
"""

import asyncio
import socket
import ssl
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.server import ServerState

MOST_CONNECTIONS = 500
LONGEST_SECONDS = 120
SAFE_SECONDS = 30
"""An older connection gives way to any new one, if all places are taken."""
_HANDSHAKE_SECONDS = 20


class Certificate:
    """It is read again when its files change, as they do when an authority renews it."""

    def __init__(self, certificate: Path, key: Path) -> None:
        self._files = certificate, key
        self._load()

    def context(self) -> ssl.SSLContext:
        # Midway through a renewal the files are no pair, and the old one still serves.
        with suppress(OSError):
            if self._stamps() != self._loaded:
                self._load()
        return self._context

    def _load(self) -> None:
        stamps, context = self._stamps(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*self._files, password="")
        self._loaded, self._context = stamps, context

    def _stamps(self) -> list[int]:
        return [path.stat().st_mtime_ns for path in self._files]


class _Origin(NamedTuple):
    address: str
    began: float


class Connections:
    def __init__(self, app: ASGIApp, certificate: Certificate) -> None:
        self._certificate, self._state = certificate, ServerState()
        self._config = uvicorn.Config(
            app,
            http="h11",
            ws="none",
            proxy_headers=False,
            access_log=False,
            log_config=None,
            log_level="error",
        )
        self._state.default_headers = [(b"connection", b"close")]
        self._open: dict[socket.socket, _Origin] = {}
        """The oldest is first."""

    async def serve(self, listening: socket.socket) -> None:
        listening.setblocking(False)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._expire())
            while True:
                try:
                    connection, origin = await asyncio.get_running_loop().sock_accept(listening)
                except OSError:  # The caller has gone already, or this process is out of files.
                    await asyncio.sleep(0.1)
                    continue
                if self._makes_room_for(origin[0]):
                    self._open[connection] = _Origin(origin[0], time.monotonic())
                    tasks.create_task(self._speak(connection))
                else:
                    connection.close()
                await asyncio.sleep(0)  # A stream of callers must not starve those who are in.

    async def _speak(self, connection: socket.socket) -> None:
        with suppress(OSError):
            # Without this each reply waits 40 ms for an acknowledgement.
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            await asyncio.get_running_loop().connect_accepted_socket(
                lambda: H11Protocol(self._config, self._state, {}),
                connection,
                ssl=self._certificate.context(),
                ssl_handshake_timeout=_HANDSHAKE_SECONDS,
            )

    def _makes_room_for(self, address: str) -> bool:
        """One address may hold every place, as a school's may, but only while no other calls."""
        self._forget_closed()
        if len(self._open) < MOST_CONNECTIONS:
            return True
        counts = Counter(origin.address for origin in self._open.values())
        ((busiest, most),) = counts.most_common(1)
        if most > counts[address] + 1:
            self._end(next(each for each in self._open if self._open[each].address == busiest))
        elif slow := self._older_than(SAFE_SECONDS):
            self._end(slow[0])
        return len(self._open) < MOST_CONNECTIONS

    async def _expire(self) -> None:
        while True:
            await asyncio.sleep(1)
            self._forget_closed()
            for connection in self._older_than(LONGEST_SECONDS):
                self._end(connection)

    def _forget_closed(self) -> None:
        self._open = {each: origin for each, origin in self._open.items() if each.fileno() >= 0}

    def _older_than(self, seconds: float) -> list[socket.socket]:
        limit = time.monotonic() - seconds
        return [each for each, origin in self._open.items() if origin.began <= limit]

    def _end(self, connection: socket.socket) -> None:
        del self._open[connection]
        # Whatever stage it is at then finds it ended, and closes it.
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)
