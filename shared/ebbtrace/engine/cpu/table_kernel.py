"""`dynamics.build_tables` and its adjoint.

Tables are built for a group of learners, over only the concepts and activities that the group
uses, since no other concept can change their forecasts. Both get local numbers.
"""

import math
from typing import NamedTuple

from ebbtrace.arrays import Floats, Integers
from ebbtrace.engine.cpu import kernel
from ebbtrace.engine.cpu.compiling import called, inlined
from ebbtrace.engine.cpu.correction import TRAITS
from ebbtrace.engine.cpu.kernel import (
    ACTIVITY_ROWS,
    ADD,
    EVIDENCE,
    KEEP,
    RATES,
    SCALARS,
    Packed,
    clear,
)
from ebbtrace.engine.cpu.lanes import (
    LANES,
    accumulate,
    clamp,
    filled,
    get,
    load,
    sigmoid,
    softplus,
    store,
    tanh,
    total,
)
from ebbtrace.engine.cpu.practice import followed, inflow
from ebbtrace.engine.cpu.rests import FORGETTING, START, WHOLE_STEP, whole_step
from ebbtrace.model.dynamics import CROSS_EVIDENCE_UNIT

RANK = TRAITS
"""The kernel reads the factors and the traits alike."""

# The rows of values that each concept has. They go on from those of `Packed.models`.
INTERFERENCE, GAIN, DIRECT_TRANSFER, DIRECT_EVIDENCE, SLOPE, SCALE, DIFFICULTY = range(3, 10)
TRANSFER_TO, TRANSFER_FROM, EVIDENCE_TO, EVIDENCE_FROM, OWN_TRAITS = range(10, 10 + 5 * RANK, RANK)
VALUES = OWN_TRAITS + TRAITS
# The rows of `Local.lines`.
_OWN, _ALLOWED, _TRANSFER, _BY_PRODUCT, _EVIDENCE, _RATE, _PUSH, LINES = range(8)


class Places(NamedTuple):
    """Where parameters lie in a vector. −1 marks what the model does not have."""

    own: Integers
    """[VALUES] The first concept's own part of each row of values."""
    step: Integers
    """[VALUES] The distance from one concept's to the next."""
    shared: Integers
    """[VALUES] The shared part."""
    rates: Integers
    cross_transfer: int
    cross_evidence: int
    hidden_weights: int
    output_weights: int


class Free(NamedTuple):
    """A model, and the activities of some histories."""

    vector: Floats
    at: Places
    may_teach: Integers
    """[K, K] Q transposed, or nothing where any concept may teach any other."""
    concepts: int
    scheme: int
    rest_step: float
    intensity: Floats


class Local(NamedTuple):
    """A group's tables, and their cotangents. `models` has all VALUES rows in both."""

    tables: Packed
    d: Packed
    traits: Floats
    d_traits: Floats
    slopes: Floats
    """The derivative of each rate, and from LANES on that of each row before DIFFICULTY."""
    lines: Floats
    acquisition: Floats
    """[R, W] a, the rate at which each activity teaches each concept."""
    concepts: Integers
    """Each local concept's place in the curriculum."""
    activities: Integers
    """Each local activity's place in the histories."""
    first_member: Integers
    members: Integers


class Size(NamedTuple):
    concepts: int
    width: int
    activities: int


@called
def set_rates(free: Free, local: Local) -> None:
    for rate in range(RATES):
        if get(free.at.rates, rate) < 0:
            is_delay = rate == kernel.DELAY or rate == kernel.APTITUDE_DELAY
            store(local.tables.rates, rate, is_delay)
            continue
        x = float(get(free.vector, get(free.at.rates, rate)))
        share = 1 / (1 + math.exp(-x))
        value, slope = max(x, 0.0) + math.log1p(math.exp(-abs(x))), share
        if rate == kernel.RETENTION or rate == kernel.PASSING_SHARE:
            value, slope = share, share * (1 - share)
        elif rate == kernel.PASSING_STEP:
            value, by_rate = whole_step(value, free.rest_step, free.scheme)
            slope *= by_rate
        store(local.tables.rates, rate, value)
        store(local.slopes, rate, slope)


@inlined
def _set_values(free: Free, local: Local, size: Size) -> None:
    values, slopes, at, width = local.tables.models, local.slopes[LANES:], free.at, size.width
    clear(values, 0, VALUES * width)
    clear(local.d.models, 0, VALUES * width)
    for row in range(VALUES):
        own, step, shared = get(at.own, row), get(at.step, row), get(at.shared, row)
        for concept in range(size.concepts if own >= 0 else 0):
            value = get(free.vector, own + step * get(local.concepts, concept))
            store(
                values,
                row * width + concept,
                value + get(free.vector, shared) if shared >= 0 else value,
            )
    for row in range(DIFFICULTY):
        for j in range(row * width, (row + 1) * width, LANES):
            value_of, slope = softplus(load(values, j))
            if row == START:
                value_of = sigmoid(load(values, j))
                slope = value_of * (1 - value_of)
            elif row == SCALE:
                # Its cotangent is taken in the logarithm.
                value_of, slope = 2 * slope, 1 - slope
            store(values, j, value_of)
            store(slopes, j, slope)
    for concept in range(width):
        rate, place = get(values, FORGETTING * width + concept), WHOLE_STEP * width + concept
        log_keep, by_rate = whole_step(float(rate), free.rest_step, free.scheme)
        store(values, place, log_keep)
        store(slopes, place, get(slopes, place) * by_rate)


