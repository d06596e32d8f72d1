"""A report: a device's signs, shared between its gateway and the coordinator, with their proof.

    call id | report id | public share | coordinator's input share, sealed | gateway's input share

The gateway is Prio3's leader, the coordinator its helper, and the report id its nonce. The first
three fields are HPKE's `info`, so the sealed share opens beside no others. browser/report.mjs makes
the same bytes. Neither side here remembers a report: its caller refuses an id that it has seen.
"""

import functools
import secrets

import numpy as np
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from numpy.typing import ArrayLike

from .calls import id_of
from .field import ELEMENT_BYTES, Numbers, carried
from .field import MODULUS as MODULUS
from .prio3 import HELPER_SHARE_BYTES, NONCE_BYTES, SEED_BYTES, Prio3SumVec
from .refusal import ReportError as ReportError
from .refusal import pieces
from .signs import LEAST_BITS, MOST_BITS, bits_for

VERIFY_KEY_BYTES = SEED_BYTES
_CALL_ID_BYTES = 32
_SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_128_GCM)
_INFO = b"ebbtrace report 1 "
"""The number is the version of a report's format."""
_SEALED_BYTES = 32 + HELPER_SHARE_BYTES + 16
"""HPKE puts its encapsulated key before the share, and a tag after it."""
_FOR_COORDINATOR = (NONCE_BYTES, 2 * SEED_BYTES, _SEALED_BYTES)


@functools.cache
def vdaf_for(bits: int) -> Prio3SumVec:
    if bits != bits_for(bits) or bits > MOST_BITS:
        raise ValueError(
            f"a report has {LEAST_BITS} to {MOST_BITS:,} signs, a power of two, and not {bits:,}"
        )
    # The proof is shortest for about √bits calls of the gadget, one less than a power of two.
    calls = (1 << (bits.bit_length() - 1) // 2) - 1
    return Prio3SumVec(bits, chunk=-(-bits // calls))


def report_size(bits: int) -> int:
    return _CALL_ID_BYTES + sum(_FOR_COORDINATOR) + vdaf_for(bits).leader_share_bytes


def ids_in(report: bytes) -> tuple[bytes, bytes]:
    """Give the call's id and the report's own."""
    start = report[: _CALL_ID_BYTES + NONCE_BYTES]
    call_id, report_id = pieces(start, "the start of the report", _CALL_ID_BYTES, NONCE_BYTES)
    return call_id, report_id


def make_report(call: bytes, signs: ArrayLike, sealing_key: bytes) -> bytes:
    entries = np.asarray(signs)
    if entries.ndim != 1 or not ((entries == 0) | (entries == 1)).all():
        raise ValueError("signs must be one row of 0 and 1, as `signs_of` gives")
    return report_of_entries(call, entries.astype(np.uint8).astype(object), sealing_key)


def report_of_entries(call: bytes, entries: Numbers, sealing_key: bytes) -> bytes:
    """Share any whole numbers, as a device that skipped the check in `make_report` would."""
    vdaf, report_id = vdaf_for(len(entries)), secrets.token_bytes(NONCE_BYTES)
    random = secrets.token_bytes(vdaf.random_bytes)
    public_share, (for_gateway, for_coordinator) = vdaf.shard(entries, report_id, random)
    header = id_of(call) + report_id + public_share
    key = X25519PublicKey.from_public_bytes(sealing_key)
    return header + _SUITE.encrypt(for_coordinator, key, _INFO + header) + for_gateway


class GatewayShare:
    """The gateway's half of the check. It sends `message`, and passes the answer to `finish`."""

    def __init__(self, report: bytes, bits: int, verify_key: bytes) -> None:
        vdaf = vdaf_for(bits)
        _, report_id, public_share, sealed, own = pieces(
            report, "the report", _CALL_ID_BYTES, *_FOR_COORDINATOR, vdaf.leader_share_bytes
        )
        self._prepared = vdaf.prepare(verify_key, 0, report_id, public_share, own)
        self.message = report_id + public_share + sealed + self._prepared.prep_share

    def finish(self, answer: bytes) -> bytes:
        """Give the share to add. No device can make this refuse what the coordinator accepted."""
        return self._prepared.finish(answer)


class CoordinatorShare:
    """The coordinator's half, which decides. If this is made, the report's entries are bits."""

    def __init__(
        self,
        message: bytes,
        call_id: bytes,
        bits: int,
        verify_key: bytes,
        private_sealing_key: bytes,
    ) -> None:
        vdaf = vdaf_for(bits)
        self.report_id, public_share, sealed, gateways = pieces(
            message, "the gateway's message", *_FOR_COORDINATOR, vdaf.prep_share_bytes
        )
        key = X25519PrivateKey.from_private_bytes(private_sealing_key)
        info = _INFO + call_id + self.report_id + public_share
        try:
            own = _SUITE.decrypt(sealed, key, info)
        except InvalidTag:
            raise ReportError("the sealed share is damaged, or for another call or key") from None
        prepared = vdaf.prepare(verify_key, 1, self.report_id, public_share, own)
        self.answer = vdaf.combine([gateways, prepared.prep_share])
        self.share = prepared.finish(self.answer)


class Total:
    """One server's sum of shares. With the other's, modulo `MODULUS`, it counts each sign."""

    def __init__(self, bits: int) -> None:
        self.count = 0
        # Limbs are added without carrying, which leaves room for 2⁴⁷ shares.
        self._digits = np.zeros((bits, ELEMENT_BYTES // 2), np.uint64)

    def add(self, share: bytes) -> None:
        pieces(share, "a share", len(self._digits) * ELEMENT_BYTES)
        self._digits += np.frombuffer(share, "<u2").reshape(self._digits.shape)
        self.count += 1

    def values(self) -> list[int]:
        return list(carried(self._digits.T) % MODULUS)
