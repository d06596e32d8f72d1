"""The fused CPU kernel under torch autograd, on as many threads as torch is set to use."""

import itertools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ebbtrace.architecture import Architecture
from ebbtrace.arrays import Floats, Integers
from ebbtrace.dynamics import Tables
from ebbtrace.engine import cpu_kernel as kernel
from ebbtrace.engine.cpu_kernel import Packed, Run
from ebbtrace.engine.lanes import LANES
from ebbtrace.engine.planning import chunk_bounds, place_checkpoints
from ebbtrace.histories import Histories

_Result = TypeVar("_Result")

_LEAST_CHUNK = 20_000
_MOST_CHUNKS = 64
_TAKING_TURNS = 4


def logits(
    tables: Tables, histories: Histories, architecture: Architecture, stride: int | None = None
) -> Tensor:
    """As `reference.logits`. `stride` replaces the √N answers between checkpoints."""
    result: Tensor = _Fused.apply(  # type: ignore[no-untyped-call]
        _plan(tables, histories, architecture, stride), *tables
    )
    return result


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, run: Run, *parts: Tensor) -> Tensor:
        tables = Tables(*parts)
        packed = _pack(tables, width=run.saved_mastery.shape[1])
        result = np.empty(len(run.correct), packed.models.dtype)

        def advance(first: int, last: int) -> None:
            kernel.forward(packed, run, first, last, result, *_tapes(packed, _TAKING_TURNS))

        list(_by_chunk(advance, run))
        ctx.packed, ctx.run, ctx.concepts = packed, run, tables.start.shape[1]
        return torch.from_numpy(result)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_logits: Tensor) -> tuple[Tensor | None, ...]:
        d = _pull_back(ctx.packed, ctx.run, d_logits.contiguous().numpy())
        dtype, concepts = d_logits.dtype, ctx.concepts
        models, ability, activities, scalars, items = (torch.from_numpy(x).to(dtype) for x in d)
        evidence, keep, add = activities[:, : kernel.WEIGHTS, :concepts].unbind(1)
        d_models = models[..., :concepts].unbind(1)
        return None, *d_models, ability, None, evidence, keep, add, *scalars.T, *items.T


def _plan(
    tables: Tables, histories: Histories, architecture: Architecture, stride: int | None
) -> Run:
    strides, checkpoints = place_checkpoints(histories.lengths, stride)
    width = -(-tables.start.shape[1] // LANES) * LANES
    return Run(
        offsets=_unsigned(histories.offsets),
        model=_unsigned(histories.model),
        activity=_unsigned(histories.activity),
        item=_unsigned(histories.item),
        gap=histories.gap,
        correct=histories.correct,
        scheme=kernel.SCHEME_CODES[architecture.scheme],
        rest_step=architecture.rest_step,
        stride=strides,
        first_checkpoint=checkpoints,
        saved_mastery=tables.start.new_empty(int(checkpoints[-1]), width).numpy(),
        saved_ability=np.empty(checkpoints[-1]),
        chance=np.empty(len(histories)),
    )


def _unsigned(indices: Integers) -> Integers:
    return indices.astype(np.int32, copy=False).view(np.uint32)


def _pack(tables: Tables, width: int) -> Packed:
    def padded(*parts: Tensor) -> Floats:
        # Torch aligns what it allocates, so no vector straddles two cache lines.
        packed = parts[0].new_zeros(len(parts[0]), len(parts), width).numpy()
        for place, part in enumerate(parts):
            packed[:, place, : part.shape[1]] = part.detach().numpy()
        return packed

    return Packed(
        models=padded(tables.start, tables.forgetting, -torch.expm1(tables.rest_log_keep)),
        ability=tables.ability.detach().double().contiguous().numpy(),
        activities=padded(tables.evidence, tables.keep, tables.add, tables.weights),
        activity_scalars=torch.stack([tables.slope, tables.difficulty], 1).double().numpy(),
        items=torch.stack([tables.item_slope, tables.item_difficulty], 1).double().numpy(),
    )


def _pull_back(packed: Packed, run: Run, d_logits: Floats) -> Packed:
    def reverse(first: int, last: int) -> tuple[Packed, tuple[slice, ...]]:
        # Each chunk sums into its own copy of the rows that it touches, so threads never meet.
        model = run.model[first:last]
        activity = run.activity[run.offsets[first] : run.offsets[last]]
        models = slice(int(model.min()), int(model.max()) + 1)
        activities = slice(int(activity.min()), int(activity.max()) + 1)
        rows = (models, models, activities, activities, slice(None))
        d = Packed(*(_zeros(table[span]) for table, span in zip(packed, rows, strict=True)))
        tapes = _tapes(packed, int(run.stride[first:last].max()) + 1)
        scratch = _zeros(packed.models[0, 0]), *tapes
        kernel.backward(
            packed, run, first, last, d_logits, d, models.start, activities.start, *scratch
        )
        return d, rows

    total = Packed(*map(np.zeros_like, packed))
    for d, rows in _by_chunk(reverse, run):
        for table, part, span in zip(total, d, rows, strict=True):
            table[span] += part
    return total


def _tapes(packed: Packed, rows: int) -> tuple[Floats, Floats]:
    shape = rows, kernel.TAPED, packed.models.shape[2]
    return torch.from_numpy(packed.models).new_empty(shape).numpy(), np.empty(rows)


def _zeros(like: Floats) -> Floats:
    """Through torch, which aligns what it allocates: no vector then straddles two cache lines."""
    return torch.zeros_like(torch.from_numpy(like)).numpy()


def _by_chunk(work: Callable[[int, int], _Result], run: Run) -> Iterator[_Result]:
    """Run `work` on runs of learners. The thread count decides none of them, and so no result."""
    count = min(max(len(run.correct) // _LEAST_CHUNK, 1), _MOST_CHUNKS)
    bounds = chunk_bounds(run.offsets, count).tolist()
    threads = min(torch.get_num_threads(), len(bounds) - 1)
    if threads == 1:
        yield from itertools.starmap(work, itertools.pairwise(bounds))
        return
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(work, bounds[:-1], bounds[1:])
