"""A school's side of one attempt at a secure round. `ebbtrace.federation.stages` names them.

The coordinator carries every message, and nothing that it says is taken on trust.
"""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.ec import EllipticCurvePrivateKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from ebbtrace.arrays import Floats, Integers
from ebbtrace.federation import masks, sharing, stages
from ebbtrace.federation.masks import KEY_BYTES
from ebbtrace.federation.messages import Plan, Refusal, RefusedError
from ebbtrace.federation.roster import SIGNATURE_BYTES, Roster, sign
from ebbtrace.federation.sharing import SECRET_BYTES
from ebbtrace.federation.stages import DIGEST_BYTES, Stage
from ebbtrace.progress import logger

Fields = Mapping[str, Any]


class Attempt:
    """It answers each stage once, in order. After any refusal, the caller must throw it away."""

    def __init__(
        self,
        plan: Plan,
        parameters: Floats,
        roster: Roster,
        seat: int,
        key: EllipticCurvePrivateKey,
        update: Callable[[], Integers],
    ) -> None:
        """`update` computes the school's words. It is called once, and sent only masked."""
        self.plan, self._roster, self._seat, self._key = plan, roster, seat, key
        self._update, self._context = update, stages.context_of(plan, roster, parameters)
        self._own_mask, self._masking_secret = sharing.new_secret(), sharing.new_secret()
        self._masking_key = masks.one_time_key(self._masking_secret)
        self._sealing_key = masks.one_time_key(sharing.new_secret())
        self._own_keys = b"".join(map(masks.public_half, (self._sealing_key, self._masking_key)))
        before = self._keys, self._shares, self._complaints
        after = self._masked, self._signed_survivors, self._unmasking
        self._to_come = list(zip(Stage, (*before, *after), strict=True))

    def answer(self, stage: Stage, fields: Fields) -> Fields:
        due, answer = self._to_come.pop(0) if self._to_come else (None, None)
        if stage is not due or answer is None:
            raise RefusedError(Refusal.UNMASKED)
        return answer(fields)

    def _keys(self, _: Fields) -> Fields:
        statement = stages.keys_statement(self._context, self._seat, self._own_keys)
        return {"keys": self._own_keys, "signature": sign(self._key, statement)}

    def _shares(self, fields: Fields) -> Fields:
        seats = self._quorum_among(range(len(self._roster.keys)), fields["seats"])
        listed = stages.chunks(fields["keys"], stages.KEYS_BYTES, len(seats))
        self._directory = dict(zip(seats, listed, strict=True))
        halves = stages.chunks(fields["keys"], KEY_BYTES, 2 * len(seats))
        if self._directory[self._seat] != self._own_keys or len(set(halves)) < len(halves):
            raise RefusedError(Refusal.FORGERY)
        signatures = stages.chunks(fields["signatures"], SIGNATURE_BYTES, len(seats))
        for seat, keys, signature in zip(seats, listed, signatures, strict=True):
            self._verify(seat, stages.keys_statement(self._context, seat, keys), signature)
        self._session = stages.session_of(self._context, self._directory)

        secrets = self._own_mask, self._masking_secret
        pairs = zip(
            *(sharing.split(s, seats, self.plan.terms.quorum) for s in secrets), strict=True
        )
        shares = dict(zip(seats, map(b"".join, pairs), strict=True))
        digests = stages.digests_of(self._session, b"".join([*shares.values(), self._own_mask]))
        self._held = {self._seat: shares.pop(self._seat)}
        self._ciphers = {
            seat: AESGCM(masks.agreed(self._sealing_key, keys[:KEY_BYTES], self._session))
            for seat, keys in self._directory.items()
        }
        sealed = (self._ciphers[to].encrypt(_nonce(self._seat), shares[to], None) for to in shares)
        return {"sealed": b"".join(sealed), "digests": digests}

    def _complaints(self, fields: Fields) -> Fields:
        """Name the schools whose shares are bad. That gives away no secret, and waives no check."""
        others = self._quorum_among(self._directory, fields["seats"])
        others.remove(self._seat)
        sealed = stages.chunks(fields["sealed"], stages.SEALED_BYTES, len(others))
        digests = stages.chunks(fields["digests"], 2 * DIGEST_BYTES, len(others))
        for seat, box, due in zip(others, sealed, digests, strict=True):
            with suppress(InvalidTag):
                shares = self._ciphers[seat].decrypt(_nonce(seat), box, None)
                if stages.digests_of(self._session, shares) == due:
                    self._held[seat] = shares
        if bad := [seat for seat in others if seat not in self._held]:
            logger.warning(
                "The shares from %s are bad. The sender or the coordinator is at fault.",
                ", ".join(self._roster.names[seat] for seat in bad),
            )
        # If this school cannot make its update, the others learn so before they send theirs.
        self._words = self._update()
        return {"seats": stages.write_seats(bad)}

    def _masked(self, fields: Fields) -> Fields:
        # Whatever was complained of, the masks are shared with a quorum whose shares were sound.
        seats = self._quorum_among(self._held, fields["seats"])
        self._held = {seat: self._held[seat] for seat in seats}
        others = [seat for seat in seats if seat != self._seat]
        stream = masks.Masks(len(self._words))
        words = self._words + stream.of(self._own_mask)
        for seat in others:
            seed = masks.agreed(self._masking_key, self._directory[seat][KEY_BYTES:], self._session)
            stream.add_pairwise(words, seed, self._seat, seat)
        return {"masked": words.tobytes()}

    def _signed_survivors(self, fields: Fields) -> Fields:
        self._survivors = self._quorum_among(self._held, fields["seats"])
        self._statement = stages.survivors_statement(self._session, self._survivors)
        return {"signature": sign(self._key, self._statement)}

    def _unmasking(self, fields: Fields) -> Fields:
        # Each school signs one list, and any two quorums share an honest one. So the coordinator
        # cannot get shares of a school's own mask from some, and of its key from others.
        signers = self._quorum_among(self._survivors, fields["seats"], with_this_school=False)
        signatures = stages.chunks(fields["signatures"], SIGNATURE_BYTES, len(signers))
        for seat, signature in zip(signers, signatures, strict=True):
            self._verify(seat, self._statement, signature)
        survivors = set(self._survivors)
        shares = (
            both[:SECRET_BYTES] if seat in survivors else both[SECRET_BYTES:]
            for seat, both in sorted(self._held.items())
        )
        return {"shares": b"".join(shares)}

    def _quorum_among(
        self, known: Collection[int], joined: bytes, with_this_school: bool = True
    ) -> list[int]:
        seats = stages.read_seats(joined)
        if (
            seats != sorted(set(known).intersection(seats))
            or len(seats) < self.plan.terms.quorum
            or (with_this_school and self._seat not in seats)
        ):
            raise RefusedError(Refusal.QUORUM)
        return seats

    def _verify(self, seat: int, statement: bytes, signature: bytes) -> None:
        if not self._roster.has_signed(seat, statement, signature):
            raise RefusedError(Refusal.FORGERY)


def _nonce(sender: int) -> bytes:
    """A pair's key seals one message each way, so the sender's seat never repeats under it."""
    return sender.to_bytes(12)
