"""What a secure round costs a real coordinator: TLS, signatures, masks, the step and its record.

The schools are threads of a second process. They speak the real protocol, and send only noise.
"""

import multiprocessing
import socket
import threading
import time
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from cryptography.hazmat.primitives.asymmetric import ec

from ebbtrace.federation import masks, stages
from ebbtrace.federation.accounting import Budget
from ebbtrace.federation.invitation import Invitation, Request, public_pem
from ebbtrace.federation.messages import (
    ACCOUNT,
    Account,
    Refusal,
    read_plan,
    read_vector,
    write_account,
)
from ebbtrace.federation.roster import Roster
from ebbtrace.federation.rounds.progress import Setting
from ebbtrace.federation.rounds.schedule import rounds_of
from ebbtrace.federation.stages import Stage
from ebbtrace.flower import ConfigRecord, Error, Message, RecordDict
from ebbtrace.flower.supernode import INTERRUPTIONS, SuperNode
from ebbtrace.model.curriculum import Curriculum
from ebbtrace_client.school.outgoing.masking import Attempt
from ebbtrace_server.admin.folder import FederationFolder
from ebbtrace_server.admin.service import Service
from ebbtrace_server.network.closing import Closing
from ebbtrace_server.network.rounds import Patience

_HOUR = 3600
_TIMED = ("first", "training", "items")
"""The first round also pays for imports, and for the last schools to sign in."""


class _EnoughError(Exception):
    """The rounds that are to be timed are over."""


class _TimedService(Service):
    """This one times each of the _TIMED rounds."""

    def __init__(self, folder: FederationFolder) -> None:
        super().__init__(folder, False, False, 0, Patience(_HOUR, _HOUR, _HOUR), Closing(_HOUR, 1))
        self.marks: list[tuple[float, float]] = []
        self._mark()

    def _record(self, state: Any, note: str) -> None:
        super()._record(state, note)
        if state == "waiting":
            self.marks.clear()
            self._mark()

    def _after_round(self) -> None:
        super()._after_round()
        self._mark()
        if len(self.marks) > len(_TIMED):
            raise _EnoughError

    def _mark(self) -> None:
        self.marks.append((time.process_time(), time.monotonic()))


def bench_secure(schools: int, dropout: float, concepts: int, items: int) -> dict[str, Any]:
    """Time three rounds. In each, `dropout` of the schools are lost where that costs the most."""
    names = [f"school {number:04}" for number in range(schools)]
    curriculum = Curriculum(
        concepts=tuple(map(str, range(concepts))), items=tuple(map(str, range(items)))
    )
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with TemporaryDirectory() as home:
        folder = FederationFolder(Path(home))
        invitation = folder.create(curriculum, f"127.0.0.1:{port}", names, Budget(), rounds=3)
        folder.enrol([Request(school=n, public_key=_public(seat)) for seat, n in enumerate(names)])
        lost = min(int(dropout * schools), schools - invitation.terms.quorum)
        child = multiprocessing.get_context("spawn").Process(target=_play, args=(invitation, lost))
        child.start()
        service = _TimedService(folder)
        try:
            service.run("127.0.0.1", port)
        except _EnoughError:
            pass
        finally:
            child.kill()
            child.join()
    cpu, wall = (
        dict(zip(_TIMED, t, strict=True)) for t in np.diff(service.marks, axis=0).T.tolist()
    )
    return {"schools": schools, "dropouts": lost, "cpu_seconds": cpu, "wall_seconds": wall}


def _key(seat: int) -> ec.EllipticCurvePrivateKey:
    """Both processes can derive this key. It guards nothing but noise, on loopback."""
    return ec.derive_private_key(2**300 + seat, ec.SECP384R1())


def _public(seat: int) -> str:
    return public_pem(_key(seat).public_key())


def _play(invitation: Invitation, lost: int) -> None:
    keys = {name: _public(seat) for seat, name in enumerate(invitation.members)}
    roster, terms, curriculum = Roster(keys=keys), invitation.terms, invitation.curriculum
    # The schools share two cores, so a signature that one has checked is good for all.
    vars(roster)["has_signed"] = cache(roster.has_signed)
    setting = Setting(curriculum, terms)
    sizes = {kind.name: kind.sizes(setting) for kind in rounds_of(setting)}
    one_at_a_time, attempts = threading.Lock(), {}

    def answer(seat: int, request: Message) -> Message:
        if request.metadata.message_type == ACCOUNT:
            return Message(write_account(Account()), reply_to=request)
        plan = read_plan(request.content, terms)
        fields = request.content.config_records[stages.RECORD]
        stage, (asked, due) = Stage(str(fields["name"])), sizes[plan.kind]
        if stage is Stage.KEYS:
            parameters, noise = read_vector(request.content, asked), np.random.default_rng(seat)
            attempts[seat] = Attempt(
                plan,
                parameters,
                roster,
                seat,
                _key(seat),
                lambda: masks.to_words(noise.normal(size=due)),
            )
        if stage is Stage.UPDATE and seat < lost:
            return Message(Error(Refusal.FAILED), reply_to=request)
        own = ConfigRecord(dict(attempts[seat].answer(stage, fields)))
        return Message(RecordDict({stages.RECORD: own}), reply_to=request)

    def school(seat: int) -> None:
        while True:
            try:
                with SuperNode(invitation.address, invitation.authority, _key(seat)) as node:
                    while True:
                        if request := node.receive():
                            with one_at_a_time:
                                reply = answer(seat, request)
                            node.send(reply)
            except INTERRUPTIONS:
                time.sleep(1)

    threads = [threading.Thread(target=school, args=[seat]) for seat in range(len(keys))]
    for thread in threads:
        thread.start()
        time.sleep(0.01)
    for thread in threads:
        thread.join()
