"""One bit for each entry of a vector. Every string of signs has the same length, which is 1."""

import hashlib
import math
from functools import cache

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.floating]

GAIN = math.sqrt(2 / math.pi)
"""On average, the signs of a vector are so long in its direction, for each unit of its length."""
LEAST_BITS, MOST_BITS = 2**8, 2**16
_PASSES = 2
"""After one pass, a vector with one entry would be flat, and its signs would keep more of it."""


def bits_for(size: int) -> int:
    return max(1 << (size - 1).bit_length(), LEAST_BITS)


def rotated(vectors: Vectors, seed: bytes) -> Vectors:
    """Pad the last axis to `bits_for` its size, and turn it by a randomised Hadamard transform."""
    turned = np.zeros((*vectors.shape[:-1], bits_for(vectors.shape[-1])), vectors.dtype)
    turned[..., : vectors.shape[-1]] = vectors
    for flips in _flips(seed, turned.shape[-1]):
        turned = _hadamard(turned * flips)
    return turned


def unrotated(turned: Vectors, seed: bytes, size: int) -> Vectors:
    for flips in _flips(seed, turned.shape[-1])[::-1]:
        turned = _hadamard(turned) * flips
    return turned[..., :size]


def signs_of(vectors: Vectors, seed: bytes, dither: Vectors) -> NDArray[np.bool_]:
    """Cut each vector to length 1, rotate it, and keep its signs. True stands for +1/√bits.

    `dither` is standard normal, and fills what a vector lacks of length 1, so that a short one
    counts for less. A vector that is not finite gives pure dither.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        length = np.linalg.norm(vectors, axis=-1, keepdims=True)
        cut = np.where(np.isfinite(length), vectors / np.maximum(length, 1), 0)
    lacking = np.where(np.isfinite(length), 1 - np.minimum(length, 1) ** 2, 1)
    return np.asarray(rotated(cut, seed) + np.sqrt(lacking / dither.shape[-1]) * dither > 0)


def _flips(seed: bytes, bits: int) -> NDArray[np.int8]:
    """Expand `seed` by SHA-256 with a counter, which a browser has too. A set bit flips."""
    counts = (number.to_bytes(4, "big") for number in range(_PASSES * bits // 256))
    stream = b"".join(hashlib.sha256(seed + count).digest() for count in counts)
    found = np.unpackbits(np.frombuffer(stream, np.uint8), bitorder="little").astype(np.int8)
    return (1 - 2 * found).reshape(_PASSES, bits)


def _hadamard(vectors: Vectors) -> Vectors:
    """Apply Sylvester's orthonormal matrix, as the Kronecker product of three small ones."""
    bits = vectors.shape[-1]
    side = 1 << ((bits.bit_length() - 1) // 3)
    rest = bits // side**2
    left, right = (_matrix(n).astype(vectors.dtype) for n in (side, rest))
    grid = left @ (vectors.reshape(-1, rest) @ right).reshape(-1, side, rest)
    return np.asarray(left @ grid.reshape(-1, side, side * rest)).reshape(vectors.shape)


@cache
def _matrix(size: int) -> Vectors:
    shared = np.bitwise_count(np.arange(size)[:, None] & np.arange(size))
    return np.asarray(np.where(shared % 2, -1.0, 1.0) / math.sqrt(size))
