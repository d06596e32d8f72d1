"""`model.step`, its log loss and their checkpointed adjoint, fused into one pass.

Going forward, a learner's states go on a tape of `stride` answers, which is then written over,
and the state that each stretch began from is kept. Going back, the tape is walked in reverse, and
each earlier stretch is replayed onto it. With a stride of √N that costs O(√N·K) memory and one
more forward pass. A history no longer than the tape needs no replay.
"""

from typing import Any, NamedTuple

from ebbtrace.arrays import Floats, Integers
from ebbtrace.engine.cpu.compiling import compiled, inlined, unsigned
from ebbtrace.engine.cpu.lanes import (
    LANES,
    accumulate,
    clamp,
    exp,
    filled,
    load,
    sigmoid,
    store,
    total,
)
from ebbtrace.model.step import STUDY

SCHEME_CODES = {"semi-implicit": 0, "exact": 1, "rk4": 2}
_SEMI_IMPLICIT, _EXACT = SCHEME_CODES["semi-implicit"], SCHEME_CODES["exact"]

# Places on the second axis of the packed tables, and of their cotangents.
START, FORGETTING, WHOLE_STEP = range(3)
EVIDENCE, KEEP, ADD, WEIGHTS = range(4)
SLOPE, DIFFICULTY = range(2)
RETENTION, LATE_GAIN, EARLY_GAIN, DELAY, APTITUDE_GAIN, APTITUDE_DELAY, KNACK_GAIN = range(7)
PASSING_SHARE, PASSING_RATE, PASSING_STEP = range(7, 10)

# Added to passing mastery, which would otherwise fade into subnormal numbers, and those are slow.
_TRACE = 1e-30


class Packed(NamedTuple):
    """`Tables` or their cotangents, with concepts padded to W, a whole number of vectors."""

    models: Floats
    """[models, 3, W] k0, Λ and WHOLE_STEP, which holds 1 − m; its cotangent is that of log m."""
    ability: Floats
    """[models, 10] `Tables.ability`, then `Tables.passing`, with PASSING_STEP as WHOLE_STEP."""
    activities: Floats
    """[R, 4, W] Each activity's evidence, keep, add and weights."""
    activity_scalars: Floats
    """[R, 2] Each activity's slope and difficulty."""
    items: Floats
    """[1 + I, 2] Each item's slope and difficulty."""


class Sweep(NamedTuple):
    """The answers that a pass reads, and the forecast that it writes for each."""

    offsets: Integers
    model: Integers
    activity: Integers
    item: Integers
    gap: Floats
    correct: Floats
    scheme: int
    rest_step: float
    logits: Floats
    chance: Floats
    """p, the forecast for each answer. Keeping it spares the replay every exponential."""


class Scratch(NamedTuple):
    """Working memory for LANES learners. Its states are those that answers are forecast from."""

    tape: Floats
    """[LANES, stride + 1, 2 W] Mastery and its passing part, along the current stretch."""
    ability_tape: Floats
    """[LANES, stride + 1] Ability at each answer of the current stretch."""
    saved_mastery: Floats
    """[LANES, stretches, 2 W] The same at the start of each earlier stretch."""
    saved_ability: Floats
    """[LANES, stretches] Ability at the start of each earlier stretch."""
    chance: Floats
    """[LANES] Each learner's forecast for the current answer."""
    d_state: Floats
    """[3 W] The cotangents of mastery, its passing part and knack, as they are carried back."""
    knack: Floats
    """[LANES, W] Knack now. It and aptitude are sums, so their adjoints need no tape."""
    aptitude: Floats
    """[LANES] Aptitude now."""


@inlined
def _split_gap(gap: float, rest_step: float) -> tuple[int, float]:
    if gap < rest_step:
        return 0, gap
    steps = int(gap / rest_step)
    return steps, max(gap - steps * rest_step, 0.0)


@inlined
def _kept(rate: Any, lost: Any, steps: int, remainder: float, scheme: int) -> Any:
    """The share that a rest keeps, and ∂ log(share)/∂rate of its last step."""
    z = remainder * rate
    if scheme == _SEMI_IMPLICIT:
        kept = sensitivity = 1 / (1 + z)
    elif scheme == _EXACT:
        kept, sensitivity = exp(0 - z), filled(z, 1)
    else:
        cubic = 1 - z * (1 - z * 0.5 * (1 - z / 3))
        kept = cubic + z * z * z * z / 24
        sensitivity = cubic / kept
    # Raise m to `steps` by squaring the share lost, as m itself is too near 1 for float32.
    while steps:
        kept = kept * (1 - (steps & 1) * lost)
        lost = lost * (2 - lost)
        steps >>= 1
    return kept, sensitivity * -remainder


