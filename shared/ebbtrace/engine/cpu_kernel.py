"""`reference.step` and its checkpointed adjoint, fused into two loops over ragged histories.

The forward pass keeps a state every `stride` answers. The backward pass replays one stretch
between checkpoints onto a tape, and walks the tape in reverse. With a stride of √N, a learner
costs O(√N·K) state memory and one more forward pass.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from numba import njit

from ebbtrace.arrays import Floats, Integers
from ebbtrace.engine.lanes import LANES, clamp_to_unit, exp, filled, load, store, total

SCHEME_CODES = {"semi-implicit": 0, "exact": 1, "rk4": 2}
_SEMI_IMPLICIT, _EXACT = SCHEME_CODES["semi-implicit"], SCHEME_CODES["exact"]

# Places on the second axis of the packed tables, and of their cotangents.
START, FORGETTING, WHOLE_STEP = range(3)
EVIDENCE, KEEP, ADD, WEIGHTS = range(4)
SLOPE, DIFFICULTY = range(2)
RETENTION, LATE_GAIN, EARLY_GAIN, DELAY = range(4)
TAPED = 3
_MASTERY, _KEPT, _SENSITIVITY = range(TAPED)

# Numba tests a signed index for being negative on every use.
_unsigned: Any = np.uint32
_signed: Any = np.int64

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Packed(NamedTuple):
    """`Tables` or their cotangents, with concepts padded to W, a whole number of vectors."""

    models: Floats
    """[models, 3, W] WHOLE_STEP holds 1 − m; its cotangent is that of log m."""
    ability: Floats
    """[models, 4]"""
    activities: Floats
    """[R, 4, W]"""
    activity_scalars: Floats
    """[R, 2]"""
    items: Floats
    """[1 + I, 2]"""


class Run(NamedTuple):
    """The answers, and what the forward pass leaves for the backward one."""

    offsets: Integers
    model: Integers
    activity: Integers
    item: Integers
    gap: Floats
    correct: Floats
    scheme: int
    rest_step: float
    stride: Integers
    """[L] Answers between a learner's checkpoints."""
    first_checkpoint: Integers
    """[L]"""
    saved_mastery: Floats
    """[checkpoints, W]"""
    saved_ability: Floats
    """[checkpoints]"""
    chance: Floats
    """[N] p. Keeping it spares the replay every exponential."""


def _compiled(**options: bool) -> Callable[[_Function], _Function]:
    # Kernels allocate nothing, so reference counting (_nrt) would only slow their loops.
    decorate = njit(nogil=True, error_model="numpy", _nrt=False, fastmath={"contract"}, **options)
    return cast(Callable[[_Function], _Function], decorate)


_inlined = _compiled(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)


@_inlined
def _accumulate(array: Floats, index: tuple[int, ...], vector: Any) -> None:
    store(array, index, load(array, index) + vector)


@_inlined
def _split_gap(gap: float, rest_step: float) -> tuple[int, float]:
    if gap < rest_step:
        return 0, gap
    steps = int(gap / rest_step)
    return steps, max(gap - steps * rest_step, 0.0)


@_inlined
def _rest(tape: Floats, row: int, models: Floats, model: int, gap: float, run: Run) -> None:
    """Tape the share of mastery that a rest keeps, and ∂ log(share)/∂Λ of its last step."""
    width, (steps, remainder) = tape.shape[2], _split_gap(gap, run.rest_step)
    for j in range(0, width, LANES):
        z = remainder * load(models, (model, FORGETTING, j))
        if run.scheme == _SEMI_IMPLICIT:
            kept = sensitivity = 1 / (1 + z)
        elif run.scheme == _EXACT:
            kept, sensitivity = exp(0 - z), filled(z, 1)
        else:
            cubic = 1 - z * (1 - z * 0.5 * (1 - z / 3))
            kept = cubic + z * z * z * z / 24
            sensitivity = cubic / kept
        store(tape, (row, _KEPT, j), kept)
        store(tape, (row, _SENSITIVITY, j), sensitivity * -remainder)
    if steps:
        for j in range(0, width, LANES):
            # m^steps by squaring. The share lost is squared, as m is too near 1 for float32.
            kept, lost, left = (
                load(tape, (row, _KEPT, j)),
                load(models, (model, WHOLE_STEP, j)),
                steps,
            )
            while left:
                kept = kept * (1 - (left & 1) * lost)
                lost = lost * (2 - lost)
                left >>= 1
            store(tape, (row, _KEPT, j), kept)


@_inlined
def _learn(activities: Floats, activity: int, j: int, k: Any, surprise: float) -> Any:
    """Mastery after evidence and practice."""
    k = k + surprise * (load(activities, (activity, EVIDENCE, j)) * (k * (1 - k)))
    keep, add = load(activities, (activity, KEEP, j)), load(activities, (activity, ADD, j))
    return clamp_to_unit(keep * k + add)


