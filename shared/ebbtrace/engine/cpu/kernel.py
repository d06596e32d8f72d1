"""`model.step`, its log loss and their checkpointed adjoint, fused into one pass.

Up to LANES learners, the rows, take their turns together. What is one number for a learner is
then one vector for them all, and each learner's concepts are vectors of their own.

Going forward, states go on a tape of `stride` turns, which is then written over, and the state
that each stretch began from is kept. Going back, the tape is walked in reverse, and each earlier
stretch is replayed onto it. With a stride of √N that costs O(√N·K) memory and one more forward
pass. A history no longer than the tape needs no replay.

A span of concepts is stepped only until the learner's last answer on one of them, since after
that it can change no forecast.
"""

from typing import Any, NamedTuple

from ebbtrace.arrays import Floats, Integers
from ebbtrace.engine.cpu.compiling import called, compiled, inlined
from ebbtrace.engine.cpu.lanes import (
    LANES,
    SPAN,
    accumulate,
    clamp,
    filled,
    get,
    load,
    load_span,
    sigmoid,
    store,
    total,
)
from ebbtrace.engine.cpu.rests import (
    FORGETTING,
    MODEL_ROWS,
    SEMI_IMPLICIT,
    WHOLE_STEP,
    fill_rest,
    kept_by,
    split_gap,
)
from ebbtrace.model.step import STUDY

# Places in the packed tables, and in their cotangents. The last of each line counts them.
EVIDENCE, KEEP, ADD, ACTIVITY_ROWS = range(4)
SLOPE, DIFFICULTY, SHARE, SCALARS = range(4)
RETENTION, LATE_GAIN, EARLY_GAIN, DELAY, APTITUDE_GAIN, APTITUDE_DELAY, KNACK_GAIN = range(7)
PASSING_SHARE, PASSING_RATE, PASSING_STEP, RATES = range(7, 11)

# Where each vector begins, in a turn of `Scratch.turns`. The rest is the one after the answer.
_LEVEL, _SLOPE, _OFFSET, _CORRECT, _STEPS, _REMAINDER = range(0, 6 * LANES, LANES)
_LOGIT, _CHANCE, _SURPRISE, _FORM, _STAYED, _BY_RATE, TURN = range(6 * LANES, 13 * LANES, LANES)
# The same in `Scratch.lanes`, after the rates. Last come the cotangents of the offsets' rates.
_D_SURPRISE, _D_KNACK, _D_LOGIT, _D_FORM, _D_APTITUDE, _D_RATES = range(
    RATES * LANES, (RATES + 6) * LANES, LANES
)
LANE_VALUES = _D_RATES + PASSING_SHARE * LANES
_FIRST, _LENGTH, _MODEL, ROW_FACTS = range(0, 4 * LANES, LANES)

_STRIDE_GOING_FORWARD = 16
"""With no way back, a short tape stays in the cache."""

# Added to the passing part, which would otherwise fade into subnormal numbers, and those are slow.
_TRACE = 1e-30


class Packed(NamedTuple):
    """`Tables` or their cotangents, with concepts padded to W, a whole number of vectors."""

    models: Floats
    """[models, MODEL_ROWS, W]"""
    rates: Floats
    """[models, RATES] The tables that have one number for each model."""
    activities: Floats
    """[R, ACTIVITY_ROWS, W]"""
    scalars: Floats
    """[R, SCALARS] Each activity's slope and difficulty, and the weight of each of its concepts."""
    items: Floats
    """[1 + I, 2] Each item's slope and difficulty."""


class Sweep(NamedTuple):
    """The answers that a pass reads, and the logit that it writes for each."""

    offsets: Integers
    model: Integers
    activity: Integers
    item: Integers
    gap: Floats
    correct: Floats
    first_member: Integers
    """[R + 1] Where each activity's concepts begin in `members`."""
    members: Integers
    scheme: int
    rest_step: float
    logits: Floats