@inlined
def _rest(models: Floats, model: int, j: int, steps: int, remainder: float, scheme: int) -> Any:
    rate, lost = load(models, (model, FORGETTING, j)), load(models, (model, WHOLE_STEP, j))
    return _kept(rate, lost, steps, remainder, scheme)


@inlined
def _pass(tables: Packed, model: int, steps: int, remainder: float, scheme: int) -> Any:
    rate = filled(tables.models, tables.ability[model, PASSING_RATE])
    lost = filled(tables.models, tables.ability[model, PASSING_STEP])
    return _kept(rate, lost, steps, remainder, scheme)


@inlined
def _surprise(run: Sweep, n: int) -> Any:
    return (run.correct[n] - run.chance[n]) * (run.correct[n] != STUDY)


@inlined
def _ability_gain(ability: Floats, model: int, fading: float) -> Any:
    return ability[model, LATE_GAIN] + ability[model, EARLY_GAIN] * fading


@inlined
def _begin(tables: Packed, run: Sweep, scratch: Scratch, row: int, learner: int) -> None:
    model = run.model[learner]
    steps, remainder = _split_gap(run.gap[run.offsets[learner]], run.rest_step)
    width, none = scratch.knack.shape[1], filled(scratch.tape, 0)
    for j in range(0, width, LANES):
        kept = _rest(tables.models, model, j, steps, remainder, run.scheme)[0]
        store(scratch.tape, (row, 0, j), kept * load(tables.models, (model, START, j)))
        store(scratch.tape, (row, 0, width + j), none)
        store(scratch.knack, (row, j), none)
    scratch.ability_tape[row, 0] = scratch.aptitude[row] = 0.0


@inlined
def _advance(
    tables: Packed, run: Sweep, scratch: Scratch, row: int, place: int, learner: int, turn: int
) -> None:
    """Tape the next state: weigh an answer's evidence, practise, and rest until the next answer."""
    n, model = unsigned(run.offsets[learner] + turn), run.model[learner]
    activities, activity = tables.activities, run.activity[n]
    surprise, gap = _surprise(run, n), run.gap[n + unsigned(1)]
    steps, remainder = _split_gap(gap, run.rest_step)
    width, share = scratch.knack.shape[1], tables.ability[model, PASSING_SHARE]
    passed = 1 - _pass(tables, model, steps, remainder, run.scheme)[0]
    for j in range(0, width, LANES):
        k, f = load(scratch.tape, (row, place, j)), load(scratch.tape, (row, place, width + j))
        factor = 1 + surprise * load(activities, (activity, EVIDENCE, j)) * (1 - k)
        keep, add = load(activities, (activity, KEEP, j)), load(activities, (activity, ADD, j))
        k = factor * k
        f = (keep + add) * (factor * f) + (share * add * (1 - k) + _TRACE)
        k = clamp(keep * k + add, 0, 1)
        if gap > 0:
            kept, lost = _rest(tables.models, model, j, steps, remainder, run.scheme)[0], f * passed
            k, f = kept * clamp(k - lost, 0, 1), kept * (f - lost)
        store(scratch.tape, (row, place + 1, j), k)
        store(scratch.tape, (row, place + 1, width + j), f)
    gain = _ability_gain(tables.ability, model, 1 / (turn + 1 + tables.ability[model, DELAY]))
    ability = (
        tables.ability[model, RETENTION] * scratch.ability_tape[unsigned(row), unsigned(place)]
    )
    scratch.ability_tape[unsigned(row), unsigned(place + 1)] = ability + gain * surprise


@inlined
def _add_up(
    tables: Packed, run: Sweep, scratch: Scratch, row: int, learner: int, turn: int
) -> None:
    """Add an answer's surprise to knack and to aptitude."""
    n, model = unsigned(run.offsets[learner] + turn), run.model[learner]
    surprise, rates = _surprise(run, n), tables.ability
    for j in range(0, scratch.knack.shape[1], LANES):
        weights = load(tables.activities, (run.activity[n], WEIGHTS, j))
        accumulate(scratch.knack, (row, j), (rates[model, KNACK_GAIN] * surprise) * weights)
    gain = rates[model, APTITUDE_GAIN] / (turn + 1 + rates[model, APTITUDE_DELAY])
    scratch.aptitude[unsigned(row)] += gain * surprise


@inlined
def _logit(tables: Packed, run: Sweep, scratch: Scratch, row: int, place: int, n: int) -> Any:
    activity, item, level = run.activity[n], run.item[n], filled(scratch.tape, 0)
    scalars, items = tables.activity_scalars, tables.items
    slope = scalars[activity, SLOPE] * items[item, SLOPE]
    for j in range(0, scratch.knack.shape[1], LANES):
        own = slope * load(scratch.tape, (row, place, j)) + load(scratch.knack, (row, j))
        level = level + load(tables.activities, (activity, WEIGHTS, j)) * own
    offset = scratch.ability_tape[unsigned(row), unsigned(place)] + scratch.aptitude[unsigned(row)]
    difficulty = scalars[activity, DIFFICULTY] + items[item, DIFFICULTY]
    return total(level) + (offset - difficulty - 0.5 * slope)


