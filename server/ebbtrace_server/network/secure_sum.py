"""The coordinator's side of a secure round. `ebbtrace.federation.stages` describes it.

A school whose answer is malformed or wrongly signed is left out, so that the others go on.
"""

from collections.abc import Callable, Collection, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ebbtrace.arrays import Floats, Integers
from ebbtrace.federation import masks, sharing, stages
from ebbtrace.federation.collecting import rotation_of
from ebbtrace.federation.masks import KEY_BYTES
from ebbtrace.federation.messages import ROUND, Refusal, write_request
from ebbtrace.federation.roster import SIGNATURE_BYTES, Roster
from ebbtrace.federation.sharing import SECRET_BYTES
from ebbtrace.federation.stages import DIGEST_BYTES, Stage
from ebbtrace.flower import ConfigRecord, Grid, Message, RecordDict
from ebbtrace.reports.signs import bits_for
from ebbtrace_server.network.faults import Faults
from ebbtrace_server.network.gateways import Half
from ebbtrace_server.training.coordinator import Coordinator, Sum

_Answer = TypeVar("_Answer")
_Fields = Mapping[str, Any]


class RoundError(Exception):
    """This attempt at a round gave no sum, though another attempt may."""


class _Dealt(NamedTuple):
    """What one school made of its two secrets."""

    sealed: dict[int, bytes]
    digests: dict[int, bytes]
    """For each holder: the digest of its share of the own mask, and then of the key for masks."""
    own_mask_digest: bytes


