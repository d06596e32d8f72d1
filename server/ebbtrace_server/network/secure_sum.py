"""The coordinator's side of a secure round. `ebbtrace.federation.stages` describes it.

A school whose answer is malformed or wrongly signed is left out, so that the others go on.
"""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

from ebbtrace.arrays import Floats, Integers
from ebbtrace.federation import masks, sharing, stages
from ebbtrace.federation.masks import KEY_BYTES
from ebbtrace.federation.messages import ROUND, Refusal, write_request
from ebbtrace.federation.roster import SIGNATURE_BYTES, Roster
from ebbtrace.federation.stages import Stage
from ebbtrace.flower import ConfigRecord, Grid, Message, RecordDict
from ebbtrace_server.training.coordinator import Coordinator, Sum

_Answer = TypeVar("_Answer")
_Fields = Mapping[str, Any]


class RoundError(Exception):
    """This attempt at a round gave no sum, though another attempt may."""


class SecureSum:
    """One attempt at a round. `refusals` says why any school that answered did not take part."""

    def __init__(
        self,
        grid: Grid,
        coordinator: Coordinator,
        roster: Roster,
        nodes: Mapping[str, int],
        timeout: float,
    ) -> None:
        """`nodes` gives the node of each of the roster's schools that is to be asked."""
        self._grid, self._roster, self._timeout = grid, roster, timeout
        self._nodes = {seat: nodes[name] for seat, name in enumerate(roster.names) if name in nodes}
        self._plan, self._quorum = coordinator.plan, coordinator.terms.quorum
        self._parameters, self._words = coordinator.parameters, 1 + coordinator.update_size
        self.refusals: dict[str, Refusal] = {}

    def run(self, on_release: Callable[[], None]) -> Sum:
        """Run the five stages. `on_release` is called just before schools spend privacy."""
        keys, signatures = self._keys()
        sealed = self._sealed_shares(keys, signatures)
        on_release()
        total, survivors = self._masked_total(sealed)
        held = self._unmasking_shares(list(sealed), survivors)
        try:
            secrets = dict(zip(sealed, sharing.recover(held), strict=True))
            self._unmask(total, survivors, secrets, keys)
            return Sum(masks.from_words(total, len(survivors)), len(survivors), self._plan.share)
        except ValueError as error:
            raise RoundError("the masks did not cancel") from error

    def _keys(self) -> tuple[dict[int, bytes], list[bytes]]:
        context = stages.context_of(self._plan, self._roster, self._parameters)
        probe, seen = masks.one_time_key(sharing.new_secret()), set()

        def read(seat: int, reply: _Fields) -> tuple[bytes, bytes]:
            halves = stages.chunks(reply["keys"], KEY_BYTES, 2)
            for half in halves:
                masks.agreed(probe, half, b"")  # A key of low order would stop every school.
                if half in seen:
                    raise ValueError("a key is used twice")
                seen.add(half)
            statement = stages.keys_statement(context, seat, reply["keys"])
            return reply["keys"], self._signature(seat, statement, reply)

        question = {"roster": self._roster.model_dump_json()}
        found = self._ask(Stage.KEYS, dict.fromkeys(self._nodes, question), read, self._parameters)
        keys = {seat: pair for seat, (pair, _) in found.items()}
        self._session = stages.session_of(context, keys)
        return keys, [signature for _, signature in found.values()]

    def _sealed_shares(
        self, keys: dict[int, bytes], signatures: list[bytes]
    ) -> dict[int, dict[int, bytes]]:
        """Give what each school that answers has sealed for each of the others."""

        def read(seat: int, reply: _Fields) -> dict[int, bytes]:
            boxes = stages.chunks(reply["sealed"], stages.SEALED_BYTES, len(keys) - 1)
            return dict(zip((other for other in keys if other != seat), boxes, strict=True))

        question = {
            "seats": stages.write_seats(keys),
            "keys": b"".join(keys.values()),
            "signatures": b"".join(signatures),
        }
        return self._ask(Stage.SHARES, dict.fromkeys(keys, question), read)

    def _masked_total(self, sealed: dict[int, dict[int, bytes]]) -> tuple[Integers, list[int]]:
        total, seats = np.zeros(self._words, masks.WORD), stages.write_seats(sealed)

        def add(_: int, reply: _Fields) -> None:
            (words,) = stages.chunks(reply["masked"], total.nbytes, 1)
            np.add(total, np.frombuffer(words, masks.WORD), out=total)

        def question(seat: int) -> _Fields:
            post = (boxes[seat] for sender, boxes in sealed.items() if sender != seat)
            return {"seats": seats, "sealed": b"".join(post)}

        return total, list(self._ask(Stage.UPDATE, {seat: question(seat) for seat in sealed}, add))

    def _unmasking_shares(self, sharers: list[int], survivors: list[int]) -> dict[int, bytes]:
        statement = stages.survivors_statement(self._session, survivors)
        question = {"seats": stages.write_seats(survivors)}
        signed = self._ask(
            Stage.SURVIVORS,
            dict.fromkeys(survivors, question),
            lambda seat, reply: self._signature(seat, statement, reply),
        )
        quorum = list(signed)[: self._quorum]
        question = {
            "seats": stages.write_seats(quorum),
            "signatures": b"".join(signed[seat] for seat in quorum),
        }
        length = sharing.SECRET_BYTES * len(sharers)
        held = self._ask(
            Stage.UNMASK,
            dict.fromkeys(signed, question),
            lambda _, reply: stages.chunks(reply["shares"], length, 1)[0],
        )
        return dict(list(held.items())[: self._quorum])

    def _unmask(
        self,
        total: Integers,
        survivors: list[int],
        secrets: dict[int, bytes],
        keys: dict[int, bytes],
    ) -> None:
        """Remove each survivor's own mask, and add the pairwise masks that the lost never sent."""
        stream = masks.Masks(len(total))
        for seat in survivors:
            total -= stream.of(secrets[seat])
        for lost in secrets.keys() - set(survivors):
            key = masks.one_time_key(secrets[lost])
            for seat in survivors:
                seed = masks.agreed(key, keys[seat][KEY_BYTES:], self._session)
                stream.add_pairwise(total, seed, lost, seat)

    def _signature(self, seat: int, statement: bytes, reply: _Fields) -> bytes:
        (signature,) = stages.chunks(reply["signature"], SIGNATURE_BYTES, 1)
        if not self._roster.has_signed(seat, statement, signature):
            raise ValueError("the signature is not this school's")
        return signature

    def _ask(
        self,
        stage: Stage,
        questions: Mapping[int, _Fields],
        read: Callable[[int, _Fields], _Answer],
        parameters: Floats | None = None,
    ) -> dict[int, _Answer]:
        """Put each seat its question, and give the sound answers in the order of the seats."""
        requests, common = [], write_request(self._plan, parameters)
        for seat, fields in questions.items():
            own = {stages.RECORD: ConfigRecord({**fields, "name": stage.value})}
            requests.append(Message(RecordDict({**common, **own}), self._nodes[seat], ROUND))
        seats, answers = {self._nodes[seat]: seat for seat in questions}, {}
        for reply in self._grid.send_and_receive(requests, timeout=self._timeout):
            seat = seats[reply.metadata.src_node_id]
            name = self._roster.names[seat]
            if reply.has_error():
                codes = (known for known in Refusal if known == reply.error.code)
                self.refusals[name] = next(codes, Refusal.FAILED)
                continue
            try:
                answers[seat] = read(seat, reply.content.config_records[stages.RECORD])
            except (KeyError, TypeError, ValueError):
                self.refusals[name] = Refusal.FAILED
        if len(answers) < self._quorum:
            raise RoundError(f"{len(answers)} schools answered, and the quorum is {self._quorum}")
        return dict(sorted(answers.items()))
