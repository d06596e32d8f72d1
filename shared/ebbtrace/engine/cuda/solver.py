"""The fused Triton kernel under torch autograd.

It plans nothing on the CPU and never waits for the card, so a CUDA graph can record it. Its sums
are those of `engine.summing`, so the same input gives the same gradient, to the bit.
"""

import math
from typing import Any

import torch
import triton
from torch import Tensor
from torch.autograd.function import once_differentiable

from ebbtrace.engine.cuda import kernel
from ebbtrace.engine.cuda.kernel import Launch, Packed, Work
from ebbtrace.engine.histories import Histories
from ebbtrace.engine.protocol import RATE_TABLES
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.dynamics import Tables

_MOST_PROGRAMS = 4096
"""This many fill a large card."""
_MOST_TAPE_CELLS = 1 << 27
_CONCEPTS_PER_WARP = 128
# Closer checkpoints than this cost more in memory traffic than the tape that they save.
_LEAST_STRIDE = 32
# Copies of a table's cotangents keep programs apart, for as long as they fit in the card's cache.
_MOST_COPIES, _MOST_COPIED_CELLS = 64, 1 << 18
_WITH_COTANGENTS = {
    "model": ("start", "forgetting", "rest_log_keep", "rates"),
    "activity": ("evidence", "keep", "add", "slope", "difficulty"),
    "item": ("item_slope", "item_difficulty"),
}


def logits(
    tables: Tables, histories: Histories, architecture: Architecture, stride: int | None = None
) -> Tensor:
    """Forecast as `reference.logits`. `stride` replaces the √N answers between checkpoints."""
    longest = histories.longest
    stride = stride or min(max(math.isqrt(longest), _LEAST_STRIDE), longest)
    with torch.cuda.device_of(tables.start):
        named = tables._asdict()
        named["rates"] = torch.stack([named[name] for name in RATE_TABLES], dim=1)
        parts = (named[name].contiguous() for name in Packed._fields)
        result: Tensor = _Solve.apply(histories, architecture, stride, *parts)  # type: ignore[no-untyped-call]
    return result


class _Solve(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, histories: Histories, architecture: Architecture, stride: int, *parts: Tensor
    ) -> Tensor:
        tables = Packed(*parts)
        run = _launch(tables.start, histories, stride)
        options = _options(tables.start.shape[1], architecture) | {"stride": stride}
        # A padded batch has answers that belong to no learner.
        result = torch.zeros_like(run.chance)
        kernel.forward[(len(run.model),)](tables, run, result, **options)
        ctx.save_for_backward(*parts)
        ctx.run, ctx.options = run, options
        return result

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_logits: Tensor) -> tuple[Tensor | None, ...]:
        tables, learners, stride = (
            Packed(*ctx.saved_tensors),
            len(ctx.run.model),
            ctx.options["stride"],
        )
        like, concepts = tables.start, tables.start.shape[1]
        programs = min(learners, _MOST_PROGRAMS, max(_MOST_TAPE_CELLS // (stride * concepts), 1))
        work = Work(
            taken=like.new_zeros(1, dtype=torch.int32),
            tape=like.new_empty(programs, stride, 2, concepts),
            form_tape=like.new_empty(programs, stride),
        )
        largest = {"model": like, "activity": tables.keep, "item": tables.item_slope}
        copies = {
            axis: min(max(_MOST_COPIED_CELLS // table.numel(), 1), _MOST_COPIES, programs)
            for axis, table in largest.items()
        }
        d = {
            name: like.new_zeros(len(table), copies[axis], *table.shape[1:], dtype=torch.float64)
            for axis, names in _WITH_COTANGENTS.items()
            for name in names
            for table in [getattr(tables, name)]
        }
        kernel.backward[(programs,)](
            *(tables, ctx.run, work, d_logits.contiguous(), tables._replace(**d), learners),
            **{f"{axis}_copies": count for axis, count in copies.items()},
            **ctx.options,
        )
        totals = (d[name].sum(1).to(like) if name in d else None for name in Packed._fields)
        return None, None, None, *totals


def _launch(like: Tensor, histories: Histories, stride: int) -> Launch:
    model, correct = histories.column("model", like), histories.column("correct", like)
    # A learner's checkpoints begin at row `first answer // stride + learner`, which leaves room.
    checkpoints = len(correct) // stride + len(model)
    return Launch(
        offsets=histories.column("offsets", like),
        model=model,
        activity=histories.column("activity", like),
        item=histories.column("item", like),
        gap=histories.column("gap", like),
        correct=correct,
        saved_level=like.new_empty(checkpoints, 2, like.shape[1]),
        saved_form=like.new_empty(checkpoints),
        chance=torch.empty_like(correct),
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
