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
SAFE_SECONDS = 5
"""A connection is not closed to make room until it is so old."""
_HANDSHAKE_SECONDS = 20
_TICK = 0.05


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
                    await asyncio.sleep(_TICK)
                    continue
                await self._make_room()
                self._open[connection] = _Origin(origin[0], time.monotonic())
                tasks.create_task(self._speak(connection))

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

    async def _make_room(self) -> None:
        """When all places are taken, the address that holds the most gives up its oldest."""
        await asyncio.sleep(0)
        while self._count() >= MOST_CONNECTIONS:
            ((busiest, _),) = Counter(each.address for each in self._open.values()).most_common(1)
            oldest = next(each for each in self._open if self._open[each].address == busiest)
            if not self._end_if_older(oldest, SAFE_SECONDS):
                await asyncio.sleep(_TICK)

    async def _expire(self) -> None:
        while True:
            await asyncio.sleep(1)
            self._count()
            for connection in list(self._open):
                self._end_if_older(connection, LONGEST_SECONDS)

    def _count(self) -> int:
        """Forget the connections that have been closed, and count the rest."""
        self._open = {each: origin for each, origin in self._open.items() if each.fileno() >= 0}
        return len(self._open)

    def _end_if_older(self, connection: socket.socket, seconds: float) -> bool:
        if time.monotonic() - self._open[connection].began < seconds:
            return False
        del self._open[connection]
        # Whatever stage it is at then finds it ended, and closes it.
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)
        return True