@inlined
def _copy(
    mastery: Floats, ability: Floats, at: Any, to_mastery: Floats, to_ability: Floats, to: Any
) -> None:
    for j in range(0, mastery.shape[2], LANES):
        store(to_mastery, (to[0], to[1], j), load(mastery, (at[0], at[1], j)))
    to_ability[to] = ability[at]


@inlined
def _length(run: Sweep, learner: int) -> int:
    return int(run.offsets[learner + unsigned(1)] - run.offsets[learner])


@compiled
def forward(tables: Packed, run: Sweep, scratch: Scratch, learners: Integers) -> None:
    """Forecast LANES learners in turns, as each answer is a long chain of dependent steps."""
    tape, ability_tape, saved_mastery, saved_ability, chance = scratch[:5]
    running, stride = len(learners), tape.shape[1] - 1
    for row in range(running):
        _begin(tables, run, scratch, row, learners[row])
    place = 0
    for turn in range(_length(run, learners[0])):
        if place == stride:
            for row in range(running):
                saved = row, turn // stride - 1
                _copy(tape, ability_tape, (row, 0), saved_mastery, saved_ability, saved)
                _copy(tape, ability_tape, (row, place), tape, ability_tape, (row, 0))
            place = 0
        for row in range(running):
            n = unsigned(run.offsets[learners[unsigned(row)]] + turn)
            chance[unsigned(row)] = run.logits[n] = _logit(tables, run, scratch, row, place, n)
        store(chance, (0,), sigmoid(load(chance, (0,))))
        for row in range(running):
            learner = learners[unsigned(row)]
            run.chance[unsigned(run.offsets[learner] + turn)] = chance[unsigned(row)]
            if turn + 1 < _length(run, learner):
                _advance(tables, run, scratch, row, place, learner, turn)
                _add_up(tables, run, scratch, row, learner, turn)
            else:
                running -= 1
        place += 1