@called
def _set_columns(free: Free, local: Local, size: Size, source: int) -> None:
    """Put one concept's columns of A and G in the lines, with the derivative of A in U Vᵀ + b."""
    values, lines, width = local.tables.models, local.lines, size.width
    clear(lines, _OWN * width, width)
    store(lines, _OWN * width + source, 1)
    if len(free.may_teach):
        first = get(local.concepts, source) * free.concepts
        for concept in range(size.concepts):
            allowed = get(free.may_teach, first + get(local.concepts, concept))
            store(lines, _ALLOWED * width + concept, allowed)
    common = direct = 0.0
    if free.at.cross_evidence >= 0:
        common = CROSS_EVIDENCE_UNIT * get(free.vector, free.at.cross_evidence)
        direct = get(values, DIRECT_EVIDENCE * width + source)
    for j in range(0, width, LANES):
        product = filled(values, get(free.vector, free.at.cross_transfer))
        cross = filled(values, common)
        for r in range(0, RANK * width, width):
            by = get(values, TRANSFER_FROM * width + r + source)
            product = product + by * load(values, TRANSFER_TO * width + r + j)
            by = get(values, EVIDENCE_FROM * width + r + source)
            cross = cross + by * load(values, EVIDENCE_TO * width + r + j)
        transfer, slope = softplus(product)
        own = load(lines, _OWN * width + j)
        scale = get(values, SCALE * width + source) * load(values, SCALE * width + j)
        scale = scale * load(lines, _ALLOWED * width + j)
        transfer = transfer + own * get(values, DIRECT_TRANSFER * width + source)
        store(lines, _TRANSFER * width + j, scale * transfer)
        store(lines, _BY_PRODUCT * width + j, scale * slope)
        store(lines, _EVIDENCE * width + j, (1 - own) * cross + own * direct)


@called
def build(free: Free, local: Local, size: Size) -> None:
    """Build the group's tables, and clear their cotangents."""
    (values, _, activities, scalars, _), lines, width = local.tables, local.lines, size.width
    _set_values(free, local, size)
    for j in range(0, width, LANES):
        store(lines, _ALLOWED * width + j, filled(lines, 1))
    for rate in range(RATES):
        store(local.d.rates, rate, 0)
    clear(local.d.activities, 0, size.activities * ACTIVITY_ROWS * width)
    clear(local.d_traits, 0, size.activities * TRAITS)
    clear(local.traits, 0, size.activities * TRAITS)
    for activity in range(size.activities):
        first, last = get(local.first_member, activity), get(local.first_member, activity + 1)
        share, intensity = 1 / (last - first), get(free.intensity, get(local.activities, activity))
        slope = difficulty = 0.0
        clear(lines, _RATE * width, 2 * width)
        for member in range(first, last):
            source = int(get(local.members, member))
            _set_columns(free, local, size, source)
            practice = -math.expm1(-get(values, GAIN * width + source) * intensity)
            for j in range(0, width, LANES):
                accumulate(lines, _RATE * width + j, practice * load(lines, _TRANSFER * width + j))
                accumulate(lines, _PUSH * width + j, share * load(lines, _EVIDENCE * width + j))
            slope += share * get(values, SLOPE * width + source)
            difficulty += share * get(values, DIFFICULTY * width + source)
            for trait in range(TRAITS):
                own = get(values, (OWN_TRAITS + trait) * width + source)
                accumulate(local.traits, activity * TRAITS + trait, share * own)
        for j in range(0, width, LANES):
            table, wanted = activity * ACTIVITY_ROWS * width + j, load(lines, _RATE * width + j)
            store(local.acquisition, activity * width + j, wanted)
            gained = followed(wanted, free.scheme)[0]
            z = gained + load(values, INTERFERENCE * width + j)
            passed = inflow(z, free.scheme)[0]
            # Worked out by itself, m would round in a way that adds up over a long history.
            keep = clamp(1 - z * passed, 0, math.inf)
            store(activities, table + EVIDENCE * width, tanh(load(lines, _PUSH * width + j)))
            store(activities, table + KEEP * width, keep)
            store(activities, table + ADD * width, gained * passed)
        for place, value in enumerate((slope, difficulty, share)):
            store(scalars, activity * SCALARS + place, value)
            store(local.d.scalars, activity * SCALARS + place, 0)


