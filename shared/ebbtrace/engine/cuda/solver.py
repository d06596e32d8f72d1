"""The fused Triton kernel under torch autograd. The same input gives the same gradient, to the bit.

Programs that added to a shared row would do so in any order. So each chunk of learners sums into
its own copy, or slot, of every row that it touches, and the slots are added up in a fixed order.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
import triton
from torch import Tensor
from torch.autograd.function import once_differentiable

from ebbtrace.arrays import Integers, offsets_of
from ebbtrace.engine.chunks import chunk_bounds
from ebbtrace.engine.cuda import kernel
from ebbtrace.engine.cuda.kernel import Chunks, Launch
from ebbtrace.engine.histories import Histories
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.dynamics import Tables

# This many chunks fill a large card. The number is fixed, since it sets the order of the sums.
_MOST_CHUNKS = 4096
_MOST_SLOT_CELLS = 1 << 27
_CONCEPTS_PER_WARP = 128
# Closer checkpoints than this cost more in memory traffic than the tape that they save.
_LEAST_STRIDE = 32


def logits(
    tables: Tables, histories: Histories, architecture: Architecture, stride: int | None = None
) -> Tensor:
    """Forecast as `reference.logits`. `stride` replaces the √N answers between checkpoints."""
    with torch.cuda.device_of(tables.start):
        parts = (part.contiguous() for part in tables)
        result: Tensor = _Solve.apply(histories, architecture, stride, *parts)  # type: ignore[no-untyped-call]
    return result


class _Solve(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        histories: Histories,
        architecture: Architecture,
        stride: int | None,
        *parts: Tensor,
    ) -> Tensor:
        tables = Tables(*parts)
        strides, run = _plan(tables.start, histories, stride)
        options = _options(tables.start.shape[1], architecture)
        result = torch.empty_like(run.chance)
        kernel.forward[(histories.learners,)](tables, run, result, **options)
        ctx.save_for_backward(*parts)
        ctx.run, ctx.histories, ctx.strides, ctx.options = run, histories, strides, options
        ctx.stride = stride
        return result

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_logits: Tensor) -> tuple[Tensor | None, ...]:
        tables = Tables(*ctx.saved_tensors)
        # Sorting the answers into slots costs more than the sweep, so it is done once for them.
        key = f"slots {ctx.stride} {len(tables.start)} {tables.keep.shape} {len(tables.item_slope)}"
        divide = partial(_divide, tables, ctx.run, ctx.histories, ctx.strides)
        chunks, slots, entries = ctx.histories.cached(key, tables.start, divide)
        tape = tables.start.new_empty(entries, 2, tables.start.shape[1])
        chunks = chunks._replace(tape=tape, ability_tape=tape.new_empty(entries))
        d = {name: own.zeros(getattr(tables, name)) for name, own in slots.items()}
        kernel.backward[(len(chunks.first_learner) - 1,)](
            tables, ctx.run, chunks, d_logits.contiguous(), tables._replace(**d), **ctx.options
        )
        totals = (slots[name].total(d[name]) if name in d else None for name in Tables._fields)
        return None, None, None, *totals


def _place_checkpoints(lengths: Integers, stride: int | None) -> tuple[Integers, Integers]:
    """The answers between each learner's checkpoints, [L], and where those begin, [L + 1]."""
    strides = np.maximum(np.ceil(np.sqrt(lengths)).astype(np.int64), _LEAST_STRIDE)
    if stride is not None:
        strides[:] = stride
    return strides, offsets_of(-(-lengths // strides))


def _plan(like: Tensor, histories: Histories, stride: int | None) -> tuple[Integers, Launch]:
    def place() -> tuple[Integers, int, Tensor, Tensor]:
        strides, first = _place_checkpoints(histories.lengths, stride)
        uploaded = (torch.as_tensor(column, device=like.device) for column in (strides, first))
        return strides, int(first[-1]), next(uploaded), next(uploaded)

    strides, count, own_stride, first = histories.cached(f"checkpoints {stride}", like, place)
    return strides, Launch(
        offsets=histories.column("offsets", like),
        model=histories.column("model", like),
        activity=histories.column("activity", like),
        item=histories.column("item", like),
        gap=histories.column("gap", like),
        correct=histories.column("correct", like),
        stride=own_stride,
        first_checkpoint=first,
        saved_mastery=like.new_empty(count, 2, like.shape[1]),
        saved_ability=like.new_empty(count),
        chance=like.new_empty(len(histories)),
    )


def _options(concepts: int, architecture: Architecture) -> dict[str, Any]:
    width = triton.next_power_of_2(concepts)
    return {
        "K": concepts,
        "WIDTH": width,
        "SCHEME": architecture.scheme,
        "REST_STEP": architecture.rest_step,
        "num_warps": min(max(width // _CONCEPTS_PER_WARP, 1), 16),
    }


class _Slots(NamedTuple):
    """A slot for each pair of a table's row and a chunk that uses it, in the order of the rows."""

    of_use: Tensor
    """The slot of each answer, or of each learner."""
    first: Tensor
    """[rows + 1] Where each row's slots begin."""
    size: int

    @classmethod
    def assign(cls, row: Tensor, rows: int, chunk: Tensor) -> "_Slots":
        pairs, of_use = torch.unique(row.long() * _MOST_CHUNKS + chunk, return_inverse=True)
        least_pair = torch.arange(0, (rows + 1) * _MOST_CHUNKS, _MOST_CHUNKS, device=row.device)
        return cls(of_use, torch.searchsorted(pairs, least_pair), len(pairs))

    def zeros(self, table: Tensor) -> Tensor:
        return table.new_zeros(self.size, *table.shape[1:])

    def total(self, slots: Tensor) -> Tensor:
        rows, columns = len(self.first) - 1, slots.shape[1:].numel()
        totals = slots.new_empty(rows, *slots.shape[1:])
        depth, warps = (256, 8) if self.size > 64 * rows else (4, 1)
        grid = rows, triton.cdiv(columns, 32)
        kernel.sum_slots[grid](slots, self.first, totals, columns, depth, num_warps=warps)
        return totals


def _divide(
    tables: Tables, run: Launch, histories: Histories, strides: Integers
) -> tuple[Chunks, dict[str, _Slots], int]:
    """Give the chunks of learners, the slots of each table, and the length that the tapes need."""
    like, concepts, rows = tables.start, tables.start.shape[1], len(tables.keep)
    count = _MOST_CHUNKS
    while True:
        bounds = chunk_bounds(histories.offsets, count)
        first_learner = torch.as_tensor(bounds, device=like.device)
        chunk_of_answer = _runs(run.offsets[first_learner], len(run.activity))
        activities = _Slots.assign(run.activity, rows, chunk_of_answer)
        # With many concepts and many activities, fewer chunks keep the slots within memory.
        if activities.size <= max(_MOST_SLOT_CELLS // concepts, 2 * rows):
            break
        count = (len(bounds) - 1) // 2
    models = _Slots.assign(run.model, len(like), _runs(first_learner, len(run.model)))
    items = _Slots.assign(run.item, len(tables.item_slope), chunk_of_answer)
    longest_stretch = np.minimum(strides, histories.lengths)
    entries = offsets_of(np.maximum.reduceat(longest_stretch, bounds[:-1]))
    chunks = Chunks(
        first_learner=first_learner,
        first_entry=torch.as_tensor(entries, device=like.device),
        tape=like.new_empty(0),
        ability_tape=like.new_empty(0),
        model_slot=models.of_use,
        activity_slot=activities.of_use,
        item_slot=items.of_use,
    )
    slots = {
        **dict.fromkeys(("start", "forgetting", "rest_log_keep", "ability", "passing"), models),
        **dict.fromkeys(("evidence", "keep", "add", "slope", "difficulty"), activities),
        **dict.fromkeys(("item_slope", "item_difficulty"), items),
    }
    return chunks, slots, int(entries[-1])


def _runs(bounds: Tensor, length: int) -> Tensor:
    """The run that each of `length` places lies in."""
    return torch.searchsorted(bounds[1:], torch.arange(length, device=bounds.device), right=True)
