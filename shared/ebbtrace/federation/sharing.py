"""Shamir's secret sharing. A secret is 16 numbers modulo a prime, each shared on its own.

All of a round's secrets have the same holders, so one set of weights recovers them all.
"""

import math
import os
from collections.abc import Sequence

import numpy as np

from ebbtrace.arrays import Integers

_PRIME, _LIMBS, _LIMB = 65521, 16, "<u2"
SECRET_BYTES = 2 * _LIMBS
"""The length of a secret, and of each share. A secret holds just under 256 random bits."""


def new_secret() -> bytes:
    return _as_bytes(_random(_LIMBS))


def split(secret: bytes, seats: Sequence[int], threshold: int) -> list[bytes]:
    """Give each seat a share. Any `threshold` of them recover `secret`, and fewer say nothing."""
    points, shares = np.array(seats)[:, None] + 1, np.zeros((len(seats), _LIMBS), np.int64)
    for coefficients in (*_random(threshold - 1, _LIMBS), np.frombuffer(secret, _LIMB)):
        shares = (shares * points + coefficients) % _PRIME
    return [_as_bytes(share) for share in shares]


def recover(held: dict[int, bytes]) -> list[bytes]:
    """Recover secrets from what a threshold of seats hold: a share of each, joined in order."""
    points = [seat + 1 for seat in held]
    whole = math.prod(points) % _PRIME
    weights = [
        whole * pow(x * math.prod(other - x for other in points if other != x), -1, _PRIME) % _PRIME
        for x in points
    ]
    shares = np.array([np.frombuffer(row, _LIMB) for row in held.values()], np.int64)
    return [_as_bytes(secret) for secret in (weights @ shares % _PRIME).reshape(-1, _LIMBS)]


def _random(*shape: int) -> Integers:
    words = np.frombuffer(os.urandom(8 * math.prod(shape)), np.uint64)
    return (words % np.uint64(_PRIME)).astype(np.int64).reshape(shape)


def _as_bytes(limbs: Integers) -> bytes:
    return limbs.astype(_LIMB).tobytes()
