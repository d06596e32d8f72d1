"""The fused CPU kernel: packing its tables, and sharing the learners among threads."""

import math

import numpy as np
import torch
from torch import Tensor

from ebbtrace.arrays import Floats, Integers
from ebbtrace.engine.chunks import aligned_zeros, as_index, by_chunk, summed_by_chunk
from ebbtrace.engine.cpu import kernel
from ebbtrace.engine.cpu.kernel import Packed, Scratch, Sweep
from ebbtrace.engine.cpu.lanes import LANES
from ebbtrace.engine.histories import Histories
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.dynamics import Tables

FIELDS = (
    frozenset(
        (
            "mastery",
            "ability",
            "answers",
            "start",
            "forgetting",
            "rest_log_keep",
            "weights",
            "evidence",
        )
    )
    | {"keep", "add", "slope", "difficulty", "item_slope", "item_difficulty"}
    | {"passing", "knack", "aptitude"}
)
"""The fields of `State` and `Tables` that the kernel was written for."""

# The tapes aim to hold this many values, so that they stay in a core's own cache.
_TAPE_CELLS = 1 << 16


def logits(
    tables: Tables, histories: Histories, architecture: Architecture, stride: int | None = None
) -> Tensor:
    """Forecast as `reference.logits`, with no gradient. `stride` sets the tape's length."""
    packed, run = pack(tables), plan(tables, histories, architecture)

    def advance(first: int, last: int) -> None:
        kernel.forecast(packed, run, *prepare(packed, run, first, last, stride))

    list(by_chunk(advance, histories))
    return torch.from_numpy(run.logits)


def pull_back(
    tables: Tables, histories: Histories, architecture: Architecture, stride: int | None = None
) -> tuple[Tensor, Tables]:
    """The logits, and the gradient of their summed log loss with respect to each table."""
    packed, run = pack(tables), plan(tables, histories, architecture)

    def reverse(first: int, last: int, d: list[Floats], first_rows: tuple[int, int]) -> None:
        scratch, learners = prepare(packed, run, first, last, stride)
        kernel.pull_back(packed, run, scratch, learners, Packed(*d), first_rows)

    axes = ("model", "model", "activity", "activity", "item")
    total = Packed(*summed_by_chunk(reverse, histories, packed, axes))
    return torch.from_numpy(run.logits), _unpack(total, tables)


def plan(tables: Tables, histories: Histories, architecture: Architecture) -> Sweep:
    found = tables.start.new_empty(2, len(histories)).numpy()
    return Sweep(
        offsets=histories.offsets,
        model=as_index(histories.model),
        activity=as_index(histories.activity),
        item=as_index(histories.item),
        gap=histories.gap,
        correct=histories.correct,
        scheme=kernel.SCHEME_CODES[architecture.scheme],
        rest_step=architecture.rest_step,
        logits=found[0],
        chance=found[1],
    )


def prepare(
    packed: Packed, run: Sweep, first: int, last: int, stride: int | None
) -> tuple[Scratch, Integers]:
    """Allocate working memory for a chunk of learners, and order them longest history first."""
    lengths, like = np.diff(run.offsets[first : last + 1]), packed.models
    longest, width = int(lengths.max()), like.shape[2]
    stride = stride or min(max(math.isqrt(longest), _TAPE_CELLS // (LANES * 2 * width)), longest)
    taped, saved = (LANES, stride + 1), (LANES, longest // stride)
    scratch = Scratch(
        tape=aligned_zeros(like, *taped, 2 * width),
        ability_tape=np.empty(taped),
        saved_mastery=aligned_zeros(like, *saved, 2 * width),
        saved_ability=np.empty(saved),
        chance=aligned_zeros(like, LANES),
        d_state=aligned_zeros(like, 3 * width),
        knack=aligned_zeros(like, LANES, width),
        aptitude=np.empty(LANES),
    )
    return scratch, (first + np.argsort(-lengths, kind="stable")).astype(np.uint64)


def padded(*parts: Tensor) -> Floats:
    """Stack parts that are each [rows, K] into one zero-padded array of [rows, parts, W]."""
    first, *_ = arrays = [part.detach().numpy() for part in parts]
    packed = aligned_zeros(first, len(first), len(parts), -(-first.shape[1] // LANES) * LANES)
    np.stack(arrays, axis=1, out=packed[..., : first.shape[1]])
    return packed


def pack(tables: Tables) -> Packed:
    def doubles(*parts: Tensor) -> Floats:
        return np.stack([part.detach().numpy() for part in parts], axis=1, dtype=np.float64)

    share, rate, log_keep = tables.passing.T
    return Packed(
        models=padded(tables.start, tables.forgetting, -torch.expm1(tables.rest_log_keep)),
        ability=doubles(*tables.ability.T, share, rate, -torch.expm1(log_keep)),
        activities=padded(tables.evidence, tables.keep, tables.add, tables.weights),
        activity_scalars=doubles(tables.slope, tables.difficulty),
        items=doubles(tables.item_slope, tables.item_difficulty),
    )


def _unpack(packed: Packed, like: Tables) -> Tables:
    concepts = like.start.shape[1]
    models, ability, activities, scalars, items = (
        torch.from_numpy(part).to(like.start.dtype) for part in packed
    )
    by_model = models[..., :concepts].unbind(1)
    evidence, keep, add, weights = activities[..., :concepts].unbind(1)
    return Tables._make(
        (
            *by_model,
            *ability.split(like.ability.shape[1], 1),
            weights,
            evidence,
            keep,
            add,
            *scalars.T,
            *items.T,
        )
    )