class Scratch(NamedTuple):
    """Working memory. Its states are those that answers are forecast from."""

    stride: int
    tape: Floats
    """[stride + 1, rows, 2, W] The level and its passing part, along the current stretch."""
    turns: Floats
    """[stride, TURN] The learners' single numbers along it."""
    sums: Floats
    """Form and aptitude now, a vector each, and then knack, [rows, W]."""
    saved: Floats
    """The tape's first turn and the sums, at the start of each earlier stretch."""
    d_state: Floats
    """[rows, 3 W + 3 LANES] The cotangents of level, passing and knack, and of three rates."""
    rest: Floats
    """[2, W] What `fill_rest` gives."""
    lanes: Floats
    """[LANE_VALUES]"""
    rows: Integers
    """[ROW_FACTS] Each row's first answer, their number of answers and their model."""
    live: Integers
    """[rows, W / SPAN + 1, 2] Where each span that a row answers on begins, and the last turn
    on which it does. The latest come first, and a turn of 0 ends the list."""


class _Where(NamedTuple):
    """Where one answer's values begin in the flat arrays."""

    row: int
    turn: int
    at: int
    """The turn's place in `Scratch.turns`."""
    state: int
    later: int
    """The state that the next answer is forecast from."""
    model: int
    d_model: int
    table: int
    d_table: int


@inlined
def practised(k: Any, f: Any, activities: Floats, at: int, width: int, by: tuple[Any, Any]) -> Any:
    """Give the level and its passing part after an answer, `by` its surprise and the share s."""
    factor = 1 + by[0] * load_span(activities, at + EVIDENCE * width) * (1 - k)
    keep, add = load_span(activities, at + KEEP * width), load_span(activities, at + ADD * width)
    k = factor * k
    f = (keep + add) * (factor * f) + (by[1] * add * (1 - k) + _TRACE)
    return clamp(keep * k + add, 0, 1), f


@inlined
def rested(k: Any, f: Any, kept: Any, stayed: Any) -> Any:
    left = f * stayed
    return kept * clamp(k - f + left, 0, 1), kept * left


@inlined
def sum_over(run: Sweep, activity: int, values: Floats, first: int) -> Any:
    """Sum the values of an activity's concepts. Most have one, which needs no loop."""
    member, end = get(run.first_member, activity), get(run.first_member, activity + 1)
    found = get(values, first + get(run.members, member))
    for other in range(member + 1, end):
        found += get(values, first + get(run.members, other))
    return found


@inlined
def add_to_each(run: Sweep, activity: int, values: Floats, first: int, change: Any) -> None:
    member, end = get(run.first_member, activity), get(run.first_member, activity + 1)
    accumulate(values, first + get(run.members, member), change)
    for other in range(member + 1, end):
        accumulate(values, first + get(run.members, other), change)


@inlined
def _copy(source: Floats, first: int, target: Floats, to: int, count: int) -> None:
    for j in range(0, count, LANES):
        store(target, to + j, load(source, first + j))


@called
def clear(array: Floats, first: int, count: int) -> None:
    for j in range(first, first + count, LANES):
        store(array, j, filled(array, 0))


@inlined
def _running(rows: Integers, count: int, turn: int) -> int:
    """Count the rows that have an answer at `turn`, going on from a `count` that was near it."""
    while count < LANES and get(rows, _LENGTH + count) > turn:
        count += 1
    while get(rows, _LENGTH + count - 1) <= turn:
        count -= 1
    return count


@inlined
def _is_short(whole: Any, part: Any, scheme: int) -> Any:
    """Say whether a rest is none at all, or needs no more than one division."""
    return whole == 0 and (scheme == SEMI_IMPLICIT or part == 0)


@inlined
def _first_rest(tables: Packed, run: Sweep, scratch: Scratch, row: int, width: int) -> Any:
    steps, remainder = split_gap(get(run.gap, get(scratch.rows, _FIRST + row)), run.rest_step)
    model = get(scratch.rows, _MODEL + row) * MODEL_ROWS * width
    fill_rest(tables.models, model, width, steps, remainder, run.scheme, scratch.rest)
    return model, steps, remainder


