"""How the fused engines divide their work: histories into stretches, learners into chunks."""

import numpy as np

from ebbtrace.arrays import Integers, offsets_of

# Closer checkpoints than this cost more in memory traffic than the tape that they save.
_LEAST_STRIDE = 32


def place_checkpoints(lengths: Integers, stride: int | None) -> tuple[Integers, Integers]:
    """The answers between each learner's checkpoints, [L], and where those begin, [L + 1]."""
    strides = np.maximum(np.ceil(np.sqrt(lengths)).astype(np.int64), _LEAST_STRIDE)
    if stride is not None:
        strides[:] = stride
    return strides, offsets_of(-(-lengths // strides))


def chunk_bounds(offsets: Integers, count: int) -> Integers:
    """The bounds of at most `count` runs of learners, with about as many answers in each."""
    return np.unique(np.searchsorted(offsets, np.linspace(0, offsets[-1], count + 1)))