@_inlined
def _ability_gain(ability: Floats, model: int, count: int) -> Any:
    return ability[model, LATE_GAIN] + ability[model, EARLY_GAIN] / (count + ability[model, DELAY])


@_inlined
def _forecast(
    tables: Packed, run: Run, n: int, model: int, tape: Floats, row: int, ability: float
) -> Any:
    """Rest the mastery in a row of the tape, and give the logit of answer n."""
    activity, item, rests = run.activity[n], run.item[n], run.gap[n] > 0
    if rests:
        _rest(tape, row, tables.models, model, run.gap[n], run)
    level = filled(tape, 0)
    for j in range(0, tape.shape[2], LANES):
        k = load(tape, (row, _MASTERY, j))
        if rests:
            k = k * load(tape, (row, _KEPT, j))
            store(tape, (row, _MASTERY, j), k)
        level = level + k * load(tables.activities, (activity, WEIGHTS, j))
    scalars, items = tables.activity_scalars, tables.items
    offset = ability - scalars[activity, DIFFICULTY] - items[item, DIFFICULTY]
    return scalars[activity, SLOPE] * items[item, SLOPE] * (total(level) - 0.5) + offset


@_compiled(cache=True)
def forward(
    tables: Packed, run: Run, first: int, last: int, logits: Floats, tape: Floats, ability: Floats
) -> None:
    """Fill `logits` and `run` for learners first ≤ i < last.

    One answer is a long chain of dependent operations, so several learners take turns: as many
    as there are rows in `tape` [learners, TAPED, W] and `ability`, which are scratch.
    """
    width = tape.shape[2]
    for leader in range(first, last, len(tape)):
        rows, longest = min(len(tape), last - leader), 0
        for row in range(rows):
            learner = _unsigned(leader + row)
            longest = max(longest, run.offsets[learner + 1] - _signed(run.offsets[learner]))
            for j in range(0, width, LANES):
                store(tape, (row, _MASTERY, j), load(tables.models, (run.model[learner], START, j)))
            ability[row] = 0.0
        for turn in range(longest):
            for row in range(rows):
                learner = _unsigned(leader + row)
                n = _unsigned(run.offsets[learner] + turn)
                if n < run.offsets[learner + 1]:
                    if _unsigned(turn) % _unsigned(run.stride[learner]) == 0:
                        checkpoint = run.first_checkpoint[learner] + turn // run.stride[learner]
                        for j in range(0, width, LANES):
                            store(
                                run.saved_mastery, (checkpoint, j), load(tape, (row, _MASTERY, j))
                            )
                        run.saved_ability[checkpoint] = ability[row]
                    run.chance[n] = _forecast(
                        tables, run, n, run.model[learner], tape, row, ability[row]
                    )
            for row in range(rows):
                n = _unsigned(run.offsets[_unsigned(leader + row)] + turn)
                if n < run.offsets[_unsigned(leader + row + 1)]:
                    logits[n], run.chance[n] = run.chance[n], 1 / (1 + math.exp(-run.chance[n]))
            for row in range(rows):
                n, model = (
                    _unsigned(run.offsets[_unsigned(leader + row)] + turn),
                    run.model[leader + row],
                )
                if n < run.offsets[_unsigned(leader + row + 1)]:
                    activity, surprise = run.activity[n], run.correct[n] - run.chance[n]
                    for j in range(0, width, LANES):
                        k = load(tape, (row, _MASTERY, j))
                        store(
                            tape,
                            (row, _MASTERY, j),
                            _learn(tables.activities, activity, j, k, surprise),
                        )
                    gain = _ability_gain(tables.ability, model, turn + 1)
                    ability[row] = tables.ability[model, RETENTION] * ability[row] + gain * surprise


@_inlined
def _replay(
    tables: Packed, run: Run, learner: int, stretch: int, tape: Floats, ability_tape: Floats
) -> tuple[int, int]:
    """Tape the states from which a stretch's answers were forecast. Gives its bounds."""
    begin, model, width = _signed(run.offsets[learner]), run.model[learner], tape.shape[2]
    low = begin + stretch * run.stride[learner]
    high = min(low + run.stride[learner], run.offsets[learner + 1])
    checkpoint = run.first_checkpoint[learner] + stretch
    for j in range(0, width, LANES):
        store(tape, (0, _MASTERY, j), load(run.saved_mastery, (checkpoint, j)))
    ability = run.saved_ability[checkpoint]
    for place in range(low, high):
        n = _unsigned(place)
        activity, gap, surprise = run.activity[n], run.gap[n], run.correct[n] - run.chance[n]
        if gap > 0:
            _rest(tape, n - low, tables.models, model, gap, run)
        for j in range(0, width, LANES):
            k = load(tape, (n - low, _MASTERY, j))
            if gap > 0:
                k = k * load(tape, (n - low, _KEPT, j))
                store(tape, (n - low, _MASTERY, j), k)
            store(
                tape,
                (n - low + 1, _MASTERY, j),
                _learn(tables.activities, activity, j, k, surprise),
            )
        ability_tape[n - low] = ability
        gain = _ability_gain(tables.ability, model, n - begin + 1)
        ability = tables.ability[model, RETENTION] * ability + gain * surprise
    return low, high


