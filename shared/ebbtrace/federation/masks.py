"""Vectors in fixed point, and the one-time keys and masks that hide them. Sums wrap at 2⁶⁴."""

import hashlib

import numpy as np
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from ebbtrace.arrays import Floats, Integers

RESOLUTION = 2.0**-20
KEY_BYTES = 32
WORD = np.dtype("<i8")
_LARGEST = 2.0**30


def one_time_key(secret: bytes) -> X25519PrivateKey:
    return X25519PrivateKey.from_private_bytes(hashlib.sha256(b"key" + secret).digest())


def public_half(key: X25519PrivateKey) -> bytes:
    return key.public_key().public_bytes_raw()


def agreed(own: X25519PrivateKey, other: bytes, session: bytes) -> bytes:
    """Derive the secret that only the holders of these two keys share, for this session."""
    shared = own.exchange(X25519PublicKey.from_public_bytes(other))
    return hashlib.sha256(session + shared).digest()


class Masks:
    """Expands seeds into masks of one length. Each mask is overwritten by the next.

    A mask's words add up to 0, so a masked vector can be checked as it is. Its first word gives
    nothing away, since it follows from the others, which are uniform.
    """

    def __init__(self, words: int) -> None:
        self._zeros, self._buffer = bytes(8 * words), bytearray(8 * words + 15)
        self._mask = np.frombuffer(self._buffer, WORD, words)

    def of(self, seed: bytes) -> Integers:
        key = algorithms.AES(hashlib.sha256(b"mask" + seed).digest())
        Cipher(key, modes.CTR(bytes(16))).encryptor().update_into(self._zeros, self._buffer)
        self._mask[:1] -= self._mask.sum()
        return self._mask

    def add_pairwise(self, words: Integers, seed: bytes, own_seat: int, other_seat: int) -> None:
        """Add a pair's mask as the school at `own_seat` does. The other's cancels it."""
        (np.add if own_seat > other_seat else np.subtract)(words, self.of(seed), out=words)


def to_words(vector: Floats) -> Integers:
    """Write a vector after a check word, which makes all the words add up to 1."""
    if not (np.abs(vector) <= _LARGEST).all():
        raise ValueError("the update is not finite, or is too large to mask")
    words = np.concatenate([[1], np.rint(vector / RESOLUTION)]).astype(WORD)
    words[:1] -= words[1:].sum()
    return words


def adds_up(words: Integers, schools: int = 1) -> bool:
    return bool(words.sum() == schools)


def from_words(total: Integers, schools: int) -> Floats:
    """Read a sum. A mask that is left in it puts nearly every word out of range."""
    vector = total[1:] * RESOLUTION
    if not adds_up(total, schools) or (np.abs(vector) > schools * _LARGEST).any():
        raise ValueError("the masks did not cancel")
    return vector
