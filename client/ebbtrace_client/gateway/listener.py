"""The listener's own process. It has the TLS key and the store, and never the federation's key.

It says one line on its standard output, which is empty if it is listening. It ends when its
standard input does, which is when its parent ends, however that comes about.
"""

import asyncio
import os
import socket
import sys
import threading
from pathlib import Path

from ebbtrace_client.gateway.api import api_for
from ebbtrace_client.gateway.connections import Certificate, Connections

_BACKLOG = 4096


def main(folder: str, host: str, port: str, certificate: str, key: str) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        own = Certificate(Path(certificate), Path(key))
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listening = socket.create_server((host, int(port)), family=family, backlog=_BACKLOG)
    except OSError as error:
        print(error, flush=True)
        return
    connections = Connections(api_for(Path(folder)), own)
    print(flush=True)
    asyncio.run(connections.serve(listening))


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    # The store is whole at every moment, and a device sends an unanswered report again.
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
