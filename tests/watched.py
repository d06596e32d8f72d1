"""The `ebbtrace` command under watch: `python watched.py RECORDS KILL_AT ARGUMENTS...`.

It records its sockets, and a coordinator records all that it is sent.
KILL_AT is FIRST_ROUND:STAGE or `delivery`, at which the process gets SIGKILL, or `-`.
If RECORDS holds a file `sums`, both servers add no noise to devices' reports, and it gets each sum.
"""

import os
import pickle
import signal
import sys
from pathlib import Path

import numpy as np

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
    first_round, _, fatal = kill_at.partition(":")
    if stage == fatal and plan.rounds_done + 1 >= int(first_round):
        os.kill(os.getpid(), signal.SIGKILL)


def watch_coordinator():
    from ebbtrace_server.network import rounds
    from ebbtrace_server.network.front_door import FrontDoor
    from ebbtrace_server.network.gateways import Gateways
    from ebbtrace_server.network.secure_sum import SecureSum

    enter, ask, collect = FrontDoor.__call__, SecureSum._ask, Gateways._ask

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

    def collected(self, grid, node, step, *rest):
        answer = collect(self, grid, node, step, *rest)
        reached(self._plan, step)
        return answer

    FrontDoor.__call__, SecureSum._ask, Gateways._ask = tapped, asked, collected
    if kill_at == "delivery":
        rounds.write_ending = lambda *_: os.kill(os.getpid(), signal.SIGKILL)


def watch_member():
    from ebbtrace.federation import collecting, stages
    from ebbtrace_client.school.outgoing.gatekeeper import Gatekeeper

    keeper = Gatekeeper
    if arguments[0] == "gateway":
        from ebbtrace_client.gateway.member import GatewayKeeper as keeper
    answer = keeper._answer

    def answered(self, request, plan):
        records = request.content.config_records
        stage = (records.get(collecting.RECORD) or records.get(stages.RECORD, {})).get("name")
        result = answer(self, request, plan)
        reached(plan, stage)
        return result

    keeper._answer = answered


def record_sums_without_noise():
    from ebbtrace_client.gateway import aggregator
    from ebbtrace_server.network import gateways
    from ebbtrace_server.training.coordinator import Coordinator

    apply = Coordinator.apply

    def applied(self, total):
        with Path(records, "sums").open("ab") as file:
            pickle.dump((self.plan, self.parameters, total), file)
        apply(self, total)

    Coordinator.apply = applied
    aggregator.gaussian_noise = gateways.gaussian_noise = lambda size, *_: np.zeros(size)


if Path(records, "sums").exists():
    record_sums_without_noise()
sys.addaudithook(audit)
watch_coordinator() if arguments[0] == "server" else watch_member()
main(arguments)
