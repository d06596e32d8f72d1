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

SCHEME_CODES = {"semi-implicit": 0, "exact": 1, "rk4": 2}
_SEMI_IMPLICIT, _EXACT = SCHEME_CODES["semi-implicit"], SCHEME_CODES["exact"]

# Places on the second axis of the packed tables, and of their cotangents.
START, FORGETTING, WHOLE_STEP = range(3)
EVIDENCE, KEEP, ADD, WEIGHTS = range(4)
SLOPE, DIFFICULTY = range(2)
RETENTION, LATE_GAIN, EARLY_GAIN, DELAY = range(4)


class Packed(NamedTuple):
    """`Tables` or their cotangents, with concepts padded to W, a whole number of vectors."""

    models: Floats
    """[models, 3, W] k0, Λ and WHOLE_STEP, which holds 1 − m; its cotangent is that of log m."""
    ability: Floats
    """[models, 4] The rates by which ability follows the answers."""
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
    """[LANES, stride + 1, W] Mastery at each answer of the current stretch."""
    ability_tape: Floats
    """[LANES, stride + 1] Ability at each answer of the current stretch."""
    saved_mastery: Floats
    """[LANES, stretches, W] Mastery at the start of each earlier stretch."""
    saved_ability: Floats
    """[LANES, stretches] Ability at the start of each earlier stretch."""
    chance: Floats
    """[LANES] Each learner's forecast for the current answer."""
    d_mastery: Floats
    """[W] The cotangent of mastery, as the reverse pass carries it back."""


@inlined
def _split_gap(gap: float, rest_step: float) -> tuple[int, float]:
    if gap < rest_step:
        return 0, gap
    steps = int(gap / rest_step)
    return steps, max(gap - steps * rest_step, 0.0)


@inlined
def _rest(models: Floats, model: int, j: int, steps: int, remainder: float, scheme: int) -> Any:
    """The share of mastery that a rest keeps, and ∂ log(share)/∂Λ of its last step."""
    z = remainder * load(models, (model, FORGETTING, j))
    if scheme == _SEMI_IMPLICIT:
        kept = sensitivity = 1 / (1 + z)
    elif scheme == _EXACT:
        kept, sensitivity = exp(0 - z), filled(z, 1)
    else:
        cubic = 1 - z * (1 - z * 0.5 * (1 - z / 3))
        kept = cubic + z * z * z * z / 24
        sensitivity = cubic / kept
    # Raise m to `steps` by squaring the share lost, as m itself is too near 1 for float32.
    lost = load(models, (model, WHOLE_STEP, j))
    while steps:
        kept = kept * (1 - (steps & 1) * lost)
        lost = lost * (2 - lost)
        steps >>= 1
    return kept, sensitivity * -remainder


@inlined
def _ability_gain(ability: Floats, model: int, fading: float) -> Any:
    return ability[model, LATE_GAIN] + ability[model, EARLY_GAIN] * fading


@inlined
def _begin(tables: Packed, run: Sweep, scratch: Scratch, row: int, learner: int) -> None:
    model = run.model[learner]
    steps, remainder = _split_gap(run.gap[run.offsets[learner]], run.rest_step)
    for j in range(0, scratch.tape.shape[2], LANES):
        kept = _rest(tables.models, model, j, steps, remainder, run.scheme)[0]
        store(scratch.tape, (row, 0, j), kept * load(tables.models, (model, START, j)))
    scratch.ability_tape[row, 0] = 0.0


@inlined
def _advance(
    tables: Packed, run: Sweep, scratch: Scratch, row: int, place: int, learner: int, turn: int
) -> None:
    """Tape the next state: weigh an answer's evidence, practise, and rest until the next answer."""
    n, model = unsigned(run.offsets[learner] + turn), run.model[learner]
    activities, activity = tables.activities, run.activity[n]
    surprise, gap = run.correct[n] - run.chance[n], run.gap[n + unsigned(1)]
    steps, remainder = _split_gap(gap, run.rest_step)
    for j in range(0, scratch.tape.shape[2], LANES):
        k = load(scratch.tape, (row, place, j))
        k = k + surprise * (load(activities, (activity, EVIDENCE, j)) * (k * (1 - k)))
        keep, add = load(activities, (activity, KEEP, j)), load(activities, (activity, ADD, j))
        k = clamp(keep * k + add, 0, 1)
        if gap > 0:
            k = k * _rest(tables.models, model, j, steps, remainder, run.scheme)[0]
        store(scratch.tape, (row, place + 1, j), k)
    gain = _ability_gain(tables.ability, model, 1 / (turn + 1 + tables.ability[model, DELAY]))
    ability = (
        tables.ability[model, RETENTION] * scratch.ability_tape[unsigned(row), unsigned(place)]
    )
    scratch.ability_tape[unsigned(row), unsigned(place + 1)] = ability + gain * surprise


