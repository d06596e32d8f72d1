"""Field128 of draft-irtf-cfrg-vdaf-08, on whole arrays.

An array has two forms. `Numbers` are Python's integers, for arithmetic on a few hundred. `Limbs`
are the draft's encoding, read as eight 16-bit digits for each element, so that a share is checked,
multiplied and summed without making an integer of each entry.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from .refusal import ReportError

Numbers = NDArray[np.object_]
Limbs = NDArray[np.uint16]

MODULUS = 2**66 * 4611686018427387897 + 1
ELEMENT_BYTES = 16
_LIMBS, _LIMB_BITS = 8, 16
_TOP_HALF = MODULUS >> 64


def limbs_in(content: bytes) -> Limbs:
    """Read elements, and refuse any that is not below the modulus."""
    limbs = _as_limbs(content)
    if not _is_canonical(limbs).all():
        raise ReportError("a share holds a number that is outside the field")
    return limbs


def sampled(read: Callable[[int], bytes], count: int) -> Limbs:
    """Take the first `count` elements of a stream, passing over numbers outside the field."""
    limbs = _as_limbs(read(count * ELEMENT_BYTES))
    kept = _is_canonical(limbs)
    if kept.all():
        return limbs
    return np.concatenate([limbs[kept], sampled(read, count - int(kept.sum()))])


def limbs_of(numbers: Numbers) -> Limbs:
    reduced = (numbers % MODULUS).ravel().tolist()
    encoded = [number.to_bytes(ELEMENT_BYTES, "little") for number in reduced]
    return _as_limbs(b"".join(encoded)).reshape(*numbers.shape, _LIMBS)


def numbers_of(limbs: Limbs) -> Numbers:
    encoded = np.ascontiguousarray(limbs, "<u2").view(f"V{2 * limbs.shape[-1]}").ravel().tolist()
    numbers = (int.from_bytes(number, "little") for number in encoded)
    return np.fromiter(numbers, object, len(encoded)).reshape(limbs.shape[:-1])


def carried(digits: NDArray[np.uint64]) -> Numbers:
    """Give the numbers whose digits, along the first axis, have outgrown 16 bits by up to 47."""
    limbs = np.empty((*digits.shape[1:], len(digits) + 3), np.uint16)
    carry = np.zeros(digits.shape[1:], np.uint64)
    for place in range(limbs.shape[-1]):
        if place < len(digits):
            carry += digits[place]
        limbs[..., place] = carry
        carry >>= _LIMB_BITS
    return numbers_of(limbs)


def matrix_product(left: Limbs, right: Limbs) -> Numbers:
    """Multiply two matrices, and leave the result unreduced.

    A product of two limbs has 32 bits, so float64 adds up to 2²¹ of them exactly, in any order.
    """
    (rows, inner), columns = left.shape[:2], right.shape[1]
    first = left.transpose(2, 0, 1).astype(np.float64, order="C").reshape(-1, inner)
    second = right.transpose(0, 2, 1).astype(np.float64, order="C").reshape(inner, -1)
    pairs = (first @ second).reshape(_LIMBS, rows, _LIMBS, columns)
    digits = np.zeros((rows, 2 * _LIMBS - 1, columns))
    for place in range(_LIMBS):
        digits[:, place : place + _LIMBS] += pairs[place]
    return carried(digits.astype(np.uint64).transpose(1, 0, 2))


def powers_of(base: int, count: int) -> Numbers:
    """Give the first `count` powers, starting with 1."""
    found = [1]
    for _ in range(count - 1):
        found.append(found[-1] * base % MODULUS)
    return np.array(found, object)


def root_of_unity(order: int) -> int:
    """Give the draft's root for a power of two. Its generator is a power of 7."""
    return pow(7, (MODULUS - 1) // order, MODULUS)


def _as_limbs(content: bytes) -> Limbs:
    return np.frombuffer(content, "<u2").reshape(-1, _LIMBS)


def _is_canonical(limbs: Limbs) -> NDArray[np.bool_]:
    # The modulus's lower half is 1.
    low, high = limbs.view("<u8").T
    return np.asarray((high < _TOP_HALF) | ((high == _TOP_HALF) & (low == 0)))
