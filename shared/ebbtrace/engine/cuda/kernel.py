"""`model.step` and its checkpointed adjoint in Triton, laid out as in `cpu.kernel`.

A program walks one history at a time, with the K concepts across its threads: `j` numbers them,
padded to a power of two. Tensors arrive as pointers, and must be contiguous. Loops use `while`,
because Triton's interpreter cannot give `range` a loaded bound under NumPy 2.4.
"""

from typing import NamedTuple

import triton
import triton.language as tl
from torch import Tensor

from ebbtrace.model.dynamics import Tables

# Places in a row of `Tables.ability`, and its length.
RETENTION, LATE_GAIN, EARLY_GAIN, DELAY, ABILITY = map(tl.constexpr, range(5))


class Launch(NamedTuple):
    """The answers, and what the forward pass leaves for the backward one."""

    offsets: Tensor
    model: Tensor
    activity: Tensor
    item: Tensor
    gap: Tensor
    correct: Tensor
    stride: Tensor
    """[L] The number of answers between a learner's checkpoints."""
    first_checkpoint: Tensor
    """[L] The row of each learner's first checkpoint."""
    saved_mastery: Tensor
    """[checkpoints, K] Mastery at each checkpoint."""
    saved_ability: Tensor
    """[checkpoints] Ability at each checkpoint."""
    chance: Tensor
    """[N] p, the forecast. Keeping it spares the replay every sum over concepts."""


class Chunks(NamedTuple):
    """C runs of learners. Each has a tape, and a slot for the cotangent of each row it touches."""

    first_learner: Tensor
    """[C + 1] Each chunk's first learner, and then the end of the last chunk."""
    first_entry: Tensor
    """[C] Where each chunk's part of the tapes begins."""
    tape: Tensor
    """[entries, K] Mastery at each answer of the stretch that is being replayed."""
    ability_tape: Tensor
    """[entries] Ability at those same answers."""
    model_slot: Tensor
    """[L] The slot for the cotangents of each learner's model."""
    activity_slot: Tensor
    """[N] The slot for the cotangents of each answer's activity."""
    item_slot: Tensor
    """[N] The slot for the cotangents of each answer's item."""


@triton.jit
def _load(table: tl.tensor, row: tl.tensor, j: tl.tensor, K: tl.constexpr) -> tl.tensor:
    return tl.load(table + row.to(tl.int64) * K + j, mask=j < K, other=0)


@triton.jit
def _store(
    table: tl.tensor, row: tl.tensor, j: tl.tensor, K: tl.constexpr, vector: tl.tensor
) -> None:
    tl.store(table + row.to(tl.int64) * K + j, vector, mask=j < K)


@triton.jit
def _accumulate(
    table: tl.tensor, slot: tl.tensor, j: tl.tensor, K: tl.constexpr, vector: tl.tensor
) -> None:
    # The add is atomic only to avoid waiting for the old value. One writer fixes the order.
    tl.atomic_add(table + slot.to(tl.int64) * K + j, vector, mask=j < K, sem="relaxed")


