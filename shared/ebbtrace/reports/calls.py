"""A round as devices are told of it. The coordinator signs it, and a gateway only passes it on."""

import hashlib
import json
from typing import NamedTuple, Self

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, utils

VERSION = 1
_FORMAT = "ebbtrace-call"
_HALF = 32
_SCHEME = ec.ECDSA(hashes.SHA256())


class Call(NamedTuple):
    """All that a report is bound to. The deadline is not here, so that it can be put back."""

    federation: str
    """The fingerprint of the invitation, which holds the terms and the curriculum."""
    gateway: str
    run: str
    round: int
    attempt: int
    """The number of sums released so far. A sum that is released again needs fresh reports."""
    task: str
    cost: float
    """The share of a device's budget that a report spends."""
    size: int
    """The length of a device's vector, before it is padded."""
    rotation: str
    """The seed of the round's rotation, in hexadecimal."""
    parameters: str
    """The SHA-256 of the parameters, as little-endian float32, in hexadecimal."""

    def to_bytes(self) -> bytes:
        return json.dumps({"format": _FORMAT, "version": VERSION, **self._asdict()}).encode()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        fields = json.loads(content)
        if (fields.pop("format"), fields.pop("version")) != (_FORMAT, VERSION):
            raise ValueError("the call is from another version of ebbtrace")
        return cls(**fields)


def id_of(call: bytes) -> bytes:
    return hashlib.sha256(call).digest()


def call_statement(call: bytes, deadline: int) -> bytes:
    return b"ebbtrace call " + id_of(call) + deadline.to_bytes(8, "big")


def model_statement(model: bytes) -> bytes:
    return b"ebbtrace model " + hashlib.sha256(model).digest()


def signed(key: ec.EllipticCurvePrivateKey, statement: bytes) -> bytes:
    """Sign with ECDSA on P-256, as r and s in 32 bytes each, which is what browsers take."""
    halves = utils.decode_dss_signature(key.sign(statement, _SCHEME))
    return b"".join(half.to_bytes(_HALF, "big") for half in halves)


def verify(public_key: bytes, statement: bytes, signature: bytes) -> None:
    """Raise InvalidSignature unless the holder of this uncompressed point signed `statement`."""
    if len(signature) != 2 * _HALF:
        raise InvalidSignature
    key = ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), public_key)
    halves = (int.from_bytes(half, "big") for half in (signature[:_HALF], signature[_HALF:]))
    key.verify(utils.encode_dss_signature(*halves), statement, _SCHEME)
