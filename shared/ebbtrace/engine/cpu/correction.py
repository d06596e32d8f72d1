"""`correction`, its log loss and their gradient in one compiled pass over blocks of answers."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ebbtrace.arrays import Floats, Integers
from ebbtrace.engine import written_for
from ebbtrace.engine.chunks import aligned_zeros, by_chunk, summed_by_chunk
from ebbtrace.engine.cpu.compiling import called, compiled, inlined, plain
from ebbtrace.engine.cpu.lanes import (
    LANES,
    accumulate,
    clamp,
    filled,
    get,
    load,
    load_half,
    sigmoid,
    store,
    tanh,
    total,
)
from ebbtrace.engine.cpu.solver import columns
from ebbtrace.engine.histories import Histories
from ebbtrace.model import correction, parameters
from ebbtrace.model.correction import LEAST_ROOM, Network
from ebbtrace.model.counters import FEATURES
from ebbtrace.model.step import STUDY

# The kernel holds the hidden units in one vector, the traits in half of one, the inputs in three.
HIDDEN, TRAITS, _WIDTH = LANES, LANES // 2, 3 * LANES
INPUTS = TRAITS + FEATURES + 1
_FIELDS = "hidden", "output", "traits", "item_traits"

# Six sums take twelve of AVX2's sixteen registers. More would spill to memory.
_BLOCK, _ROWS_AT_ONCE = 96, 6
# Where each part of `Block.scalars` begins. _OUTPUT holds o and then its cotangent.
_OUTPUT, _LOGIT, _CORRECT, _SCALARS = range(0, 4 * _BLOCK, _BLOCK)


class Arrays(NamedTuple):
    """A `Network`, or its cotangents, as flat arrays."""

    hidden: Floats
    output: Floats
    traits: Floats
    item_traits: Floats


class Answers(NamedTuple):
    offsets: Integers
    model: Integers
    activity: Integers
    item: Integers
    correct: Floats
    features: Floats
    bound: float
    logits: Floats
    """The ODE's logits, which the kernel replaces by the corrected ones."""


class Block(NamedTuple):
    inputs: Floats
    """[_BLOCK, _WIDTH] The network's input for each answer."""
    units: Floats
    """[_BLOCK, HIDDEN] The hidden units. The reverse pass puts their inputs' cotangents here."""
    scalars: Floats
    d_hidden: Floats
    """[_WIDTH, HIDDEN] The block's part of the cotangent of W."""
    from_traits: Floats
    """[HIDDEN, TRAITS] The first rows of W, transposed."""
    is_trait: Floats
    """[HIDDEN] 1 for the units whose output weights the traits add to."""


def changes() -> list[str]:
    """Name the fields and sizes of the network that the kernel was not written for."""
    sizes = {
        "HIDDEN": parameters.HIDDEN == HIDDEN,
        "TRAITS": parameters.TRAITS == TRAITS,
        "FEATURES": LANES <= FEATURES < INPUTS <= _WIDTH,
    }
    unfit = [f"this size of {name}" for name, fits in sizes.items() if not fits]
    return written_for.moves("Network.", _FIELDS, correction.Network._fields) + unfit


def logits(network: Network, histories: Histories, base: Tensor, bound: float) -> Tensor:
    """Correct the logits as `reference_correction.logits` does, but without a gradient."""
    arrays, run = _flat(network), answers_of(histories, base.numpy().copy(), bound)

    def one(first: int, last: int) -> None:
        block = new_block(run.logits)
        correct(arrays, run, block, np.arange(first, last), arrays, (0, 0), False)

    list(by_chunk(one, histories.offsets))
    return torch.from_numpy(run.logits)


def pull_back(network: Network, histories: Histories, base: Tensor, bound: float) -> Network:
    """The gradient of the corrected forecasts' summed log loss."""
    arrays, run = _flat(network), answers_of(histories, base.numpy().copy(), bound)

    def add_up(first: int, last: int, d: list[Floats], first_rows: tuple[int, int]) -> None:
        block, flat = new_block(run.logits), Arrays(*(part.ravel() for part in d))
        correct(arrays, run, block, np.arange(first, last), flat, first_rows, True)

    like = [part.detach().numpy() for part in network]
    found = summed_by_chunk(add_up, histories, like, ("model", "model", "activity", "item"))
    return Network(*map(torch.from_numpy, found))


def answers_of(histories: Histories, base: Floats, bound: float) -> Answers:
    offsets, model, activity, item, _, scores = columns(histories)
    features = plain(histories.features, base.dtype).ravel()
    return Answers(offsets, model, activity, item, scores, features, float(bound), base)


def new_block(like: Floats) -> Block:
    sizes = _BLOCK * _WIDTH, _BLOCK * HIDDEN, _SCALARS, _WIDTH * HIDDEN, HIDDEN * TRAITS, HIDDEN
    block = Block(*(aligned_zeros(like, size) for size in sizes))
    block.inputs[INPUTS - 1 :: _WIDTH] = block.is_trait[:TRAITS] = 1
    return block


def _flat(network: Network) -> Arrays:
    return Arrays(*(part.detach().numpy().ravel() for part in network))


