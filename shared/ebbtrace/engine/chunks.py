"""Dividing learners into chunks that are solved apart, and adding up what they give."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np
import torch

from ebbtrace.arrays import Floats, Integers
from ebbtrace.engine.histories import Histories
from ebbtrace.engine.threads import in_threads

_Result = TypeVar("_Result")

_LEAST_CHUNK = 20_000
_MOST_CHUNKS = 32


def by_chunk(work: Callable[[int, int], _Result], offsets: Integers) -> Iterator[_Result]:
    """Run `work` on chunks of learners. The results do not depend on the number of threads."""
    count = min(max(int(offsets[-1]) // _LEAST_CHUNK, 1), _MOST_CHUNKS)
    bounds = np.unique(np.searchsorted(offsets, np.arange(count + 1) * offsets[-1] // count))
    return in_threads(work, list(itertools.pairwise(bounds.tolist())))


def summed_by_chunk(
    work: Callable[[int, int, list[Floats], tuple[int, int]], None],
    histories: Histories,
    tables: Sequence[Floats],
    axes: Sequence[str],
) -> list[Floats]:
    """The sum of what `work` adds to zeros like `tables`, whose rows are those named in `axes`.

    Each chunk has its own copy of the rows that it touches, so threads never meet. `work` is told
    the model and the activity at which they begin.
    """

    def one(first: int, last: int) -> tuple[list[Floats], list[slice]]:
        if last - first == histories.learners:
            work(first, last, totals, (0, 0))
            return [], []
        answers = slice(histories.offsets[first], histories.offsets[last])
        model, activity = _span(histories.model[first:last]), _span(histories.activity[answers])
        spans = [{"model": model, "activity": activity, "item": slice(None)}[a] for a in axes]
        parts = [aligned_zeros(t, *t[span].shape) for t, span in zip(tables, spans, strict=True)]
        work(first, last, parts, (model.start, activity.start))
        return parts, spans

    totals = [aligned_zeros(table, *table.shape) for table in tables]
    for parts, spans in by_chunk(one, histories.offsets):
        for total, part, span in zip(totals, parts, spans, strict=False):
            total[span] += part
    return totals


def aligned_zeros(like: Floats, *shape: int) -> Floats:
    """Allocate zeros through torch, which aligns them so no vector straddles two cache lines."""
    return torch.from_numpy(like).new_zeros(shape).numpy()


def _span(rows: Integers) -> slice:
    return slice(int(rows.min()), int(rows.max()) + 1)