@inlined
def _logit(tables: Packed, run: Sweep, scratch: Scratch, row: int, place: int, n: int) -> Any:
    activity, item, level = run.activity[n], run.item[n], filled(scratch.tape, 0)
    for j in range(0, scratch.tape.shape[2], LANES):
        weights = load(tables.activities, (activity, WEIGHTS, j))
        level = level + weights * load(scratch.tape, (row, place, j))
    scalars, items = tables.activity_scalars, tables.items
    difficulty = scalars[activity, DIFFICULTY] + items[item, DIFFICULTY]
    offset = scratch.ability_tape[unsigned(row), unsigned(place)] - difficulty
    return scalars[activity, SLOPE] * items[item, SLOPE] * (total(level) - 0.5) + offset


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
    tape, ability_tape, saved_mastery, saved_ability, chance, _ = scratch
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
            else:
                running -= 1
        place += 1


@compiled
def backward(
    tables: Packed, run: Sweep, scratch: Scratch, row: int, learner: int, d: Packed, first_rows: Any
) -> None:
    tape, ability_tape, saved_mastery, saved_ability, _, d_mastery = scratch
    activities, scalars, items = tables.activities, tables.activity_scalars, tables.items
    width, stride, length = tape.shape[2], tape.shape[1] - 1, _length(run, learner)
    model = run.model[learner]
    model_slot = unsigned(model - first_rows[0])
    retention, early_gain = tables.ability[model, RETENTION], tables.ability[model, EARLY_GAIN]
    for j in range(0, width, LANES):
        store(d_mastery, (j,), filled(d_mastery, 0))
    d_ability = d_retention = d_late_gain = d_early_gain = d_delay = 0.0

    for low in range((length - 1) // stride * stride, -1, -stride):
        if low + stride < length:
            _copy(saved_mastery, saved_ability, (row, low // stride), tape, ability_tape, (row, 0))
            for place in range(stride - 1):
                _advance(tables, run, scratch, row, place, learner, low + place)
        for place in range(min(stride, length - low) - 1, -1, -1):
            n = unsigned(run.offsets[learner] + low + place)
            activity, item, chance = run.activity[n], run.item[n], run.chance[n]
            slot, surprise = unsigned(activity - first_rows[1]), run.correct[n] - chance

            # Practice and evidence.
            level = d_surprise = filled(tape, 0)
            for j in range(0, width, LANES):
                k, d_k = load(tape, (row, place, j)), load(d_mastery, (j,))
                evidence, spread = load(activities, (activity, EVIDENCE, j)), k * (1 - k)
                push = surprise * evidence
                accumulate(d.activities, (slot, ADD, j), d_k)
                accumulate(d.activities, (slot, KEEP, j), d_k * (k + push * spread))
                d_k = d_k * load(activities, (activity, KEEP, j))
                accumulate(d.activities, (slot, EVIDENCE, j), d_k * spread * surprise)
                d_surprise = d_surprise + d_k * spread * evidence
                level = level + k * load(activities, (activity, WEIGHTS, j))
                store(d_mastery, (j,), d_k * (1 + push * (1 - 2 * k)))

            # Ability.
            d_gain = d_ability * surprise
            fading = 1 / (low + place + 1 + tables.ability[model, DELAY])
            d_retention += d_ability * ability_tape[unsigned(row), unsigned(place)]
            d_late_gain += d_gain
            d_early_gain += d_gain * fading
            d_delay -= d_gain * early_gain * fading * fading

            # The forecast, whose own loss has the slope −surprise.
            d_chance = -(
                total(d_surprise) + d_ability * _ability_gain(tables.ability, model, fading)
            )
            d_logit = d_chance * (chance * (1 - chance)) - surprise
            d_ability = retention * d_ability + d_logit
            slope, item_slope = scalars[activity, SLOPE], items[item, SLOPE]
            d_slope = d_logit * (total(level) - 0.5)
            d.activity_scalars[slot, SLOPE] += d_slope * item_slope
            d.activity_scalars[slot, DIFFICULTY] -= d_logit
            d.items[item, SLOPE] += d_slope * slope
            d.items[item, DIFFICULTY] -= d_logit

            # Rest.
            d_level, gap = d_logit * (slope * item_slope), run.gap[n]
            steps, remainder = _split_gap(gap, run.rest_step)
            for j in range(0, width, LANES):
                d_k = load(d_mastery, (j,)) + d_level * load(activities, (activity, WEIGHTS, j))
                if gap > 0:
                    kept, sensitivity = _rest(tables.models, model, j, steps, remainder, run.scheme)
                    d_log_kept = d_k * load(tape, (row, place, j))
                    accumulate(d.models, (model_slot, FORGETTING, j), d_log_kept * sensitivity)
                    if steps:
                        accumulate(d.models, (model_slot, WHOLE_STEP, j), d_log_kept * steps)
                    d_k = d_k * kept
                store(d_mastery, (j,), d_k)

    for j in range(0, width, LANES):
        accumulate(d.models, (model_slot, START, j), load(d_mastery, (j,)))
    for place, change in enumerate((d_retention, d_late_gain, d_early_gain, d_delay)):
        d.ability[model_slot, place] += change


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