@inlined
def _product(
    left: Floats, steps: tuple[int, int], right: Floats, out: Floats, rows: int, depth: int
) -> None:
    """out = left @ right, with six sums in registers. `steps` are left's, down and across."""
    down, across = steps
    for row in range(0, rows, _ROWS_AT_ONCE):
        a = b = c = d = e = f = filled(out, 0)
        for inner in range(depth):
            at, weights = row * down + inner * across, load(right, inner * LANES)
            a, b = a + get(left, at) * weights, b + get(left, at + down) * weights
            c, d = c + get(left, at + 2 * down) * weights, d + get(left, at + 3 * down) * weights
            e, f = e + get(left, at + 4 * down) * weights, f + get(left, at + 5 * down) * weights
        for place, sums in enumerate((a, b, c, d, e, f)):
            store(out, (row + place) * LANES, sums)


@called
def _forward(
    network: Arrays, run: Answers, block: Block, model: int, first: int, count: int
) -> None:
    inputs, units, scalars, _, _, is_trait = block
    for row in range(count):
        n = first + row
        traits = load_half(network.traits, get(run.activity, n) * TRAITS)
        store(
            inputs, row * _WIDTH, traits + load_half(network.item_traits, get(run.item, n) * TRAITS)
        )
        for whole in range(0, FEATURES, LANES):
            j = min(whole, FEATURES - LANES)
            store(inputs, row * _WIDTH + TRAITS + j, load(run.features, n * FEATURES + j))
        store(scalars, _LOGIT + row, get(run.logits, n))
        store(scalars, _CORRECT + row, get(run.correct, n))
    _product(inputs, (_WIDTH, 1), network.hidden[model * INPUTS * HIDDEN :], units, count, INPUTS)
    shared, bias = (
        load(network.output, model * (HIDDEN + 1)),
        get(network.output, model * (HIDDEN + 1) + HIDDEN),
    )
    for row in range(count):
        store(units, row * HIDDEN, tanh(load(units, row * HIDDEN)))
    for row in range(count):
        weights = shared + load(is_trait, 0) * load(inputs, row * _WIDTH)
        store(scalars, _OUTPUT + row, total(weights * load(units, row * HIDDEN)) + bias)
    for row in range(0, count, LANES):
        base, score = load(scalars, _LOGIT + row), load(scalars, _CORRECT + row)
        chance = sigmoid(base)
        room = 4 * run.bound * chance * (1 - chance)
        used = tanh(load(scalars, _OUTPUT + row) / (room + LEAST_ROOM))
        logit = base + room * used
        d_logit = (sigmoid(logit) - score) * clamp(score - STUDY, 0, 1)  # 0 for study.
        store(scalars, _LOGIT + row, logit)
        store(scalars, _OUTPUT + row, d_logit * (1 - used * used) * room / (room + LEAST_ROOM))
    for row in range(count):
        store(run.logits, first + row, get(scalars, _LOGIT + row))


@compiled
def correct(
    network: Arrays,
    run: Answers,
    block: Block,
    learners: Integers,
    d: Arrays,
    first_rows: tuple[int, int],
    reverse: bool,
) -> None:
    """Correct these learners' logits. With `reverse`, add cotangents to `d`, as `sweep` does."""
    inputs, units, scalars, d_hidden, from_traits, is_trait = block
    transposed = -1
    for learner in learners:
        model, end = int(get(run.model, learner)), get(run.offsets, learner + 1)
        slot = model - first_rows[0]
        if reverse and model != transposed:
            transposed = model
            for place in range(HIDDEN * TRAITS):
                weight = (model * INPUTS + place % TRAITS) * HIDDEN + place // TRAITS
                store(from_traits, place, get(network.hidden, weight))
        for low in range(get(run.offsets, learner), end, _BLOCK):
            count = min(_BLOCK, end - low)
            _forward(network, run, block, model, low, count)
            if not reverse:
                continue
            shared, d_shared, d_bias = (
                load(network.output, model * (HIDDEN + 1)),
                filled(units, 0),
                0.0,
            )
            for row in range(count):
                d_output, unit = get(scalars, _OUTPUT + row), load(units, row * HIDDEN)
                d_shared, d_bias = d_shared + d_output * unit, d_bias + d_output
                weights = shared + load(is_trait, 0) * load(inputs, row * _WIDTH)
                d_traits = d_output * load_half(units, row * HIDDEN)
                store(units, row * HIDDEN, d_output * weights * (1 - unit * unit))
                for j in range(HIDDEN):
                    d_traits = d_traits + get(units, row * HIDDEN + j) * load_half(
                        from_traits, j * TRAITS
                    )
                accumulate(
                    d.traits, (get(run.activity, low + row) - first_rows[1]) * TRAITS, d_traits
                )
                accumulate(d.item_traits, get(run.item, low + row) * TRAITS, d_traits)
            accumulate(d.output, slot * (HIDDEN + 1), d_shared)
            accumulate(d.output, slot * (HIDDEN + 1) + HIDDEN, d_bias)
            _product(inputs, (1, _WIDTH), units, d_hidden, INPUTS, count)
            for row in range(INPUTS):
                accumulate(d.hidden, (slot * INPUTS + row) * HIDDEN, load(d_hidden, row * HIDDEN))