@_compiled(cache=True)
def backward(
    tables: Packed,
    run: Run,
    first: int,
    last: int,
    d_logits: Floats,
    d: Packed,
    first_model: int,
    first_activity: int,
    d_mastery: Floats,
    tape: Floats,
    ability_tape: Floats,
) -> None:
    """Add the cotangents of learners first ≤ i < last to `d`.

    The rows of `d` begin at `first_model` and `first_activity`. The last three arguments are
    scratch: [W], [stride + 1, TAPED, W] and [stride].
    """
    activities, width = tables.activities, len(d_mastery)
    for learner in range(first, last):
        begin, model = _signed(run.offsets[learner]), run.model[learner]
        model_slot = _unsigned(model - first_model)
        retention, early_gain = tables.ability[model, RETENTION], tables.ability[model, EARLY_GAIN]
        for j in range(0, width, LANES):
            store(d_mastery, (j,), filled(d_mastery, 0))
        d_ability = 0.0
        for stretch in range((run.offsets[learner + 1] - begin - 1) // run.stride[learner], -1, -1):
            low, high = _replay(tables, run, learner, stretch, tape, ability_tape)
            for place in range(high - 1, low - 1, -1):
                n = _unsigned(place)
                activity, item, chance = run.activity[n], run.item[n], run.chance[n]
                slot, surprise = _unsigned(activity - first_activity), run.correct[n] - chance

                # Practice and evidence.
                level = d_surprise = filled(tape, 0)
                for j in range(0, width, LANES):
                    k, d_k = load(tape, (n - low, _MASTERY, j)), load(d_mastery, (j,))
                    evidence, spread = load(activities, (activity, EVIDENCE, j)), k * (1 - k)
                    push = surprise * evidence
                    _accumulate(d.activities, (slot, ADD, j), d_k)
                    _accumulate(d.activities, (slot, KEEP, j), d_k * (k + push * spread))
                    d_k = d_k * load(activities, (activity, KEEP, j))
                    _accumulate(d.activities, (slot, EVIDENCE, j), d_k * spread * surprise)
                    d_surprise = d_surprise + d_k * spread * evidence
                    level = level + k * load(activities, (activity, WEIGHTS, j))
                    store(d_mastery, (j,), d_k * (1 + push * (1 - 2 * k)))

                # Ability.
                count = n - begin + 1
                d_gain, fading = d_ability * surprise, 1 / (count + tables.ability[model, DELAY])
                d.ability[model_slot, RETENTION] += d_ability * ability_tape[n - low]
                d.ability[model_slot, LATE_GAIN] += d_gain
                d.ability[model_slot, EARLY_GAIN] += d_gain * fading
                d.ability[model_slot, DELAY] -= d_gain * early_gain * fading * fading

                # The forecast.
                gain = _ability_gain(tables.ability, model, count)
                d_chance = -(total(d_surprise) + d_ability * gain)
                d_logit = d_logits[n] + d_chance * (chance * (1 - chance))
                d_ability = retention * d_ability + d_logit
                slope, item_slope = (
                    tables.activity_scalars[activity, SLOPE],
                    tables.items[item, SLOPE],
                )
                d_slope = d_logit * (total(level) - 0.5)
                d.activity_scalars[slot, SLOPE] += d_slope * item_slope
                d.activity_scalars[slot, DIFFICULTY] -= d_logit
                d.items[item, SLOPE] += d_slope * slope
                d.items[item, DIFFICULTY] -= d_logit

                # Rest.
                d_level, gap = d_logit * (slope * item_slope), run.gap[n]
                steps = _split_gap(gap, run.rest_step)[0]
                for j in range(0, width, LANES):
                    d_k = load(d_mastery, (j,)) + d_level * load(activities, (activity, WEIGHTS, j))
                    if gap > 0:
                        d_log_kept = d_k * load(tape, (n - low, _MASTERY, j))
                        d_forgetting = d_log_kept * load(tape, (n - low, _SENSITIVITY, j))
                        _accumulate(d.models, (model_slot, FORGETTING, j), d_forgetting)
                        if steps:
                            _accumulate(d.models, (model_slot, WHOLE_STEP, j), d_log_kept * steps)
                        d_k = d_k * load(tape, (n - low, _KEPT, j))
                    store(d_mastery, (j,), d_k)
        for j in range(0, width, LANES):
            _accumulate(d.models, (model_slot, START, j), load(d_mastery, (j,)))