class SecureSum:
    """One attempt at a round. `refusals` says why any school that answered did not take part."""

    def __init__(
        self,
        grid: Grid,
        coordinator: Coordinator,
        roster: Roster,
        nodes: Mapping[str, int],
        timeout: float,
        faults: Faults,
        halves: Mapping[str, Half | None] = MappingProxyType({}),
    ) -> None:
        """`nodes` gives the node of each of the roster's schools that is to be asked.

        `halves` completes each gateway's vector. One that has None cannot be in the sum.
        """
        self._halves = halves
        self._grid, self._roster, self._timeout, self._faults = grid, roster, timeout, faults
        self._nodes = {seat: nodes[name] for seat, name in enumerate(roster.names) if name in nodes}
        self._plan, self._quorum = coordinator.plan, coordinator.terms.quorum
        size, self._parameters = coordinator.update_size, coordinator.parameters
        self._words = 1 + (bits_for(size) if coordinator.terms.devices else size)
        self.refusals: dict[str, Refusal] = {}
        self._asked_for_updates: set[int] = set()
        self._declined: set[int] = set()

    @property
    def may_have_released(self) -> bool:
        """Only a school's own refusal shows that it sent no update. A reply can be lost."""
        return bool(self._asked_for_updates - self._declined)

    def run(self, on_release: Callable[[], None]) -> Sum:
        """Run the stages. `on_release` is called just before schools are asked to spend privacy."""
        keys, signatures = self._keys()
        dealt = self._sound(self._dealt(keys, signatures))
        on_release()
        total, survivors = self._masked_total(dealt)
        held = self._unmasking_shares(dealt, survivors)
        self._unmask(total, survivors, self._secrets(held, dealt, survivors, keys), keys)
        summed = {self._roster.names[seat] for seat in survivors}
        halves = [half for name in sorted(summed) if (half := self._halves.get(name))]
        for half in halves:
            total += half.words
        try:
            vector = masks.from_words(total, len(survivors))
        except ValueError as error:
            self._faults.spoiled_by_one_of(summed)
            raise RoundError("the masks did not cancel") from error
        self._faults.sound_sum_of(summed)
        turnouts = tuple(half.turnout for half in halves)
        return Sum(vector, len(survivors), self._plan.share, turnouts, rotation_of(self._plan))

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
        # An unverified gateway was asked only so that it could say why it refuses.
        unverified = {name for name, half in self._halves.items() if half is None}
        found = {seat: x for seat, x in found.items() if self._roster.names[seat] not in unverified}
        self._need_quorum(found, "are ready")
        keys = {seat: pair for seat, (pair, _) in found.items()}
        self._session = stages.session_of(context, keys)
        return keys, [signature for _, signature in found.values()]

    def _dealt(self, keys: dict[int, bytes], signatures: list[bytes]) -> dict[int, _Dealt]:
        def read(seat: int, reply: _Fields) -> _Dealt:
            boxes = stages.chunks(reply["sealed"], stages.SEALED_BYTES, len(keys) - 1)
            own_mask = stages.chunks(reply["digests"], DIGEST_BYTES, 2 * len(keys) + 1)[-1]
            pairs = stages.chunks(reply["digests"][:-DIGEST_BYTES], 2 * DIGEST_BYTES, len(keys))
            sealed = dict(zip((other for other in keys if other != seat), boxes, strict=True))
            return _Dealt(sealed, dict(zip(keys, pairs, strict=True)), own_mask)

        question = {
            "seats": stages.write_seats(keys),
            "keys": b"".join(keys.values()),
            "signatures": b"".join(signatures),
        }
        return self._ask(Stage.SHARES, dict.fromkeys(keys, question), read)

    def _sound(self, dealt: dict[int, _Dealt]) -> dict[int, _Dealt]:
        """Pass the shares on, and keep schools of which none complains of another's."""
        seats, names = stages.write_seats(dealt), self._roster.names

        def question(seat: int) -> _Fields:
            post = [each for sender, each in dealt.items() if sender != seat]
            return {
                "seats": seats,
                "sealed": b"".join(each.sealed[seat] for each in post),
                "digests": b"".join(each.digests[seat] for each in post),
            }

        def read(seat: int, reply: _Fields) -> set[str]:
            accused = set(stages.read_seats(reply["seats"]))
            if seat in accused or not accused <= dealt.keys():
                raise ValueError("it complains of shares that it was not sent")
            return {names[other] for other in accused}

        complaints = self._ask(Stage.COMPLAINTS, {seat: question(seat) for seat in dealt}, read)
        kept = self._faults.settle({names[seat]: accused for seat, accused in complaints.items()})
        self._need_quorum(kept, "accept each other's shares")
        return {seat: each for seat, each in dealt.items() if names[seat] in kept}

    def _masked_total(self, seats: Collection[int]) -> tuple[Integers, list[int]]:
        total = np.zeros(self._words, masks.WORD)

        def add(_: int, reply: _Fields) -> None:
            words = np.frombuffer(stages.chunks(reply["masked"], total.nbytes, 1)[0], masks.WORD)
            if not masks.adds_up(words):
                raise ValueError("its check word is wrong")
            np.add(total, words, out=total)

        self._asked_for_updates, question = set(seats), {"seats": stages.write_seats(seats)}
        return total, list(self._ask(Stage.UPDATE, dict.fromkeys(seats, question), add))

    def _unmasking_shares(self, dealt: dict[int, _Dealt], survivors: list[int]) -> dict[int, bytes]:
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
        lost = dealt.keys() - set(survivors)

        def read(seat: int, reply: _Fields) -> bytes:
            (shares,) = stages.chunks(reply["shares"], SECRET_BYTES * len(dealt), 1)
            due = (
                each.digests[seat][DIGEST_BYTES * (dealer in lost) :][:DIGEST_BYTES]
                for dealer, each in dealt.items()
            )
            if stages.digests_of(self._session, shares) != b"".join(due):
                raise ValueError("these are not the shares that it accepted")
            return shares

        return self._ask(Stage.UNMASK, dict.fromkeys(signed, question), read)

    def _secrets(
        self,
        held: dict[int, bytes],
        dealt: dict[int, _Dealt],
        survivors: list[int],
        keys: dict[int, bytes],
    ) -> dict[int, bytes]:
        """Recover a secret of each school. The shares are as dealt, so a wrong one is its fault."""

        def is_right(seat: int, secret: bytes) -> bool:
            if seat in survivors:
                return stages.digests_of(self._session, secret) == dealt[seat].own_mask_digest
            return masks.public_half(masks.one_time_key(secret)) == keys[seat][KEY_BYTES:]

        secrets: dict[int, bytes] = {}
        holders = list(held)
        # If only a few shares are out of line, a quorum without their holders saves the round.
        for first in range(0, len(holders), len(holders) - self._quorum or len(holders)):
            quorum = (holders[first:] + holders[:first])[: self._quorum]
            found = zip(dealt, sharing.recover({seat: held[seat] for seat in quorum}), strict=True)
            secrets |= {seat: secret for seat, secret in found if is_right(seat, secret)}
            if len(secrets) == len(dealt):
                return secrets
            for seat in dealt.keys() - secrets.keys():
                self._faults.blame(self._roster.names[seat], "dealt shares that do not agree")
        self._faults.shut_out(self._roster.names[seat] for seat in dealt.keys() - secrets.keys())
        raise RoundError("a school's secret could not be recovered")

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
        seats, answers, faulty = {self._nodes[seat]: seat for seat in questions}, {}, []
        for reply in self._grid.send_and_receive(requests, timeout=self._timeout):
            seat = seats[reply.metadata.src_node_id]
            name = self._roster.names[seat]
            if reply.has_error():
                refusal = Refusal.of(reply.error.code)
                self.refusals[name] = refusal or Refusal.FAILED
                if refusal and stage is Stage.UPDATE:
                    self._declined.add(seat)
                continue
            try:
                answers[seat] = read(seat, reply.content.config_records[stages.RECORD])
            except (KeyError, TypeError, ValueError):
                self._faults.blame(name, f"sent a bad answer when asked for its {stage}")
                faulty.append(name)
        if self._asked_for_updates and len(answers) < self._quorum:
            self._faults.shut_out(faulty)
        self._need_quorum(answers, "answered")
        return dict(sorted(answers.items()))

    def _need_quorum(self, schools: Collection[object], did: str) -> None:
        if len(schools) < self._quorum:
            who = self._plan.terms.members_word
            raise RoundError(f"{len(schools)} {who} {did}, and the quorum is {self._quorum}")