@compiled
def backward(
    tables: Packed, run: Sweep, scratch: Scratch, row: int, learner: int, d: Packed, first_rows: Any
) -> None:
    tape, ability_tape, saved_mastery, saved_ability, _, d_state = scratch[:6]
    activities, scalars, items = tables.activities, tables.activity_scalars, tables.items
    width, stride, length = scratch.knack.shape[1], tape.shape[1] - 1, _length(run, learner)
    model, rates = run.model[learner], tables.ability
    model_slot = unsigned(model - first_rows[0])
    retention, early_gain = rates[model, RETENTION], rates[model, EARLY_GAIN]
    aptitude_gain, knack_gain = rates[model, APTITUDE_GAIN], rates[model, KNACK_GAIN]
    share, zero = rates[model, PASSING_SHARE], filled(tape, 0)
    for j in range(0, 3 * width, LANES):
        store(d_state, (j,), zero)
    d_ability = d_retention = d_late_gain = d_early_gain = d_delay = 0.0
    d_aptitude = d_aptitude_gain = d_aptitude_delay = 0.0
    d_knack_gain = d_share = d_rate = d_step = zero

    for low in range((length - 1) // stride * stride, -1, -stride):
        if low + stride < length:
            _copy(saved_mastery, saved_ability, (row, low // stride), tape, ability_tape, (row, 0))
            for place in range(stride - 1):
                _advance(tables, run, scratch, row, place, learner, low + place)
        for place in range(min(stride, length - low) - 1, -1, -1):
            n = unsigned(run.offsets[learner] + low + place)
            activity, item, chance = run.activity[n], run.item[n], run.chance[n]
            slot, surprise = unsigned(activity - first_rows[1]), _surprise(run, n)

            # Practice and evidence.
            level = d_surprise = d_knack = zero
            for j in range(0, width, LANES):
                k, f = load(tape, (row, place, j)), load(tape, (row, place, width + j))
                d_k, d_f = load(d_state, (j,)), load(d_state, (width + j,))
                keep = load(activities, (activity, KEEP, j))
                add = load(activities, (activity, ADD, j))
                evidence = load(activities, (activity, EVIDENCE, j))
                weights = load(activities, (activity, WEIGHTS, j))
                push, room = surprise * evidence, 1 - k
                factor = 1 + push * room
                by_passing, by_gain = d_f * (factor * f), d_f * (1 - factor * k)
                accumulate(d.activities, (slot, ADD, j), d_k + by_passing + share * by_gain)
                accumulate(d.activities, (slot, KEEP, j), d_k * (factor * k) + by_passing)
                d_share = d_share + by_gain * add
                d_k, d_f = d_k * keep - d_f * (share * add), d_f * (keep + add)
                d_factor = d_k * k + d_f * f
                accumulate(d.activities, (slot, EVIDENCE, j), d_factor * room * surprise)
                d_surprise = d_surprise + d_factor * room * evidence
                level = level + k * weights
                d_knack = d_knack + load(d_state, (2 * width + j,)) * weights
                store(d_state, (j,), d_k * factor - d_factor * push)
                store(d_state, (width + j,), d_f * factor)

            # Ability, aptitude and knack.
            d_gain, fading = d_ability * surprise, 1 / (low + place + 1 + rates[model, DELAY])
            d_retention += d_ability * ability_tape[unsigned(row), unsigned(place)]
            d_late_gain += d_gain
            d_early_gain += d_gain * fading
            d_delay -= d_gain * early_gain * fading * fading
            settling = 1 / (low + place + 1 + rates[model, APTITUDE_DELAY])
            d_aptitude_gain += d_aptitude * surprise * settling
            d_aptitude_delay -= d_aptitude * surprise * aptitude_gain * settling * settling
            d_knack_gain = d_knack_gain + surprise * d_knack

            # The forecast, whose own loss has the slope −surprise.
            by_sums = d_ability * _ability_gain(rates, model, fading)
            by_sums += d_aptitude * aptitude_gain * settling
            d_chance = -(total(d_surprise + knack_gain * d_knack) + by_sums)
            d_logit = d_chance * (chance * (1 - chance) * (run.correct[n] != STUDY)) - surprise
            d_ability, d_aptitude = retention * d_ability + d_logit, d_aptitude + d_logit
            slope, item_slope = scalars[activity, SLOPE], items[item, SLOPE]
            d_slope = d_logit * (total(level) - 0.5)
            d.activity_scalars[slot, SLOPE] += d_slope * item_slope
            d.activity_scalars[slot, DIFFICULTY] -= d_logit
            d.items[item, SLOPE] += d_slope * slope
            d.items[item, DIFFICULTY] -= d_logit

            # Rest.
            d_level, gap = d_logit * (slope * item_slope), run.gap[n]
            steps, remainder = _split_gap(gap, run.rest_step)
            stayed, passing_sensitivity = _pass(tables, model, steps, remainder, run.scheme)
            d_log_stayed = zero
            for j in range(0, width, LANES):
                weights = load(activities, (activity, WEIGHTS, j))
                accumulate(d_state, (2 * width + j,), d_logit * weights)
                d_k = load(d_state, (j,)) + d_level * weights
                if gap > 0:
                    kept, sensitivity = _rest(tables.models, model, j, steps, remainder, run.scheme)
                    f, d_f = load(tape, (row, place, width + j)), load(d_state, (width + j,))
                    d_log_kept = d_k * load(tape, (row, place, j)) + d_f * f
                    d_log_stayed = d_log_stayed + (d_k + d_f) * f
                    accumulate(d.models, (model_slot, FORGETTING, j), d_log_kept * sensitivity)
                    if steps:
                        accumulate(d.models, (model_slot, WHOLE_STEP, j), d_log_kept * steps)
                    store(d_state, (width + j,), kept * ((d_k + d_f) * stayed - d_k))
                    d_k = d_k * kept
                store(d_state, (j,), d_k)
            d_rate = d_rate + d_log_stayed * passing_sensitivity
            d_step = d_step + d_log_stayed * steps

    for j in range(0, width, LANES):
        accumulate(d.models, (model_slot, START, j), load(d_state, (j,)))
    of_form = d_retention, d_late_gain, d_early_gain, d_delay
    for place, change in enumerate((*of_form, d_aptitude_gain, d_aptitude_delay)):
        d.ability[model_slot, place] += change
    for place, lanes in enumerate((d_knack_gain, d_share, d_rate, d_step)):
        d.ability[model_slot, KNACK_GAIN + place] += total(lanes)


@compiled
def forecast(tables: Packed, run: Sweep, scratch: Scratch, learners: Integers) -> None:
    """Fill `run.logits` for `learners`, who come longest history first."""
    for first in range(0, len(learners), LANES):
        forward(tables, run, scratch, learners[first : first + LANES])


@compiled
def pull_back(
    tables: Packed, run: Sweep, scratch: Scratch, learners: Integers, d: Packed, first_rows: Any
) -> None:
    """Fill `run.logits` as `forecast` does, and add the loss's cotangents to `d`.

    `first_rows` are the model and the activity at which the rows of `d` begin.
    """
    for first in range(0, len(learners), LANES):
        in_hand = learners[first : first + LANES]
        forward(tables, run, scratch, in_hand)
        for row, learner in enumerate(in_hand):
            backward(tables, run, scratch, row, learner, d, first_rows)
