"""Each learner's own gradient, from the fused kernels and the adjoint of `build_tables`.

A learner uses few of the tables' rows. So their cotangents are carried back to the parameters at
once, while they are in cache, and cleared for the next learner.
"""

from typing import Any, NamedTuple

from ebbtrace.arrays import Floats, Integers
from ebbtrace.engine.cpu import correction as cpu_correction
from ebbtrace.engine.cpu import kernel as cpu_kernel
from ebbtrace.engine.cpu.compiling import compiled, inlined, signed, unsigned
from ebbtrace.engine.cpu.kernel import ADD, EVIDENCE, KEEP, Packed
from ebbtrace.engine.cpu.lanes import LANES, accumulate, filled, load, store, total

# Values that each concept has. The first three are the rows of `Packed.models`.
INTERFERENCE, SCALE, GAIN, DIRECT_TRANSFER, DIRECT_EVIDENCE, SLOPE, DIFFICULTY = range(3, 10)
TRANSFER_TO, TRANSFER_FROM, EVIDENCE_TO, EVIDENCE_FROM = range(4)


class Slopes(NamedTuple):
    """The derivatives that are the same for every learner. S is the most concepts in an answer."""

    sources: Integers
    """[R, S] Each activity's concepts, padded with −1."""
    practice: Floats
    """[R, S, 2] The response φ, and its derivative with respect to α."""
    affine: Floats
    """[R, 4, W] The derivatives of m and c with respect to a, then with respect to Γ."""
    transfer: Floats
    """[K, 2, W] Each column of A, and its derivative in U Vᵀ + b."""
    factors: Floats
    """[4, K, RANK] The factors of A and G. Each is the product's derivative in its partner."""
    concept: Floats
    """[10, W] The derivative of each concept's values with respect to its free parameters."""
    ability: Floats
    """[10] The derivative of each value of `Packed.ability` with respect to its free parameter."""
    cross_evidence: float


class Places(NamedTuple):
    """The places at which blocks of parameters begin in the vector."""

    concept: Integers
    """[10] Where the concepts' own parts of each value begin."""
    shared: Integers
    """[10] Where the shared part of each value lies, or −1 if it has none."""
    factors: Integers
    ability: Integers
    cross_transfer: int
    cross_evidence: int
    hidden_weights: int
    output_weights: int
    concept_traits: int


class Sums(NamedTuple):
    """One learner's cotangents, all 0 between learners but for the items', which none reads."""

    tables: Packed
    """The tables' cotangents. Here `models` holds all 10 of a concept's values."""
    network: cpu_correction.Arrays
    row: Floats
    """[3, W] Scratch, for one activity: the cotangents of a, of G's column, and of a product."""
    carried: Integers
    """[R] The last learner for whom each activity was carried back."""


@inlined
def _through_product(
    d: Floats, factors: Floats, to: int, source: int, at: Integers, out: Floats
) -> None:
    """Add to `out` the gradient of factors[to] @ factors[to + 1, source], given its `d`."""
    own, d_own = load(factors, (to + 1, source, 0)), filled(factors, 0)
    for target in range(factors.shape[1]):
        change = d[unsigned(target)]
        accumulate(out, (at[to] + LANES * target,), change * own)
        d_own = d_own + change * load(factors, (to, target, 0))
    accumulate(out, (at[to + 1] + LANES * source,), d_own)