@triton.jit
def _split_gap(gap: tl.tensor, REST_STEP: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    steps = tl.floor(gap / REST_STEP)
    return steps, tl.maximum(gap - steps * REST_STEP, 0.0)


@triton.jit
def _rest(
    forgetting: tl.tensor,
    rest_log_keep: tl.tensor,
    steps: tl.tensor,
    remainder: tl.tensor,
    SCHEME: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor]:
    """The share of mastery that a rest keeps, and −∂ log(share)/∂z of its last, partial step."""
    z = remainder * forgetting
    if SCHEME == "semi-implicit":
        kept = 1 / (1 + z)
        sensitivity = kept
    elif SCHEME == "exact":
        kept, sensitivity = tl.exp(-z), tl.full(z.shape, 1, z.dtype)
    else:
        tl.static_assert(SCHEME == "rk4")
        cubic = 1 - z * (1 - z * 0.5 * (1 - z / 3))
        kept = cubic + z * z * z * z / 24
        sensitivity = cubic / kept
    if steps > 0:
        kept *= tl.exp(steps * rest_log_keep)
    return kept, sensitivity


@triton.jit
def _learn(
    tables: Tables,
    activity: tl.tensor,
    j: tl.tensor,
    K: tl.constexpr,
    k: tl.tensor,
    surprise: tl.tensor,
) -> tl.tensor:
    """Give the mastery that follows an answer's evidence and practice."""
    k += surprise * (_load(tables.evidence, activity, j, K) * (k * (1 - k)))
    k = _load(tables.keep, activity, j, K) * k + _load(tables.add, activity, j, K)
    # Unlike `tl.clamp`, this lets NaN through, so that a diverged model shows as one.
    return tl.where(k < 0, 0, tl.where(k > 1, 1, k))


@triton.jit
def _ability_rates(tables: Tables, model: tl.tensor) -> tuple[tl.tensor, ...]:
    row = tables.ability + model * ABILITY
    late_gain, early_gain = tl.load(row + LATE_GAIN), tl.load(row + EARLY_GAIN)
    return tl.load(row + RETENTION), late_gain, early_gain, tl.load(row + DELAY)


@triton.jit
def forward(
    tables: Tables,
    run: Launch,
    logits: tl.tensor,
    K: tl.constexpr,
    WIDTH: tl.constexpr,
    SCHEME: tl.constexpr,
    REST_STEP: tl.constexpr,
) -> None:
    """Fill `logits` and `run`, with a program for each learner."""
    learner, j = tl.program_id(0), tl.arange(0, WIDTH)
    begin, end = tl.load(run.offsets + learner), tl.load(run.offsets + learner + 1)
    model, stride = tl.load(run.model + learner), tl.load(run.stride + learner)
    forgetting = _load(tables.forgetting, model, j, K)
    rest_log_keep = _load(tables.rest_log_keep, model, j, K)
    retention, late_gain, early_gain, delay = _ability_rates(tables, model)

    k = _load(tables.start, model, j, K)
    ability = tl.full((), 0, k.dtype)
    checkpoint, n = tl.load(run.first_checkpoint + learner), begin
    while n < end:
        _store(run.saved_mastery, checkpoint, j, K, k)
        tl.store(run.saved_ability + checkpoint, ability)
        checkpoint += 1
        high = tl.minimum(n + stride, end)
        while n < high:
            activity, item = tl.load(run.activity + n), tl.load(run.item + n)
            steps, remainder = _split_gap(tl.load(run.gap + n), REST_STEP)
            k *= _rest(forgetting, rest_log_keep, steps, remainder, SCHEME)[0]

            level = tl.sum(k * _load(tables.weights, activity, j, K))
            slope = tl.load(tables.slope + activity) * tl.load(tables.item_slope + item)
            offset = ability - tl.load(tables.difficulty + activity)
            logit = slope * (level - 0.5) + offset - tl.load(tables.item_difficulty + item)
            chance = 1 / (1 + tl.exp(-logit))
            tl.store(logits + n, logit)
            tl.store(run.chance + n, chance)

            surprise = tl.load(run.correct + n) - chance
            k = _learn(tables, activity, j, K, k, surprise)
            gain = late_gain + early_gain / (n - begin + 1 + delay)
            ability = retention * ability + gain * surprise
            n += 1


@triton.jit
def backward(
    tables: Tables,
    run: Launch,
    chunks: Chunks,
    d_logits: tl.tensor,
    d: Tables,
    K: tl.constexpr,
    WIDTH: tl.constexpr,
    SCHEME: tl.constexpr,
    REST_STEP: tl.constexpr,
) -> None:
    """Add the cotangents to `d`, whose rows are slots, with a program for each chunk."""
    chunk, j = tl.program_id(0), tl.arange(0, WIDTH)
    learner = tl.load(chunks.first_learner + chunk)
    first_entry = tl.load(chunks.first_entry + chunk)
    while learner < tl.load(chunks.first_learner + chunk + 1):
        begin, end = tl.load(run.offsets + learner), tl.load(run.offsets + learner + 1)
        model, stride = tl.load(run.model + learner), tl.load(run.stride + learner)
        forgetting = _load(tables.forgetting, model, j, K)
        rest_log_keep = _load(tables.rest_log_keep, model, j, K)
        retention, late_gain, early_gain, delay = _ability_rates(tables, model)

        d_k = tl.full((WIDTH,), 0, forgetting.dtype)
        d_forgetting, d_rest_log_keep = d_k, d_k
        d_ability = tl.full((), 0, forgetting.dtype)
        d_retention, d_late_gain, d_early_gain, d_delay = d_ability, d_ability, d_ability, d_ability
        stretch = (end - begin - 1) // stride
        while stretch >= 0:
            low = begin + stretch * stride
            high = tl.minimum(low + stride, end)

            # Tape the states from which the stretch's answers were forecast.
            checkpoint = tl.load(run.first_checkpoint + learner) + stretch
            k = _load(run.saved_mastery, checkpoint, j, K)
            ability = tl.load(run.saved_ability + checkpoint)
            n = low
            while n < high:
                steps, remainder = _split_gap(tl.load(run.gap + n), REST_STEP)
                k *= _rest(forgetting, rest_log_keep, steps, remainder, SCHEME)[0]
                _store(chunks.tape, first_entry + n - low, j, K, k)
                tl.store(chunks.ability_tape + first_entry + n - low, ability)
                surprise = tl.load(run.correct + n) - tl.load(run.chance + n)
                k = _learn(tables, tl.load(run.activity + n), j, K, k, surprise)
                gain = late_gain + early_gain / (n - begin + 1 + delay)
                ability = retention * ability + gain * surprise
                n += 1
            # Threads read from the tape what others wrote to it.
            tl.debug_barrier()

            while n > low:
                n -= 1
                activity, item = tl.load(run.activity + n), tl.load(run.item + n)
                slot, item_slot = tl.load(chunks.activity_slot + n), tl.load(chunks.item_slot + n)
                chance = tl.load(run.chance + n)
                surprise = tl.load(run.correct + n) - chance
                k = _load(chunks.tape, first_entry + n - low, j, K)
                ability = tl.load(chunks.ability_tape + first_entry + n - low)
                weights = _load(tables.weights, activity, j, K)

                # Practice and evidence.
                evidence, spread = _load(tables.evidence, activity, j, K), k * (1 - k)
                push = surprise * evidence
                _accumulate(d.add, slot, j, K, d_k)
                _accumulate(d.keep, slot, j, K, d_k * (k + push * spread))
                d_k *= _load(tables.keep, activity, j, K)
                _accumulate(d.evidence, slot, j, K, d_k * spread * surprise)
                d_surprise = tl.sum(d_k * spread * evidence)
                d_k *= 1 + push * (1 - 2 * k)

                # Ability.
                d_gain, fading = d_ability * surprise, 1 / (n - begin + 1 + delay)
                d_retention += d_ability * ability
                d_late_gain += d_gain
                d_early_gain += d_gain * fading
                d_delay -= d_gain * early_gain * fading * fading

                # The forecast.
                d_chance = -(d_surprise + d_ability * (late_gain + early_gain * fading))
                d_logit = tl.load(d_logits + n) + d_chance * (chance * (1 - chance))
                d_ability = retention * d_ability + d_logit
                slope = tl.load(tables.slope + activity)
                item_slope = tl.load(tables.item_slope + item)
                d_slope = d_logit * (tl.sum(k * weights) - 0.5)
                tl.atomic_add(d.slope + slot, d_slope * item_slope, sem="relaxed")
                tl.atomic_add(d.difficulty + slot, -d_logit, sem="relaxed")
                tl.atomic_add(d.item_slope + item_slot, d_slope * slope, sem="relaxed")
                tl.atomic_add(d.item_difficulty + item_slot, -d_logit, sem="relaxed")
                d_k += d_logit * (slope * item_slope) * weights

                # Rest.
                steps, remainder = _split_gap(tl.load(run.gap + n), REST_STEP)
                kept, sensitivity = _rest(forgetting, rest_log_keep, steps, remainder, SCHEME)
                d_log_kept = d_k * k
                d_forgetting -= d_log_kept * sensitivity * remainder
                d_rest_log_keep += d_log_kept * steps
                d_k *= kept
            tl.debug_barrier()
            stretch -= 1

        model_slot = tl.load(chunks.model_slot + learner)
        _accumulate(d.start, model_slot, j, K, d_k)
        _accumulate(d.forgetting, model_slot, j, K, d_forgetting)
        _accumulate(d.rest_log_keep, model_slot, j, K, d_rest_log_keep)
        d_rates = d.ability + model_slot * ABILITY
        tl.atomic_add(d_rates + RETENTION, d_retention, sem="relaxed")
        tl.atomic_add(d_rates + LATE_GAIN, d_late_gain, sem="relaxed")
        tl.atomic_add(d_rates + EARLY_GAIN, d_early_gain, sem="relaxed")
        tl.atomic_add(d_rates + DELAY, d_delay, sem="relaxed")
        learner += 1


@triton.jit
def sum_slots(
    slots: tl.tensor,
    first_slot: tl.tensor,
    totals: tl.tensor,
    COLUMNS: tl.constexpr,
    DEPTH: tl.constexpr,
) -> None:
    """Add up the slots of each row, `DEPTH` at a time, with a program for 32 columns of a row."""
    row, j = tl.program_id(0), tl.program_id(1) * 32 + tl.arange(0, 32)
    low, end = tl.load(first_slot + row), tl.load(first_slot + row + 1)
    partial = tl.full((DEPTH, 32), 0, totals.dtype.element_ty)
    while low < end:
        slot = low + tl.arange(0, DEPTH)[:, None]
        partial += tl.load(slots + slot * COLUMNS + j, mask=(slot < end) & (j < COLUMNS), other=0)
        low += DEPTH
    _store(totals, row, j, COLUMNS, tl.sum(partial, 0))
