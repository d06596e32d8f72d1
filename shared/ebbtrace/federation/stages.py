"""The stages of a secure round, and what schools sign in them.

This is the protocol of Bonawitz et al. (2017), in its form for active adversaries. Its signatures
also cover the plan, the roster and the parameters, since a coordinator that sends schools
different models can isolate one of them (Pasquini et al., 2022).

Two things are added, so that one faulty school cannot stop the others. Shares are checked in a
stage of their own, before any privacy is spent. And each share has a public digest, which tells a
school that dealt a bad share from one that gave back a false one.
"""

import hashlib
import json
from collections.abc import Iterable, Mapping
from enum import StrEnum

import numpy as np

from ebbtrace.arrays import Floats
from ebbtrace.federation.masks import KEY_BYTES
from ebbtrace.federation.messages import Plan
from ebbtrace.federation.roster import Roster
from ebbtrace.federation.sharing import SECRET_BYTES

RECORD = "stage"
"""The part of a message that holds a stage's `name` and its fields."""
KEYS_BYTES = 2 * KEY_BYTES
"""A school's two one-time public keys: the one for sealing shares, then the one for masks."""
SEALED_BYTES = 2 * SECRET_BYTES + 16
"""A share of a school's own mask and one of its key for masks, encrypted for their holder."""
DIGEST_BYTES = 16
_SEAT = "<u2"


class Stage(StrEnum):
    """Each is named for what the school sends, as its ledger lists it."""

    KEYS = "public keys"
    SHARES = "encrypted key shares"
    COMPLAINTS = "list of bad shares"
    UPDATE = "masked update"
    SURVIVORS = "signed survivors"
    UNMASK = "unmasking shares"


def context_of(plan: Plan, roster: Roster, parameters: Floats) -> bytes:
    """Hash all that must be the same for every school: run, round, attempt, terms and model."""
    model = hashlib.sha256(parameters.dtype.str.encode() + parameters.tobytes()).hexdigest()
    return _digest("context", plan.model_dump_json(), roster.fingerprint, model)


def keys_statement(context: bytes, seat: int, keys: bytes) -> bytes:
    return _digest("keys", context.hex(), seat, keys.hex())


def session_of(context: bytes, keys: Mapping[int, bytes]) -> bytes:
    """Hash everyone's one-time keys. It has a school's own, so no older attempt can share it."""
    return _digest("session", context.hex(), [[seat, keys[seat].hex()] for seat in sorted(keys)])


def survivors_statement(session: bytes, survivors: list[int]) -> bytes:
    return _digest("survivors", session.hex(), sorted(survivors))


def digests_of(session: bytes, joined: bytes) -> bytes:
    """Hash each of some shares or secrets. They are too random to be guessed from that."""
    parts = chunks(joined, SECRET_BYTES, len(joined) // SECRET_BYTES)
    return b"".join(hashlib.sha256(b"share" + session + p).digest()[:DIGEST_BYTES] for p in parts)


def write_seats(seats: Iterable[int]) -> bytes:
    """Join seats into bytes. Flower would check each entry of a list, in every school's copy."""
    return np.fromiter(seats, _SEAT).tobytes()


def read_seats(joined: bytes) -> list[int]:
    return list(np.frombuffer(joined, _SEAT).tolist())


def chunks(joined: bytes, width: int, count: int) -> list[bytes]:
    if not isinstance(joined, bytes) or len(joined) != width * count:
        raise ValueError(f"expected {count} parts of {width} bytes")
    return [joined[at : at + width] for at in range(0, len(joined), width)]


def _digest(label: str, *parts: object) -> bytes:
    # The label keeps a signature from serving for anything else, such as a call to Flower.
    return hashlib.sha256(json.dumps([f"ebbtrace {label}", *parts]).encode()).digest()
