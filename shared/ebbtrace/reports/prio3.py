"""Prio3SumVec of draft-irtf-cfrg-vdaf-08 (7.2), with one proof, on entries of one bit each.

Every message is in the draft's encoding. Aggregator 0 is the leader.
"""

import enum
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from Crypto.Hash import TurboSHAKE128

from .field import ELEMENT_BYTES, Limbs, Numbers, limbs_in, limbs_of, numbers_of, sampled
from .proof import BitProof
from .refusal import ReportError, pieces

SEED_BYTES = NONCE_BYTES = 16
HELPER_SHARE_BYTES = 3 * SEED_BYTES
_DRAFT, _VDAF_CLASS, _SUM_VEC = 8, 0, 2
_ONE_PROOF = b"\x01"


class _Usage(enum.IntEnum):
    ENTRIES_SHARE = 1
    PROOF_SHARE = 2
    JOINT_RANDOMNESS = 3
    PROVE_RANDOMNESS = 4
    QUERY_RANDOMNESS = 5
    JOINT_SEED = 6
    JOINT_PART = 7


class Prepared(NamedTuple):
    """What one aggregator has after the draft's `prep_init`."""

    prep_share: bytes
    joint_seed: bytes
    out_share: bytes

    def finish(self, prep_message: bytes) -> bytes:
        """Give the output share, if all used the same joint randomness (`prep_next`)."""
        if prep_message != self.joint_seed:
            raise ReportError("the aggregators did not use the same joint randomness")
        return self.out_share


def turboshake_xof(seed: bytes, tag: bytes, binder: bytes) -> Callable[[int], bytes]:
    """Give the function that reads the next bytes of XofTurboShake128."""
    if len(seed) != SEED_BYTES:
        raise ValueError(f"a seed or a verify key has {SEED_BYTES} bytes, not {len(seed)}")
    return TurboSHAKE128.new(domain=1, data=bytes([len(tag)]) + tag + seed + binder).read


class Prio3SumVec:
    def __init__(self, length: int, chunk: int, shares: int = 2) -> None:
        self._length, self._shares = length, shares
        self._proof = proof = BitProof(length, chunk)
        self._leader = (length * ELEMENT_BYTES, proof.proof_length * ELEMENT_BYTES, SEED_BYTES)
        self._prep_share = (proof.verifier_length * ELEMENT_BYTES, SEED_BYTES)
        self.random_bytes = (shares - 1) * HELPER_SHARE_BYTES + 2 * SEED_BYTES
        self.public_share_bytes = shares * SEED_BYTES
        self.leader_share_bytes = sum(self._leader)
        self.prep_share_bytes = sum(self._prep_share)

    def shard(self, entries: Numbers, nonce: bytes, random: bytes) -> tuple[bytes, list[bytes]]:
        """Give the public share and the input shares. Only bits will pass the aggregators."""
        sizes = [HELPER_SHARE_BYTES] * (self._shares - 1)
        *helpers, blind, seed = pieces(random, "the randomness", *sizes, SEED_BYTES, SEED_BYTES)
        left, others_proof, parts = entries, np.zeros(self._proof.proof_length, object), []
        for index, share in enumerate(helpers, 1):
            its_entries, its_proof, its_blind = self._expanded(index, share)
            left, others_proof = (
                left - numbers_of(its_entries),
                others_proof + numbers_of(its_proof),
            )
            parts.append(_joint_part(index, its_blind, nonce, its_entries.tobytes()))
        own_entries = limbs_of(left).tobytes()
        public_share = b"".join([_joint_part(0, blind, nonce, own_entries), *parts])
        seeds = sampled(_stream(seed, _Usage.PROVE_RANDOMNESS, _ONE_PROOF), self._proof.wires)
        joint = _element(_joint_seed(public_share), _Usage.JOINT_RANDOMNESS)
        proof = self._proof.prove(entries, numbers_of(seeds), joint)
        own_proof = limbs_of(proof - others_proof).tobytes()
        return public_share, [own_entries + own_proof + blind, *helpers]

    def prepare(
        self, verify_key: bytes, index: int, nonce: bytes, public_share: bytes, input_share: bytes
    ) -> Prepared:
        pieces(nonce, "the nonce", NONCE_BYTES)
        parts = pieces(public_share, "the public share", *[SEED_BYTES] * self._shares)
        entries, proof, blind = self._expanded(index, input_share)
        out_share = entries.tobytes()
        # The draft corrects a false part, and the other aggregator then refuses in its last step.
        # Refusing here rejects the same reports, and never after one of them has accepted.
        if _joint_part(index, blind, nonce, out_share) != parts[index]:
            raise ReportError("the public share does not belong to this input share")
        joint_seed = _joint_seed(public_share)
        joint = _element(joint_seed, _Usage.JOINT_RANDOMNESS)
        point = _element(verify_key, _Usage.QUERY_RANDOMNESS, nonce)
        verifier = self._proof.query(entries, numbers_of(proof), point, joint, self._shares)
        return Prepared(limbs_of(verifier).tobytes() + parts[index], joint_seed, out_share)

    def combine(self, prep_shares: Sequence[bytes]) -> bytes:
        """Check the proof, and give the prep message (`prep_shares_to_prep`)."""
        verifier, parts = np.zeros(self._proof.verifier_length, object), b""
        for prep_share in prep_shares:
            share, part = pieces(prep_share, "a prep share", *self._prep_share)
            verifier, parts = verifier + numbers_of(limbs_in(share)), parts + part
        if not self._proof.decide(verifier):
            raise ReportError("the report does not prove that its entries are bits")
        return _joint_seed(parts)

    def _expanded(self, index: int, share: bytes) -> tuple[Limbs, Limbs, bytes]:
        """Give an aggregator's shares of the entries and of the proof, and its blind."""
        if index == 0:
            entries, proof, blind = pieces(share, "the leader's share", *self._leader)
            return limbs_in(entries), limbs_in(proof), blind
        entries, proof, blind = pieces(share, "a helper's share", *[SEED_BYTES] * 3)
        who = bytes([index])
        return (
            sampled(_stream(entries, _Usage.ENTRIES_SHARE, who), self._length),
            sampled(_stream(proof, _Usage.PROOF_SHARE, _ONE_PROOF + who), self._proof.proof_length),
            blind,
        )


def _stream(seed: bytes, usage: _Usage, binder: bytes) -> Callable[[int], bytes]:
    tag = bytes([_DRAFT, _VDAF_CLASS]) + _SUM_VEC.to_bytes(4, "big") + usage.to_bytes(2, "big")
    return turboshake_xof(seed, tag, binder)


def _element(seed: bytes, usage: _Usage, binder: bytes = b"") -> int:
    return int.from_bytes(sampled(_stream(seed, usage, _ONE_PROOF + binder), 1).tobytes(), "little")


def _joint_part(index: int, blind: bytes, nonce: bytes, entries: bytes) -> bytes:
    return _stream(blind, _Usage.JOINT_PART, bytes([index]) + nonce + entries)(SEED_BYTES)


def _joint_seed(parts: bytes) -> bytes:
    return _stream(bytes(SEED_BYTES), _Usage.JOINT_SEED, parts)(SEED_BYTES)
