"""Turning the background work off, at once and from any thread."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from time import monotonic


class Stopped(BaseException):
    """This passes every handler of ordinary errors."""


class Switch:
    def __init__(self) -> None:
        self._lock, self._off = threading.RLock(), threading.Event()
        self._socket: socket.socket | None = None

    @property
    def is_off(self) -> bool:
        return self._off.is_set()

    def turn_off(self) -> None:
        self._off.set()
        with self._lock, suppress(OSError):
            if self._socket:
                # A TLS socket's own method would first drop the encryption, under its sender.
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    @contextmanager
    def while_on(self) -> Iterator[None]:
        """Hold `turn_off` back for a short piece of work, which never begins after it."""
        with self._lock:
            if self.is_off:
                raise Stopped
            yield

    def watch(self, connected: socket.socket) -> None:
        with self.while_on():
            self._socket = connected

    def rest_until(self, moment: float) -> None:
        if self._off.wait(max(moment - monotonic(), 0)):
            raise Stopped
