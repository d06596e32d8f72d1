"""The `ebbtrace` command under watch: `python watched.py RECORDS KILL_AT ARGUMENTS...`.

It records its sockets, and a coordinator records all that it is sent.
KILL_AT is ROUND:STAGE or `delivery`, at which the process gets SIGKILL, or `-`.
"""

import os
import signal
import sys
from pathlib import Path

from ebbtrace.cli.main import main

records, kill_at, *arguments = sys.argv[1:]


def note(name, content):
    with Path(records, name).open("ab") as file:
        file.write(content + b"\n")


def audit(event, details):
    if event in ("socket.connect", "socket.sendto", "socket.bind"):
        note("sockets", f"{arguments[0]} {event} {details[1]}".encode())
    elif event == "socket.getaddrinfo":
        note("sockets", f"{arguments[0]} {event} {details[:2]}".encode())


def reached(plan, stage):
    if kill_at == f"{plan.rounds_done + 1}:{stage}":
        os.kill(os.getpid(), signal.SIGKILL)


def watch_coordinator():
    from ebbtrace_server.network import rounds
    from ebbtrace_server.network.front_door import FrontDoor
    from ebbtrace_server.network.secure_sum import SecureSum

    enter, ask = FrontDoor.__call__, SecureSum._ask

    async def tapped(self, scope, receive, send):
        async def overhear():
            event = await receive()
            note("traffic", event.get("body", b""))
            return event

        note("traffic", repr((scope["raw_path"], scope["query_string"], scope["headers"])).encode())
        await enter(self, scope, overhear, send)

    def asked(self, stage, *rest):
        answers = ask(self, stage, *rest)
        note("stages", stage.encode())
        reached(self._plan, stage)
        return answers

    FrontDoor.__call__, SecureSum._ask = tapped, asked
    if kill_at == "delivery":
        rounds.write_ending = lambda *_: os.kill(os.getpid(), signal.SIGKILL)


def watch_school():
    from ebbtrace.federation.stages import RECORD
    from ebbtrace_client.school.outgoing.gatekeeper import Gatekeeper

    answer = Gatekeeper._answer

    def answered(self, request, plan):
        stage = request.content.config_records.get(RECORD, {}).get("name")
        result = answer(self, request, plan)
        reached(plan, stage)
        return result

    Gatekeeper._answer = answered


sys.addaudithook(audit)
watch_coordinator() if arguments[0] == "server" else watch_school()
main(arguments)
