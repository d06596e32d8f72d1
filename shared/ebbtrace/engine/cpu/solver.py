"""The CPU's kernel on tables that torch has built: packing them, and sharing out the learners."""

import math

import numpy as np
import torch
from torch import Tensor

from ebbtrace.arrays import Floats, Integers, offsets_of
from ebbtrace.engine.chunks import aligned_zeros, by_chunk, summed_by_chunk
from ebbtrace.engine.cpu import kernel
from ebbtrace.engine.cpu.compiling import plain
from ebbtrace.engine.cpu.kernel import Packed, Scratch, Sweep
from ebbtrace.engine.cpu.lanes import LANES, SPAN
from ebbtrace.engine.cpu.rests import SCHEME_CODES
from ebbtrace.engine.histories import Histories
from ebbtrace.engine.written_for import RATE_TABLES
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.dynamics import Tables

# The tape may hold this many values. Even outside the cache, reading beats a replay.
_TAPE_CELLS = 1 << 22


def logits(
    tables: Tables, histories: Histories, architecture: Architecture, stride: int | None = None
) -> Tensor:
    """Forecast as `reference.logits`, with no gradient. `stride` sets the tape's length."""
    packed, run = pack(tables), plan(tables, histories, architecture)
    unused = cotangents_like(Packed(*(part[:0] for part in packed)))

    def advance(first: int, last: int) -> None:
        _sweep(packed, run, first, last, stride, unused, None)

    list(by_chunk(advance, histories.offsets))
    return torch.from_numpy(run.logits)


def pull_back(
    tables: Tables, histories: Histories, architecture: Architecture, stride: int | None = None
) -> tuple[Tensor, Tables]:
    """The logits, and the gradient of their summed log loss with respect to each table."""
    packed, run = pack(tables), plan(tables, histories, architecture)

    def reverse(first: int, last: int, d: list[Floats], first_rows: tuple[int, int]) -> None:
        _sweep(packed, run, first, last, stride, Packed(*d), first_rows)

    axes = ("model", "model", "activity", "activity", "item")
    total = Packed(*summed_by_chunk(reverse, histories, cotangents_like(packed), axes))
    return torch.from_numpy(run.logits), _unpack(total, tables)


def _sweep(
    packed: Packed,
    run: Sweep,
    first: int,
    last: int,
    stride: int | None,
    d: Packed,
    first_rows: tuple[int, int] | None,
) -> None:
    lengths, width = np.diff(run.offsets[first : last + 1]), packed.models.shape[2]
    scratch = new_scratch(packed.models, len(lengths), width, int(lengths.max()), stride)
    learners = first + np.argsort(-lengths, kind="stable")
    tables, d = (Packed(*(part.ravel() for part in each)) for each in (packed, d))
    kernel.sweep(tables, run, scratch, learners, width, d, first_rows or (0, 0), bool(first_rows))


def plan(tables: Tables, histories: Histories, architecture: Architecture) -> Sweep:
    activity, members = np.nonzero(tables.weights.detach().numpy())
    first_member = offsets_of(np.bincount(activity, minlength=len(tables.weights)))
    return Sweep(
        *columns(histories),
        first_member=first_member.astype(np.int32),
        members=members.astype(np.int32),
        scheme=SCHEME_CODES[architecture.scheme],
        rest_step=architecture.rest_step,
        logits=tables.start.new_empty(len(histories)).numpy(),
    )


def columns(histories: Histories) -> tuple[Integers, Integers, Integers, Integers, Floats, Floats]:
    """Give the first fields of `Sweep`."""
    return (
        plain(histories.offsets, np.int64),
        plain(histories.model, np.int32),
        plain(histories.activity, np.int32),
        plain(histories.item, np.int32),
        plain(histories.gap, np.float64),
        plain(histories.correct, np.float64),
    )


def new_scratch(
    like: Floats, learners: int, width: int, longest: int, stride: int | None = None
) -> Scratch:
    rows = min(learners, LANES)
    states, sums = 2 * rows * width, 2 * LANES + rows * width
    fitting = _TAPE_CELLS // (states + kernel.TURN)
    stride = stride or min(max(math.isqrt(longest), fitting), longest)
    sizes = (
        stride * kernel.TURN,
        sums,
        (longest - 1) // stride * (states + sums),
        rows * 3 * (width + LANES),
        2 * width,
        kernel.LANE_VALUES,
    )
    floats = (aligned_zeros(like, size) for size in sizes)
    spans = width // SPAN
    integers = (np.zeros(n, np.int64) for n in (kernel.ROW_FACTS, 2 * rows * (spans + 1) + spans))
    # Most of a tape is never written, and so need never be given memory.
    tape = torch.from_numpy(like).new_empty((stride + 1) * states).numpy()
    return Scratch._make((stride, tape, *floats, *integers))


def whole_vectors(concepts: int) -> int:
    return -(-concepts // LANES) * LANES


def pack(tables: Tables) -> Packed:
    def padded(*parts: Tensor) -> Floats:
        first, *_ = arrays = [part.detach().numpy() for part in parts]
        packed = aligned_zeros(first, len(first), len(parts), whole_vectors(first.shape[1]))
        np.stack(arrays, axis=1, out=packed[..., : first.shape[1]])
        return packed

    return Packed(
        models=padded(tables.start, tables.forgetting, tables.rest_log_keep),
        rates=_beside(*(getattr(tables, name) for name in RATE_TABLES)),
        activities=padded(tables.evidence, tables.keep, tables.add),
        scalars=_beside(tables.slope, tables.difficulty, tables.weights.amax(1)),
        items=_beside(tables.item_slope, tables.item_difficulty),
    )


def cotangents_like(packed: Packed) -> Packed:
    """Single numbers are summed over very many answers, and so in double precision."""
    names = ("rates", "scalars", "items")
    return packed._replace(**{name: np.zeros(getattr(packed, name).shape) for name in names})


def _beside(*parts: Tensor) -> Floats:
    return torch.stack(parts, dim=1).detach().numpy()


def _unpack(packed: Packed, like: Tables) -> Tables:
    concepts = like.start.shape[1]
    models, rates, activities, scalars, items = (
        torch.from_numpy(part).to(like.start.dtype) for part in packed
    )
    start, forgetting, rest_log_keep = models[..., :concepts].unbind(1)
    evidence, keep, add = activities[..., :concepts].unbind(1)
    return Tables(
        start=start,
        forgetting=forgetting,
        rest_log_keep=rest_log_keep,
        weights=torch.zeros_like(like.weights),
        evidence=evidence,
        keep=keep,
        add=add,
        slope=scalars[:, kernel.SLOPE],
        difficulty=scalars[:, kernel.DIFFICULTY],
        item_slope=items[:, kernel.SLOPE],
        item_difficulty=items[:, kernel.DIFFICULTY],
        **dict(zip(RATE_TABLES, rates.unbind(1), strict=True)),
    )
