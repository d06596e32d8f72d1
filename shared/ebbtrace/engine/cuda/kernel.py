"""`model.step` and its checkpointed adjoint in Triton, with checkpoints as in `cpu.kernel`.

A program walks one history at a time, with the K concepts across its threads: `j` numbers them,
padded to a power of two. Only that is compiled in, as K differs from piece to piece. Tensors
arrive as pointers, and must be contiguous. Loops use `while`, because Triton's interpreter cannot
give `range` a loaded bound under NumPy 2.4.
"""

from typing import NamedTuple

import triton
import triton.language as tl
from torch import Tensor

from ebbtrace.engine import summing
from ebbtrace.model import step

# Places in a row of `Packed.rates`, and its length.
RETENTION, LATE_GAIN, EARLY_GAIN, DELAY = map(tl.constexpr, range(4))
APTITUDE_GAIN, APTITUDE_DELAY, KNACK_GAIN = map(tl.constexpr, range(4, 7))
SHARE, RATE, LOG_KEEP, RATES = map(tl.constexpr, range(7, 11))
STUDY, GRID_SHIFT = tl.constexpr(step.STUDY), tl.constexpr(summing.GRID_SHIFT)


class Packed(NamedTuple):
    """`Tables` or their cotangents. One tensor for all the rates spares a launch for each."""

    start: Tensor
    forgetting: Tensor
    rest_log_keep: Tensor
    rates: Tensor
    """[models, RATES] The tables that have one number for each model."""
    weights: Tensor
    evidence: Tensor
    keep: Tensor
    add: Tensor
    slope: Tensor
    difficulty: Tensor
    item_slope: Tensor
    item_difficulty: Tensor


class Launch(NamedTuple):
    """The answers, and what the forward pass leaves for the backward one."""

    offsets: Tensor
    model: Tensor
    activity: Tensor
    item: Tensor
    gap: Tensor
    correct: Tensor
    saved_level: Tensor
    """[checkpoints, 2, K] The level and its passing part at each checkpoint."""
    saved_form: Tensor
    """[checkpoints] Form at each checkpoint."""
    chance: Tensor
    """[N] p, the forecast. Keeping it spares the replay every sum over concepts."""


class Work(NamedTuple):
    """What the backward pass's programs work with. Each has a tape, and takes learners in turn."""

    taken: Tensor
    """[1] How many learners have been taken."""
    tape: Tensor
    """[programs, stride, 2, K] The level and its passing part at each answer of a stretch."""
    form_tape: Tensor
    """[programs, stride] Form at those same answers."""


@triton.jit
def _load(table: tl.tensor, row: tl.tensor, j: tl.tensor, K: tl.tensor) -> tl.tensor:
    return tl.load(table + row.to(tl.int64) * K + j, mask=j < K, other=0)


@triton.jit
def _store(table: tl.tensor, row: tl.tensor, j: tl.tensor, K: tl.tensor, vector: tl.tensor) -> None:
    tl.store(table + row.to(tl.int64) * K + j, vector, mask=j < K)


@triton.jit
def _add(place: tl.tensor, value: tl.tensor, mask: tl.tensor = None) -> None:
    """Add to a sum in double precision, on the grid that `summing` describes."""
    term = value.to(tl.float64)
    if value.dtype == tl.float32:
        term = (term + GRID_SHIFT) - GRID_SHIFT
    tl.atomic_add(place, term, mask=mask, sem="relaxed")


@triton.jit
def _accumulate(
    table: tl.tensor, slot: tl.tensor, j: tl.tensor, K: tl.tensor, vector: tl.tensor
) -> None:
    _add(table + slot.to(tl.int64) * K + j, vector, j < K)


@triton.jit
def _answer(
    tables: Packed, run: Launch, n: tl.tensor, j: tl.tensor, K: tl.tensor
) -> tuple[tl.tensor, ...]:
    """Load what a step needs. Loops ask one answer ahead, so that they never wait for memory."""
    activity = tl.load(run.activity + n)
    evidence, keep = _load(tables.evidence, activity, j, K), _load(tables.keep, activity, j, K)
    add = _load(tables.add, activity, j, K)
    return tl.load(run.gap + n), tl.load(run.correct + n), evidence, keep, add


@triton.jit
def _question(
    tables: Packed, run: Launch, n: tl.tensor, j: tl.tensor, K: tl.tensor
) -> tuple[tl.tensor, ...]:
    """Load what a forecast needs: q / |q|, and the activity's and the item's parts of β and δ."""
    activity, item = tl.load(run.activity + n), tl.load(run.item + n)
    slope, item_slope = tl.load(tables.slope + activity), tl.load(tables.item_slope + item)
    own, of_item = tl.load(tables.difficulty + activity), tl.load(tables.item_difficulty + item)
    return _load(tables.weights, activity, j, K), slope, item_slope, own, of_item


