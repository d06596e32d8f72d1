"""Array types, and index arithmetic for ragged arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]


def offsets_of(lengths: Integers) -> Integers:
    """Give the place where each run starts, and then the place where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)


def distinct(values: Integers) -> Integers:
    """Give the distinct values in order. `np.unique` hashes them first, which is far slower."""
    ordered = np.sort(values)
    return ordered.compress(np.diff(ordered, prepend=ordered[:1] - 1))


def count_distinct(keys: Integers, values: Integers, size: int = 0) -> Integers:
    """Count the distinct values that stand beside each key, for at least `size` keys."""
    span = np.int64(values.max(initial=0)) + 1
    return np.bincount(distinct(keys * span + values) // span, minlength=size)


def ranges(starts: Integers, lengths: Integers) -> Integers:
    """Join `arange(start, start + length)` for every pair of a start and a length."""
    offsets = offsets_of(lengths)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)
