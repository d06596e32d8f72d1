"""A relay that ends TLS in front of a server, to record all that passes either way."""

import select
import socket
import ssl
import threading
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer


class Relay(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Passing)
        self.port, self.connections = self.server_address[1], []

    def start(self, port, certificate, key):
        self.behind, self.front = port, ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.front.load_cert_chain(certificate, key)
        self.back = ssl.create_default_context(cafile=certificate)
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()


class _Passing(BaseRequestHandler):
    def handle(self):
        relay, up, down = self.server, bytearray(), bytearray()
        relay.connections.append((up, down))
        with (
            suppress(OSError),
            relay.front.wrap_socket(self.request, server_side=True) as client,
            socket.create_connection(("127.0.0.1", relay.behind)) as plain,
            relay.back.wrap_socket(plain, server_hostname="127.0.0.1") as server,
        ):
            ways = {client: (server, up), server: (client, down)}
            for end in ways:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while all(_pass(end, *ways[end]) for end in select.select(ways, [], [])[0]):
                pass


def _pass(source, target, record):
    """Pass on what has come, and say whether the source is still open."""
    source.setblocking(False)
    try:
        content = source.recv(1 << 20)
    except ssl.SSLWantReadError:
        return True
    finally:
        source.setblocking(True)
    record += content
    target.sendall(content)
    return bool(content)