@compiled
def _carry_activity(
    tables: Packed, slopes: Slopes, at: Places, sums: Sums, activity: int, out: Floats
) -> None:
    d, values, row, affine = sums.tables, sums.tables.models[0], sums.row, slopes.affine
    count = 0
    for source in slopes.sources[activity]:
        count += source >= 0
    for j in range(0, row.shape[1], LANES):
        d_keep = load(d.activities, (activity, KEEP, j))
        d_add = load(d.activities, (activity, ADD, j))
        d_rate = d_keep * load(affine, (activity, 0, j)) + d_add * load(affine, (activity, 1, j))
        store(row, (0, j), d_rate)
        d_decay = d_keep * load(affine, (activity, 2, j)) + d_add * load(affine, (activity, 3, j))
        accumulate(values, (INTERFERENCE, j), d_decay)
        evidence = load(tables.activities, (activity, EVIDENCE, j))
        d_evidence = load(d.activities, (activity, EVIDENCE, j))
        store(row, (1, j), d_evidence * (1 - evidence * evidence) * (1 / count))
        for table in (EVIDENCE, KEEP, ADD):
            store(d.activities, (activity, table, j), filled(row, 0))

    for place, source in enumerate(slopes.sources[activity]):
        if source < 0:
            continue
        practice, d_practice = slopes.practice[activity, place, 0], filled(row, 0)
        d_bias = d_cross = filled(row, 0)
        for j in range(0, row.shape[1], LANES):
            given = load(row, (0, j)) * load(slopes.transfer, (source, 0, j))
            accumulate(values, (SCALE, j), practice * given)
            d_product = practice * load(row, (0, j)) * load(slopes.transfer, (source, 1, j))
            store(row, (2, j), d_product)
            d_practice, d_bias = d_practice + given, d_bias + d_product
            d_cross = d_cross + load(row, (1, j))
        values[SCALE, source] += practice * total(d_practice)
        values[GAIN, source] += slopes.practice[activity, place, 1] * total(d_practice)
        values[DIRECT_TRANSFER, source] += practice * row[0, source]
        out[at.cross_transfer] += total(d_bias)
        _through_product(row[2], slopes.factors, TRANSFER_TO, source, at.factors, out)

        # G's diagonal has no part in the product.
        d_direct, row[1, source] = row[1, source], 0
        _through_product(row[1], slopes.factors, EVIDENCE_TO, source, at.factors, out)
        row[1, source] = d_direct
        values[DIRECT_EVIDENCE, source] += d_direct
        out[at.cross_evidence] += slopes.cross_evidence * (total(d_cross) - d_direct)

        values[SLOPE, source] += d.activity_scalars[activity, cpu_kernel.SLOPE] / count
        values[DIFFICULTY, source] += d.activity_scalars[activity, cpu_kernel.DIFFICULTY] / count
        d_traits = load(sums.network.traits, (activity, 0)) * (1 / count)
        accumulate(out, (at.concept_traits + LANES * source,), d_traits)
    d.activity_scalars[activity, 0] = d.activity_scalars[activity, 1] = 0
    store(sums.network.traits, (activity, 0), filled(row, 0))


@compiled
def _carry_rest(slopes: Slopes, at: Places, sums: Sums, out: Floats) -> None:
    values, (hidden, output, _, _) = sums.tables.models[0], sums.network
    for value in range(len(values)):
        shared, own = filled(values, 0), out[at.concept[value] :]
        for j in range(0, values.shape[1], LANES):
            change = load(values, (value, j)) * load(slopes.concept, (value, j))
            shared = shared + change
            store(sums.row, (0, j), change)
            store(values, (value, j), filled(values, 0))
        for concept in range(len(slopes.transfer)):
            own[unsigned(concept)] += sums.row[0, unsigned(concept)]
        if at.shared[value] >= 0:
            out[at.shared[value]] += total(shared)
    for place, slope in enumerate(slopes.ability):
        out[at.ability[place]] += slope * sums.tables.ability[0, place]
        sums.tables.ability[0, place] = 0
    for row in range(hidden.shape[1]):
        for j in range(0, hidden.shape[2], LANES):
            store(out, (at.hidden_weights + row * hidden.shape[2] + j,), load(hidden, (0, row, j)))
            store(hidden, (0, row, j), filled(hidden, 0))
    for place in range(output.shape[1]):
        out[at.output_weights + place], output[0, place] = output[0, place], 0


@compiled
def gradients(
    ode: Any,
    correction: Any,
    slopes: Slopes,
    at: Places,
    sums: Sums,
    learners: Integers,
    out: Floats,
) -> None:
    """Fill a row of `out`, which is zeros, for each of `learners`, who come longest history first.

    `ode` and `correction` are the first three arguments of those kernels.
    """
    tables, run, scratch = ode
    network, answers, block = correction
    for first in range(0, len(learners), LANES):
        in_hand = learners[first : first + LANES]
        cpu_kernel.forward(tables, run, scratch, in_hand)
        for row, learner in enumerate(in_hand):
            cpu_kernel.backward(tables, run, scratch, row, learner, sums.tables, (0, 0))
            index = signed(learner)
            cpu_correction.reverse(network, answers, block, index, index + 1, sums.network, (0, 0))
            for activity in run.activity[run.offsets[index] : run.offsets[index + 1]]:
                if sums.carried[activity] != index:
                    sums.carried[activity] = index
                    _carry_activity(tables, slopes, at, sums, activity, out[first + row])
            _carry_rest(slopes, at, sums, out[first + row])