@triton.jit
def _taped(
    work: Work,
    run: Launch,
    d_logits: tl.tensor,
    n: tl.tensor,
    to_entry: tl.tensor,
    j: tl.tensor,
    K: tl.tensor,
) -> tuple[tl.tensor, ...]:
    """Load the state that an answer was forecast from, p, its logit's cotangent, and its rows."""
    entry = n + to_entry
    k, f = _load(work.tape, 2 * entry, j, K), _load(work.tape, 2 * entry + 1, j, K)
    form, chance = tl.load(work.form_tape + entry), tl.load(run.chance + n)
    activity, item = tl.load(run.activity + n), tl.load(run.item + n)
    return k, f, form, chance, tl.load(d_logits + n), activity, item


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
    """The share of the level that a rest keeps, and −∂ log(share)/∂z of its last, partial step."""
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
def _fade(
    rates: tl.tuple, gap: tl.tensor, SCHEME: tl.constexpr, REST_STEP: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """The share of the whole level that a rest keeps, and the further share of its passing part."""
    steps, remainder = _split_gap(gap, REST_STEP)
    kept = _rest(rates[0], rates[1], steps, remainder, SCHEME)[0]
    return kept, _rest(rates[2], rates[3], steps, remainder, SCHEME)[0]


@triton.jit
def _fading_rates(
    tables: Packed, model: tl.tensor, j: tl.tensor, K: tl.tensor
) -> tuple[tl.tensor, ...]:
    """Λ and Φ for each concept, each followed by log m of a whole step."""
    forgetting, row = _load(tables.forgetting, model, j, K), tables.rates + model * RATES
    zero = tl.zeros_like(forgetting)
    rate, log_keep = zero + tl.load(row + RATE), zero + tl.load(row + LOG_KEEP)
    return forgetting, _load(tables.rest_log_keep, model, j, K), rate, log_keep


@triton.jit
def _surprise(correct: tl.tensor, chance: tl.tensor) -> tl.tensor:
    return tl.where(correct == STUDY, 0, correct - chance)


@triton.jit
def _learn(
    evidence: tl.tensor,
    keep: tl.tensor,
    add: tl.tensor,
    k: tl.tensor,
    f: tl.tensor,
    surprise: tl.tensor,
    share: tl.tensor,
) -> tuple[tl.tensor, tl.tensor]:
    """Give the level and its passing part after evidence and practice."""
    factor = 1 + surprise * evidence * (1 - k)
    f = (keep + add) * factor * f + share * add * (1 - factor * k)
    k = keep * factor * k + add
    # Unlike `tl.clamp`, this lets NaN through, so that a diverged model shows as one.
    return tl.where(k < 0, 0, tl.where(k > 1, 1, k)), f


@triton.jit
def _form_rates(tables: Packed, model: tl.tensor) -> tuple[tl.tensor, ...]:
    row = tables.rates + model * RATES
    late_gain, early_gain = tl.load(row + LATE_GAIN), tl.load(row + EARLY_GAIN)
    return tl.load(row + RETENTION), late_gain, early_gain, tl.load(row + DELAY)


@triton.jit
def _lasting_rates(tables: Packed, model: tl.tensor) -> tuple[tl.tensor, ...]:
    row = tables.rates + model * RATES
    gain, delay = tl.load(row + APTITUDE_GAIN), tl.load(row + APTITUDE_DELAY)
    return gain, delay, tl.load(row + KNACK_GAIN), tl.load(row + SHARE)


@triton.jit(do_not_specialize=["stride"])
def forward(
    tables: Packed,
    run: Launch,
    logits: tl.tensor,
    stride: tl.tensor,
    K: tl.tensor,
    WIDTH: tl.constexpr,
    SCHEME: tl.constexpr,
    REST_STEP: tl.constexpr,
) -> None:
    """Fill `logits` and `run`, with a program for each learner."""
    learner, j = tl.program_id(0), tl.arange(0, WIDTH)
    begin, end = tl.load(run.offsets + learner), tl.load(run.offsets + learner + 1)
    model = tl.load(run.model + learner)
    rates = _fading_rates(tables, model, j, K)
    aptitude_gain, aptitude_delay, knack_gain, share = _lasting_rates(tables, model)
    retention, late_gain, early_gain, delay = _form_rates(tables, model)

    k = _load(tables.start, model, j, K)
    f, knack = tl.zeros_like(k), tl.zeros_like(k)
    form, aptitude = tl.full((), 0, k.dtype), tl.full((), 0, k.dtype)
    checkpoint, n, first = begin // stride + learner, begin, tl.minimum(begin, end - 1)
    answer, question = _answer(tables, run, first, j, K), _question(tables, run, first, j, K)
    while n < end:
        _store(run.saved_level, 2 * checkpoint, j, K, k)
        _store(run.saved_level, 2 * checkpoint + 1, j, K, f)
        tl.store(run.saved_form + checkpoint, form)
        checkpoint += 1
        high = tl.minimum(n + stride, end)
        while n < high:
            gap, correct, evidence, keep, add = answer
            weights, slope, item_slope, difficulty, item_difficulty = question
            ahead = tl.minimum(n + 1, end - 1)
            answer = _answer(tables, run, ahead, j, K)
            question = _question(tables, run, ahead, j, K)
            kept, stayed = _fade(rates, gap, SCHEME, REST_STEP)
            k, f = kept * (k - f * (1 - stayed)), kept * stayed * f

            slope *= item_slope
            offset = form + aptitude - 0.5 * slope - difficulty - item_difficulty
            logit = tl.sum(weights * (slope * k + knack)) + offset
            chance = 1 / (1 + tl.exp(-logit))
            tl.store(logits + n, logit)
            tl.store(run.chance + n, chance)

            surprise = _surprise(correct, chance)
            k, f = _learn(evidence, keep, add, k, f, surprise, share)
            knack += knack_gain * surprise * weights
            aptitude += aptitude_gain / (n - begin + 1 + aptitude_delay) * surprise
            gain = late_gain + early_gain / (n - begin + 1 + delay)
            form = retention * form + gain * surprise
            n += 1


@triton.jit(
    do_not_specialize=["learners", "stride", "model_copies", "activity_copies", "item_copies"]
)
def backward(
    tables: Packed,
    run: Launch,
    work: Work,
    d_logits: tl.tensor,
    d: Packed,
    learners: tl.tensor,
    stride: tl.tensor,
    model_copies: tl.tensor,
    activity_copies: tl.tensor,
    item_copies: tl.tensor,
    K: tl.tensor,
    WIDTH: tl.constexpr,
    SCHEME: tl.constexpr,
    REST_STEP: tl.constexpr,
) -> None:
    """Add the cotangents to `d`. Its rows have copies, so that programs seldom meet at one."""
    program, j = tl.program_id(0), tl.arange(0, WIDTH)
    first_entry = program * stride
    copy, item_copy = program % activity_copies, program % item_copies
    learner = tl.atomic_add(work.taken, 1, sem="relaxed")
    while learner < learners:
        begin, end = tl.load(run.offsets + learner), tl.load(run.offsets + learner + 1)
        model = tl.load(run.model + learner)
        rates = _fading_rates(tables, model, j, K)
        aptitude_gain, aptitude_delay, knack_gain, share = _lasting_rates(tables, model)
        retention, late_gain, early_gain, delay = _form_rates(tables, model)

        d_k = tl.full((WIDTH,), 0, share.dtype)
        d_f, d_knack, d_forgetting, d_rest_log_keep = d_k, d_k, d_k, d_k
        d_knack_gain, d_share, d_rate, d_log_keep = d_k, d_k, d_k, d_k
        d_form = tl.full((), 0, share.dtype)
        d_aptitude, d_aptitude_gain, d_aptitude_delay = d_form, d_form, d_form
        d_retention, d_late_gain, d_early_gain, d_delay = d_form, d_form, d_form, d_form
        stretch = tl.cdiv(end - begin, stride) - 1
        while stretch >= 0:
            low = begin + stretch * stride
            high = tl.minimum(low + stride, end)

            # Tape the states from which the stretch's answers were forecast.
            checkpoint = begin // stride + learner + stretch
            k = _load(run.saved_level, 2 * checkpoint, j, K)
            f = _load(run.saved_level, 2 * checkpoint + 1, j, K)
            form = tl.load(run.saved_form + checkpoint)
            n = low
            answer, next_chance = _answer(tables, run, n, j, K), tl.load(run.chance + n)
            while n < high:
                gap, correct, evidence, keep, add = answer
                surprise, ahead = _surprise(correct, next_chance), tl.minimum(n + 1, high - 1)
                answer, next_chance = _answer(tables, run, ahead, j, K), tl.load(run.chance + ahead)
                kept, stayed = _fade(rates, gap, SCHEME, REST_STEP)
                k, f = kept * (k - f * (1 - stayed)), kept * stayed * f
                _store(work.tape, 2 * (first_entry + n - low), j, K, k)
                _store(work.tape, 2 * (first_entry + n - low) + 1, j, K, f)
                tl.store(work.form_tape + first_entry + n - low, form)
                k, f = _learn(evidence, keep, add, k, f, surprise, share)
                gain = late_gain + early_gain / (n - begin + 1 + delay)
                form = retention * form + gain * surprise
                n += 1
            # Threads read from the tape what others wrote to it.
            tl.debug_barrier()

            question = _question(tables, run, n - 1, j, K)
            taped = _taped(work, run, d_logits, n - 1, first_entry - low, j, K)
            while n > low:
                n -= 1
                gap, correct, evidence, keep, add = answer
                weights, slope, item_slope = question[0], question[1], question[2]
                k, f, form, chance, d_logit, activity, item = taped
                ahead = tl.maximum(n - 1, low)
                answer = _answer(tables, run, ahead, j, K)
                question = _question(tables, run, ahead, j, K)
                taped = _taped(work, run, d_logits, ahead, first_entry - low, j, K)
                slot, item_slot = activity * activity_copies + copy, item * item_copies + item_copy
                surprise = _surprise(correct, chance)

                # Practice and evidence.
                factor = 1 + surprise * evidence * (1 - k)
                by_passing, by_gain = d_f * factor * f, d_f * (1 - factor * k)
                _accumulate(d.add, slot, j, K, d_k + by_passing + share * by_gain)
                _accumulate(d.keep, slot, j, K, d_k * factor * k + by_passing)
                d_share += by_gain * add
                d_k, d_f = d_k * keep - d_f * share * add, d_f * (keep + add)
                d_factor = d_k * k + d_f * f
                _accumulate(d.evidence, slot, j, K, d_factor * (1 - k) * surprise)
                d_surprise = tl.sum(d_factor * (1 - k) * evidence + knack_gain * d_knack * weights)
                d_k, d_f = d_k * factor - d_factor * surprise * evidence, d_f * factor

                # Form, aptitude and knack.
                settling = 1 / (n - begin + 1 + aptitude_delay)
                d_aptitude_gain += d_aptitude * surprise * settling
                d_aptitude_delay -= d_aptitude * surprise * aptitude_gain * settling * settling
                d_surprise += d_aptitude * aptitude_gain * settling
                d_knack_gain += surprise * d_knack * weights
                d_gain, fading = d_form * surprise, 1 / (n - begin + 1 + delay)
                d_retention += d_form * form
                d_late_gain += d_gain
                d_early_gain += d_gain * fading
                d_delay -= d_gain * early_gain * fading * fading

                # The forecast.
                d_chance = -(d_surprise + d_form * (late_gain + early_gain * fading))
                d_chance = tl.where(correct == STUDY, 0, d_chance)
                d_logit += d_chance * (chance * (1 - chance))
                d_form, d_aptitude = retention * d_form + d_logit, d_aptitude + d_logit
                d_knack += d_logit * weights
                d_slope = d_logit * (tl.sum(k * weights) - 0.5)
                _add(d.slope + slot, d_slope * item_slope)
                _add(d.difficulty + slot, -d_logit)
                _add(d.item_slope + item_slot, d_slope * slope)
                _add(d.item_difficulty + item_slot, -d_logit)
                d_k += d_logit * (slope * item_slope) * weights

                # Rest.
                steps, remainder = _split_gap(gap, REST_STEP)
                kept, sensitivity = _rest(rates[0], rates[1], steps, remainder, SCHEME)
                stayed, passing_sensitivity = _rest(rates[2], rates[3], steps, remainder, SCHEME)
                d_log_kept, d_log_stayed = d_k * k + d_f * f, (d_k + d_f) * f
                d_rate -= d_log_stayed * passing_sensitivity * remainder
                d_log_keep += d_log_stayed * steps
                d_forgetting -= d_log_kept * sensitivity * remainder
                d_rest_log_keep += d_log_kept * steps
                d_k, d_f = d_k * kept, kept * ((d_k + d_f) * stayed - d_k)
            tl.debug_barrier()
            stretch -= 1

        model_slot = model * model_copies + program % model_copies
        _accumulate(d.start, model_slot, j, K, d_k)
        _accumulate(d.forgetting, model_slot, j, K, d_forgetting)
        _accumulate(d.rest_log_keep, model_slot, j, K, d_rest_log_keep)
        d_rates = d.rates + model_slot * RATES
        _add(d_rates + RETENTION, d_retention)
        _add(d_rates + LATE_GAIN, d_late_gain)
        _add(d_rates + EARLY_GAIN, d_early_gain)
        _add(d_rates + DELAY, d_delay)
        _add(d_rates + APTITUDE_GAIN, d_aptitude_gain)
        _add(d_rates + APTITUDE_DELAY, d_aptitude_delay)
        _add(d_rates + KNACK_GAIN, tl.sum(d_knack_gain))
        _add(d_rates + SHARE, tl.sum(d_share))
        _add(d_rates + RATE, tl.sum(d_rate))
        _add(d_rates + LOG_KEEP, tl.sum(d_log_keep))
        learner = tl.atomic_add(work.taken, 1, sem="relaxed")