@called
def _through_product(local: Local, width: int, line: int, to: int, source: int) -> float:
    """Carry the cotangent in `line` back to the factors at `to`, and give its sum."""
    values, d_values, whole = local.tables.models, local.d.models, filled(local.lines, 0)
    for r in range(to * width, (to + RANK) * width, width):
        partner, d_partner = r + RANK * width + source, filled(values, 0)
        for j in range(0, width, LANES):
            change = load(local.lines, line * width + j)
            accumulate(d_values, r + j, change * get(values, partner))
            d_partner = d_partner + change * load(values, r + j)
        accumulate(d_values, partner, total(d_partner))
    for j in range(0, width, LANES):
        whole = whole + load(local.lines, line * width + j)
    return float(total(whole))


@called
def carry_back(free: Free, local: Local, size: Size, at: Places, out: Floats) -> None:
    """Add the gradient that the cotangents stand for to `out`, which is laid out as `at` says."""
    values, activities, d, lines = (
        local.tables.models,
        local.tables.activities,
        local.d,
        local.lines,
    )
    width, d_bias, d_cross = size.width, 0.0, 0.0
    for activity in range(size.activities):
        first, last = get(local.first_member, activity), get(local.first_member, activity + 1)
        share, intensity = 1 / (last - first), get(free.intensity, get(local.activities, activity))
        for j in range(0, width, LANES):
            table = activity * ACTIVITY_ROWS * width + j
            gained, is_free = followed(load(local.acquisition, activity * width + j), free.scheme)
            z = gained + load(values, INTERFERENCE * width + j)
            passed, by_z = inflow(z, free.scheme)
            d_keep = load(d.activities, table + KEEP * width)
            d_add = load(d.activities, table + ADD * width)
            d_z = d_add * gained * by_z - d_keep * (passed + z * by_z)
            store(lines, _RATE * width + j, is_free * (d_z + d_add * passed))
            accumulate(d.models, INTERFERENCE * width + j, d_z)
            evidence = load(activities, table + EVIDENCE * width)
            d_push = load(d.activities, table + EVIDENCE * width) * (1 - evidence * evidence)
            store(lines, _PUSH * width + j, share * d_push)
        for member in range(first, last):
            source = int(get(local.members, member))
            _set_columns(free, local, size, source)
            exponent = -get(values, GAIN * width + source) * intensity
            practice, by_practice = -math.expm1(exponent), filled(values, 0)
            for j in range(0, width, LANES):
                d_rate, others = load(lines, _RATE * width + j), 1 - load(lines, _OWN * width + j)
                given = d_rate * load(lines, _TRANSFER * width + j)
                by_practice = by_practice + given
                accumulate(d.models, SCALE * width + j, practice * given)
                d_product = practice * d_rate * load(lines, _BY_PRODUCT * width + j)
                store(lines, _BY_PRODUCT * width + j, d_product)
                store(lines, _EVIDENCE * width + j, others * load(lines, _PUSH * width + j))
            d_bias += _through_product(local, width, _BY_PRODUCT, TRANSFER_TO, source)
            d_cross += _through_product(local, width, _EVIDENCE, EVIDENCE_TO, source)
            d_practice, scale = total(by_practice), get(values, SCALE * width + source)
            d_direct = practice * scale * scale * get(lines, _RATE * width + source)
            d_slope = get(d.scalars, activity * SCALARS + kernel.SLOPE)
            d_difficulty = get(d.scalars, activity * SCALARS + kernel.DIFFICULTY)
            accumulate(d.models, SCALE * width + source, practice * d_practice)
            accumulate(d.models, GAIN * width + source, intensity * math.exp(exponent) * d_practice)
            accumulate(d.models, DIRECT_TRANSFER * width + source, d_direct)
            accumulate(
                d.models, DIRECT_EVIDENCE * width + source, get(lines, _PUSH * width + source)
            )
            accumulate(d.models, SLOPE * width + source, share * d_slope)
            accumulate(d.models, DIFFICULTY * width + source, share * d_difficulty)
            for trait in range(TRAITS):
                d_trait = share * get(local.d_traits, activity * TRAITS + trait)
                accumulate(d.models, (OWN_TRAITS + trait) * width + source, d_trait)

    accumulate(out, at.cross_transfer, d_bias)
    if at.cross_evidence >= 0:
        accumulate(out, at.cross_evidence, CROSS_EVIDENCE_UNIT * d_cross)
    for rate in range(RATES):
        if get(at.rates, rate) >= 0:
            accumulate(out, get(at.rates, rate), get(local.slopes, rate) * get(d.rates, rate))
    for row in range(VALUES):
        own, step, whole = get(at.own, row), get(at.step, row), 0.0
        for concept in range(size.concepts if own >= 0 else 0):
            change = get(d.models, row * width + concept)
            if row < DIFFICULTY:
                change *= get(local.slopes, LANES + row * width + concept)
            accumulate(out, own + step * get(local.concepts, concept), change)
            whole += change
        if get(at.shared, row) >= 0:
            accumulate(out, get(at.shared, row), whole)