@inlined
def _live_at(row: int, width: int) -> int:
    return 2 * row * (width // SPAN + 1)


@called
def _list_live(run: Sweep, live: Integers, place: int, first: int, length: int, width: int) -> None:
    """List a learner's spans from `place` on. The places past all lists mark those listed."""
    marks, begin, end = len(live) - width // SPAN, place, place + 2 * (width // SPAN)
    for turn in range(length - 1, 0, -1):
        activity = get(run.activity, first + turn)
        for member in range(get(run.first_member, activity), get(run.first_member, activity + 1)):
            span = get(run.members, member) // SPAN
            if not get(live, marks + span):
                store(live, marks + span, 1)
                store(live, place, span * SPAN)
                store(live, place + 1, turn)
                place += 2
        if place == end:
            break
    store(live, place + 1, 0)
    for listed in range(begin, place, 2):
        store(live, marks + get(live, listed) // SPAN, 0)


@inlined
def _begin(tables: Packed, run: Sweep, scratch: Scratch, learners: Integers, width: int) -> None:
    rows, count = scratch.rows, len(learners)
    clear(scratch.lanes, 0, LANE_VALUES)
    clear(scratch.sums, 0, 2 * LANES + count * width)
    clear(scratch.d_state, 0, count * 3 * (width + LANES))
    for row in range(count, LANES):
        store(rows, _LENGTH + row, 0)
    for row in range(count):
        learner = get(learners, row)
        store(rows, _FIRST + row, get(run.offsets, learner))
        store(rows, _LENGTH + row, get(run.offsets, learner + 1) - get(run.offsets, learner))
        store(rows, _MODEL + row, get(run.model, learner))
        first, length = get(rows, _FIRST + row), get(rows, _LENGTH + row)
        _list_live(run, scratch.live, _live_at(row, width), first, length, width)
        for rate in range(RATES):
            own = get(tables.rates, get(run.model, learner) * RATES + rate)
            store(scratch.lanes, rate * LANES + row, own)
        model = _first_rest(tables, run, scratch, row, width)[0]
        for j in range(0, width, LANES):
            start = load(scratch.rest, j) * load(tables.models, model + j)
            store(scratch.tape, 2 * row * width + j, start)
        clear(scratch.tape, (2 * row + 1) * width, width)


@inlined
def _forward(
    tables: Packed, run: Sweep, scratch: Scratch, count: int, width: int, low: int, high: int
) -> None:
    models, _, activities, scalars, items = tables
    _, tape, turns, sums, _, _, rest, lanes, rows, live = scratch
    zero, running = filled(tape, 0), count
    for turn in range(low, high):
        running = _running(rows, running, turn)
        at, now = (turn - low) * TURN, (turn - low) * count * 2 * width

        # Gather each learner's answer. A row that has ended gets study, which changes nothing.
        for field in range(_LEVEL, _LOGIT, LANES):
            store(turns, at + field, zero)
        store(turns, at + _CORRECT, zero + STUDY)
        for row in range(running):
            n = get(rows, _FIRST + row) + turn
            activity, item = get(run.activity, n), 2 * get(run.item, n)
            level = sum_over(run, activity, tape, now + 2 * row * width)
            knack = sum_over(run, activity, sums, 2 * LANES + row * width)
            own = activity * SCALARS
            difficulty = get(scalars, own + DIFFICULTY) + get(items, item + DIFFICULTY)
            store(turns, at + _LEVEL + row, level * get(scalars, own + SHARE))
            store(turns, at + _OFFSET + row, knack * get(scalars, own + SHARE) - difficulty)
            store(turns, at + _SLOPE + row, get(scalars, own + SLOPE) * get(items, item + SLOPE))
            store(turns, at + _CORRECT + row, get(run.correct, n))
            if turn + 1 < get(rows, _LENGTH + row):
                steps, remainder = split_gap(get(run.gap, n + 1), run.rest_step)
                store(turns, at + _STEPS + row, steps)
                store(turns, at + _REMAINDER + row, remainder)

        # Forecast, and update form and aptitude.
        form, aptitude = load(sums, 0), load(sums, LANES)
        correct, answers = load(turns, at + _CORRECT), zero + (turn + 1)
        offset = load(turns, at + _OFFSET) + form + aptitude
        levels = load(turns, at + _LEVEL) - 0.5
        logit = load(turns, at + _SLOPE) * levels + offset
        chance = sigmoid(logit)
        surprise = (correct - chance) * clamp(correct - STUDY, 0, 1)
        early = load(lanes, EARLY_GAIN * LANES) / (answers + load(lanes, DELAY * LANES))
        gain = load(lanes, LATE_GAIN * LANES) + early
        store(sums, 0, load(lanes, RETENTION * LANES) * form + gain * surprise)
        gain = load(lanes, APTITUDE_GAIN * LANES) / (answers + load(lanes, APTITUDE_DELAY * LANES))
        store(sums, LANES, aptitude + gain * surprise)
        rate, log_keep = load(lanes, PASSING_RATE * LANES), load(lanes, PASSING_STEP * LANES)
        remainders = load(turns, at + _REMAINDER)
        stays, sensitivity = kept_by(
            rate, log_keep, load(turns, at + _STEPS), remainders, run.scheme
        )
        store(turns, at + _LEVEL, levels)
        store(turns, at + _LOGIT, logit)
        store(turns, at + _CHANCE, chance)
        store(turns, at + _SURPRISE, surprise)
        store(turns, at + _FORM, form)
        store(turns, at + _STAYED, stays)
        store(turns, at + _BY_RATE, 0 - sensitivity * remainders)

        # Weigh the evidence, practise, and rest until the next answer.
        for row in range(running):
            n, own_surprise = get(rows, _FIRST + row) + turn, get(turns, at + _SURPRISE + row)
            activity, model = get(run.activity, n), get(rows, _MODEL + row) * MODEL_ROWS * width
            store(run.logits, n, get(turns, at + _LOGIT + row))
            change = get(lanes, KNACK_GAIN * LANES + row) * own_surprise
            change *= get(scalars, activity * SCALARS + SHARE)
            add_to_each(run, activity, sums, 2 * LANES + row * width, change)

            whole, part = get(turns, at + _STEPS + row), get(turns, at + _REMAINDER + row)
            is_short = _is_short(whole, part, run.scheme)
            if not is_short:
                fill_rest(models, model, width, float(whole), float(part), run.scheme, rest)
            by = own_surprise, get(lanes, PASSING_SHARE * LANES + row)
            stayed, state = get(turns, at + _STAYED + row), now + 2 * row * width
            table, later = activity * ACTIVITY_ROWS * width, state + count * 2 * width
            place = _live_at(row, width)
            while get(live, place + 1) > turn:
                j, place = get(live, place), place + 2
                k, f = load_span(tape, state + j), load_span(tape, state + width + j)
                k, f = practised(k, f, activities, table + j, width, by)
                if not is_short:
                    k, f = rested(k, f, load_span(rest, j), stayed)
                elif part > 0:
                    kept = 1 / (1 + part * load_span(models, model + FORGETTING * width + j))
                    k, f = rested(k, f, kept, stayed)
                store(tape, later + j, k)
                store(tape, later + width + j, f)


@inlined
def _rested_reversed(d_k: Any, d_f: Any, k: Any, f: Any, kept: Any, stayed: Any) -> Any:
    """Reverse k = kept (k₀ − f₀ + stayed f₀) and f = kept stayed f₀.

    Give the cotangents of k₀, f₀, log kept and log stayed.
    """
    both = d_k + d_f
    return d_k * kept, kept * (both * stayed - d_k), d_k * k + d_f * f, both * f


@inlined
def _practised_reversed(
    d_k: Any, d_f: Any, k: Any, f: Any, table: tuple[Any, Any, Any], by: tuple[Any, Any]
) -> Any:
    """Reverse k′ = m x k + c and f′ = (m + c) x f + s c (1 − x k), where x = 1 + e g (1 − k).

    `table` is g, m and c, and `by` is e and s. Give the cotangents of k and f, and of those two.
    """
    (evidence, keep, add), (surprise, share) = table, by
    push, room = surprise * evidence, 1 - k
    factor = 1 + push * room
    by_passing, by_gain = d_f * (factor * f), d_f * (1 - factor * k)
    d_keep, d_add = d_k * (factor * k) + by_passing, d_k + by_passing + share * by_gain
    d_k, d_f = d_k * keep - d_f * (share * add), d_f * (keep + add)
    d_factor = d_k * k + d_f * f
    d_table = d_factor * room * surprise, d_keep, d_add
    d_by = d_factor * room * evidence, by_gain * add
    return d_k * factor - d_factor * push, d_f * factor, d_table, d_by


@inlined
def _levels_reversed(
    tables: Packed, scratch: Scratch, d: Packed, where: _Where, width: int, scheme: int
) -> None:
    """Carry a learner's cotangents of k and f back through a rest, and the answer before it."""
    models, activities = tables.models, tables.activities
    _, tape, turns, _, _, d_state, rest, lanes, _, live = scratch
    row, turn, at, state, later, model, d_model, table, d_table = where
    own = row * 3 * (width + LANES)
    whole, part = get(turns, at + _STEPS + row), get(turns, at + _REMAINDER + row)
    is_short = _is_short(whole, part, scheme)
    if not is_short:
        fill_rest(models, model, width, float(whole), float(part), scheme, rest)
    by = get(turns, at + _SURPRISE + row), get(lanes, PASSING_SHARE * LANES + row)
    stayed = get(turns, at + _STAYED + row)
    d_surprise = d_share = d_log_stayed = filled(load_span(rest, 0), 0)
    place = _live_at(row, width)
    while get(live, place + 1) > turn:
        j, place = get(live, place), place + 2
        d_k, d_f = load_span(d_state, own + j), load_span(d_state, own + width + j)
        if part > 0 or not is_short:
            if is_short:
                kept = sensitivity = 1 / (
                    1 + part * load_span(models, model + FORGETTING * width + j)
                )
            else:
                kept, sensitivity = load_span(rest, j), load_span(rest, width + j)
            f, k = load_span(tape, later + width + j), load_span(tape, later + j)
            d_k, d_f, d_log_kept, by_stayed = _rested_reversed(d_k, d_f, k, f, kept, stayed)
            if not is_short:
                accumulate(d.models, d_model + WHOLE_STEP * width + j, d_log_kept * whole)
            accumulate(d.models, d_model + FORGETTING * width + j, d_log_kept * sensitivity * -part)
            d_log_stayed = d_log_stayed + by_stayed
        k, f = load_span(tape, state + j), load_span(tape, state + width + j)
        evidence = load_span(activities, table + EVIDENCE * width + j)
        keep = load_span(activities, table + KEEP * width + j)
        add = load_span(activities, table + ADD * width + j)
        d_k, d_f, d_rows, d_by = _practised_reversed(d_k, d_f, k, f, (evidence, keep, add), by)
        accumulate(d.activities, d_table + ADD * width + j, d_rows[ADD])
        accumulate(d.activities, d_table + KEEP * width + j, d_rows[KEEP])
        accumulate(d.activities, d_table + EVIDENCE * width + j, d_rows[EVIDENCE])
        d_surprise, d_share = d_surprise + d_by[0], d_share + d_by[1]
        store(d_state, own + j, d_k)
        store(d_state, own + width + j, d_f)
    accumulate(d_state, own + 3 * width, d_share)
    if part > 0:
        accumulate(d_state, own + 3 * width + LANES, d_log_stayed * get(turns, at + _BY_RATE + row))
    if whole > 0:
        accumulate(d_state, own + 3 * width + 2 * LANES, d_log_stayed * whole)
    store(lanes, _D_SURPRISE + row, total(d_surprise))


@inlined
def _offsets_reversed(turns: Floats, at: int, lanes: Floats, answers: int) -> None:
    """Reverse θ′ = r θ + (η∞ + η0 / (n + n0)) e, λ′ = λ + η1 e / (n + n1) and w′ = w + κ e q / |q|.

    Then go on through e = y − σ(logit) to the logit, whose own loss has the slope −e.
    """
    d_form, d_aptitude = load(lanes, _D_FORM), load(lanes, _D_APTITUDE)
    surprise, chance = load(turns, at + _SURPRISE), load(turns, at + _CHANCE)
    fading = 1 / (load(lanes, DELAY * LANES) + answers)
    settling = 1 / (load(lanes, APTITUDE_DELAY * LANES) + answers)
    early = load(lanes, EARLY_GAIN * LANES) * fading
    lasting = load(lanes, APTITUDE_GAIN * LANES) * settling
    d_knack, by_form, by_aptitude = load(lanes, _D_KNACK), d_form * surprise, d_aptitude * surprise
    accumulate(lanes, _D_RATES + RETENTION * LANES, d_form * load(turns, at + _FORM))
    accumulate(lanes, _D_RATES + LATE_GAIN * LANES, by_form)
    accumulate(lanes, _D_RATES + EARLY_GAIN * LANES, by_form * fading)
    accumulate(lanes, _D_RATES + DELAY * LANES, by_form * early * fading * -1)
    accumulate(lanes, _D_RATES + APTITUDE_GAIN * LANES, by_aptitude * settling)
    accumulate(lanes, _D_RATES + APTITUDE_DELAY * LANES, by_aptitude * lasting * settling * -1)
    accumulate(lanes, _D_RATES + KNACK_GAIN * LANES, surprise * d_knack)
    through = load(lanes, _D_SURPRISE) + load(lanes, KNACK_GAIN * LANES) * d_knack
    through = through + d_form * (load(lanes, LATE_GAIN * LANES) + early) + d_aptitude * lasting
    is_scored = clamp(load(turns, at + _CORRECT) - STUDY, 0, 1)
    d_logit = 0 - through * (chance * (1 - chance) * is_scored) - surprise
    store(lanes, _D_FORM, load(lanes, RETENTION * LANES) * d_form + d_logit)
    store(lanes, _D_APTITUDE, d_aptitude + d_logit)
    store(lanes, _D_LOGIT, d_logit)


@inlined
def _forecast_reversed(
    tables: Packed,
    run: Sweep,
    scratch: Scratch,
    d: Packed,
    answer: tuple[int, int, int],
    width: int,
    first_activity: int,
) -> None:
    """Reverse logit = β (k̄ − ½) − δ + w̄ + θ + λ, for an `answer`: its number, row and turn."""
    (n, row, at), scalars, turns, d_state = answer, tables.scalars, scratch.turns, scratch.d_state
    activity, item = get(run.activity, n), 2 * get(run.item, n)
    own, slot = row * 3 * (width + LANES), (activity - first_activity) * SCALARS
    d_logit = get(scratch.lanes, _D_LOGIT + row)
    d_each = d_logit * get(scalars, activity * SCALARS + SHARE)
    d_slope = d_logit * get(turns, at + _LEVEL + row)
    add_to_each(run, activity, d_state, own, d_each * get(turns, at + _SLOPE + row))
    add_to_each(run, activity, d_state, own + 2 * width, d_each)
    accumulate(d.scalars, slot + SLOPE, d_slope * get(tables.items, item + SLOPE))
    accumulate(d.scalars, slot + DIFFICULTY, -d_logit)
    accumulate(d.items, item + SLOPE, d_slope * get(scalars, activity * SCALARS + SLOPE))
    accumulate(d.items, item + DIFFICULTY, -d_logit)


@inlined
def _hand_over_rates(
    lanes: Floats, d_state: Floats, row: int, width: int, d_rates: Floats, slot: int
) -> None:
    """Move a learner's cotangents of the rates to `d_rates`, which adds in double precision."""
    for rate in range(PASSING_SHARE):
        accumulate(d_rates, slot + rate, get(lanes, _D_RATES + rate * LANES + row))
    for rate in range(RATES - PASSING_SHARE):
        own = row * 3 * (width + LANES) + 3 * width + rate * LANES
        accumulate(d_rates, slot + PASSING_SHARE + rate, total(load(d_state, own)))
        store(d_state, own, filled(d_state, 0))


@inlined
def _backward(
    tables: Packed,
    run: Sweep,
    scratch: Scratch,
    count: int,
    width: int,
    stretch: tuple[int, int],
    d: Packed,
    first_rows: tuple[int, int],
) -> None:
    """Walk a stretch of the tape in reverse, and in each turn undo `_forward` from its end."""
    _, _, turns, _, _, d_state, _, lanes, rows, _ = scratch
    (low, high), (first_model, first_activity), running = stretch, first_rows, count
    of_model, of_activity = MODEL_ROWS * width, ACTIVITY_ROWS * width
    clear(lanes, _D_RATES, LANE_VALUES - _D_RATES)
    for turn in range(high - 1, low - 1, -1):
        running = _running(rows, running, turn)
        at, now = (turn - low) * TURN, (turn - low) * count * 2 * width
        for row in range(running):
            activity = get(run.activity, get(rows, _FIRST + row) + turn)
            model, state = get(rows, _MODEL + row), now + 2 * row * width
            where = _Where(
                row=row,
                turn=turn,
                at=at,
                state=state,
                later=state + count * 2 * width,
                model=model * of_model,
                d_model=(model - first_model) * of_model,
                table=activity * of_activity,
                d_table=(activity - first_activity) * of_activity,
            )
            _levels_reversed(tables, scratch, d, where, width, run.scheme)
            d_knack = sum_over(run, activity, d_state, row * 3 * (width + LANES) + 2 * width)
            store(lanes, _D_KNACK + row, d_knack * get(tables.scalars, activity * SCALARS + SHARE))
        _offsets_reversed(turns, at, lanes, turn + 1)
        for row in range(running):
            answer = get(rows, _FIRST + row) + turn, row, at
            _forecast_reversed(tables, run, scratch, d, answer, width, first_activity)
    for row in range(count):
        slot = (get(rows, _MODEL + row) - first_model) * RATES
        _hand_over_rates(lanes, d_state, row, width, d.rates, slot)


@inlined
def _end(
    tables: Packed, run: Sweep, scratch: Scratch, row: int, width: int, d: Packed, first_model: int
) -> None:
    """Carry a learner's cotangent back through the rest before their first answer, to k0."""
    model, steps, remainder = _first_rest(tables, run, scratch, row, width)
    d_model = model - first_model * MODEL_ROWS * width
    for j in range(0, width, LANES):
        d_start = load(scratch.d_state, row * 3 * (width + LANES) + j) * load(scratch.rest, j)
        d_log_kept = d_start * load(tables.models, model + j)
        by_rate = load(scratch.rest, width + j) * -remainder
        accumulate(d.models, d_model + j, d_start)
        accumulate(d.models, d_model + FORGETTING * width + j, d_log_kept * by_rate)
        accumulate(d.models, d_model + WHOLE_STEP * width + j, d_log_kept * steps)


@compiled
def sweep(
    tables: Packed,
    run: Sweep,
    scratch: Scratch,
    learners: Integers,
    width: int,
    d: Packed,
    first_rows: tuple[int, int],
    reverse: bool,
) -> None:
    """Fill `run.logits` for `learners`, who come longest history first.

    With `reverse`, add the loss's cotangents to `d`, whose rows begin at the model and the activity
    in `first_rows`.
    """
    stride, tape, _, sums, saved = scratch[:5]
    stride = stride if reverse else min(stride, _STRIDE_GOING_FORWARD)
    for first in range(0, len(learners), LANES):
        in_hand = learners[first : first + LANES]
        _begin(tables, run, scratch, in_hand, width)
        count, longest = len(in_hand), get(scratch.rows, _LENGTH)
        states, others = 2 * count * width, 2 * LANES + count * width
        last = (longest - 1) // stride
        # Out through the stretches, and then back.
        for visit in range(last + 1 + last * reverse):
            stretch = min(visit, 2 * last - visit)
            place = stretch * (states + others)
            if visit > last:
                _copy(saved, place, tape, 0, states)
                _copy(saved, place + states, sums, 0, others)
            elif visit:
                _copy(tape, stride * states, tape, 0, states)
            if reverse and visit < last:
                _copy(tape, 0, saved, place, states)
                _copy(sums, 0, saved, place + states, others)
            low, high = stretch * stride, min((stretch + 1) * stride, longest)
            _forward(tables, run, scratch, count, width, low, high)
            if reverse and visit >= last:
                _backward(tables, run, scratch, count, width, (low, high), d, first_rows)
        for row in range(count * reverse):
            _end(tables, run, scratch, row, width, d, first_rows[0])
