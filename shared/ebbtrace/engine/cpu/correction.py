"""`correction`, its log loss and their gradient in one compiled pass over blocks of answers."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ebbtrace.arrays import Floats, Integers
from ebbtrace.engine.chunks import aligned_zeros, as_index, by_chunk, summed_by_chunk
from ebbtrace.engine.cpu.compiling import compiled, inlined, unsigned
from ebbtrace.engine.cpu.lanes import (
    LANES,
    accumulate,
    clamp,
    filled,
    load,
    sigmoid,
    store,
    tanh,
    total,
)
from ebbtrace.engine.histories import Histories
from ebbtrace.model.correction import LEAST_ROOM, Network
from ebbtrace.model.parameters import HIDDEN, TRAITS
from ebbtrace.model.step import STUDY

# The kernel holds the traits in one vector, and the hidden units in two.
assert (TRAITS, HIDDEN) == (LANES, 2 * LANES)

_BLOCK = 64
_ROWS_AT_ONCE = 4
_OUTPUT, _LOGIT, _CORRECT = range(3)


class Arrays(NamedTuple):
    """A `Network`, or its cotangents, as NumPy arrays."""

    hidden: Floats
    output: Floats
    traits: Floats
    item_traits: Floats


class _Inputs(NamedTuple):
    offsets: Integers
    model: Integers
    activity: Integers
    item: Integers
    features: Floats
    correct: Floats
    base: Floats
    bound: float


class _Block(NamedTuple):
    inputs: Floats
    """[_BLOCK, inputs and padding] The network's input for each answer."""
    units: Floats
    """[_BLOCK, HIDDEN] The hidden units. The reverse pass puts their inputs' cotangents here."""
    scalars: Floats
    """[3, _BLOCK] _OUTPUT holds f, then its cotangent; _LOGIT holds that of p, then that of q."""
    d_hidden: Floats
    """[inputs and padding, HIDDEN] The block's part of the cotangent of W."""
    from_traits: Floats
    """[HIDDEN, TRAITS] The first rows of W, transposed."""


def logits(network: Network, histories: Histories, base: Tensor, bound: float) -> Tensor:
    """Correct the logits as `reference_correction.logits` does, but without a gradient."""
    arrays, run = prepare(network, histories, base, bound)
    found = np.empty_like(run.base)

    def correct(first: int, last: int) -> None:
        _forecast(arrays, run, new_block(arrays.hidden), first, last, found)

    list(by_chunk(correct, histories))
    return torch.from_numpy(found)


def pull_back(network: Network, histories: Histories, base: Tensor, bound: float) -> Network:
    """The gradient of the corrected forecasts' summed log loss."""
    arrays, run = prepare(network, histories, base, bound)

    def add_up(first: int, last: int, d: list[Floats], first_rows: tuple[int, int]) -> None:
        reverse(arrays, run, new_block(arrays.hidden), first, last, Arrays(*d), first_rows)

    axes = ("model", "model", "activity", "item")
    return Network(*map(torch.from_numpy, summed_by_chunk(add_up, histories, arrays, axes)))


def prepare(
    network: Network, histories: Histories, base: Tensor, bound: float
) -> tuple[Arrays, _Inputs]:
    return Arrays(*(part.detach().contiguous().numpy() for part in network)), _Inputs(
        histories.offsets,
        as_index(histories.model),
        as_index(histories.activity),
        as_index(histories.item),
        histories.features,
        histories.correct,
        base.numpy(),
        bound,
    )


def new_block(hidden: Floats) -> _Block:
    inputs = hidden.shape[1]
    width = -(-inputs // LANES) * LANES
    shapes = (_BLOCK, width), (_BLOCK, HIDDEN), (3, _BLOCK), (width, HIDDEN), (HIDDEN, TRAITS)
    block = _Block(*(aligned_zeros(hidden, *shape) for shape in shapes))
    block.inputs[:, inputs - 1] = 1
    return block


@inlined
def _product(left: Floats, right: Floats, out: Floats, rows: int, depth: int) -> None:
    """out[:rows] = left[:rows, :depth] @ right[:depth], with eight sums kept in registers."""
    for row in range(0, rows, _ROWS_AT_ONCE):
        a = b = c = d = e = f = g = h = filled(out, 0)
        for inner in range(depth):
            low, high = load(right, (inner, 0)), load(right, (inner, LANES))
            x = left[unsigned(row), unsigned(inner)]
            a, b = a + x * low, b + x * high
            x = left[unsigned(row + 1), unsigned(inner)]
            c, d = c + x * low, d + x * high
            x = left[unsigned(row + 2), unsigned(inner)]
            e, f = e + x * low, f + x * high
            x = left[unsigned(row + 3), unsigned(inner)]
            g, h = g + x * low, h + x * high
        for place, (low, high) in enumerate(((a, b), (c, d), (e, f), (g, h))):
            store(out, (row + place, 0), low)
            store(out, (row + place, LANES), high)


@compiled
def _forward(
    network: Arrays, run: _Inputs, block: _Block, model: int, first: int, count: int
) -> None:
    inputs, units, scalars, _, _ = block
    for row in range(count):
        n = unsigned(first + row)
        traits = load(network.traits, (run.activity[n], 0))
        store(inputs, (row, 0), traits + load(network.item_traits, (run.item[n], 0)))
        for feature in range(run.features.shape[1]):
            inputs[unsigned(row), unsigned(TRAITS + feature)] = run.features[n, unsigned(feature)]
        scalars[_LOGIT, unsigned(row)] = run.base[n]
        scalars[_CORRECT, unsigned(row)] = run.correct[n]
    _product(inputs, network.hidden[model], units, count, network.hidden.shape[1])
    for row in range(count):
        for j in range(0, HIDDEN, LANES):
            store(units, (row, j), tanh(load(units, (row, j))))
    for row in range(count):
        low = (load(network.output, (model, 0)) + load(inputs, (row, 0))) * load(units, (row, 0))
        high = load(network.output, (model, LANES)) * load(units, (row, LANES))
        scalars[_OUTPUT, unsigned(row)] = total(low + high) + network.output[model, HIDDEN]
    for row in range(0, count, LANES):
        base = load(scalars, (_LOGIT, row))
        chance = sigmoid(base)
        room = 4 * run.bound * chance * (1 - chance)
        used = tanh(load(scalars, (_OUTPUT, row)) / (room + LEAST_ROOM))
        logit = base + room * used
        correct = load(scalars, (_CORRECT, row))
        d_logit = (sigmoid(logit) - correct) * clamp(correct - STUDY, 0, 1)  # 0 for study.
        store(scalars, (_LOGIT, row), logit)
        store(scalars, (_OUTPUT, row), d_logit * (1 - used * used) * room / (room + LEAST_ROOM))


@compiled
def _forecast(
    network: Arrays, run: _Inputs, block: _Block, first: int, last: int, found: Floats
) -> None:
    for learner in range(first, last):
        end = run.offsets[learner + 1]
        for low in range(run.offsets[learner], end, _BLOCK):
            count = min(_BLOCK, end - low)
            _forward(network, run, block, run.model[learner], low, count)
            for row in range(count):
                found[low + row] = block.scalars[_LOGIT, row]


@compiled
def reverse(
    network: Arrays, run: _Inputs, block: _Block, first: int, last: int, d: Arrays, first_rows: Any
) -> None:
    inputs, units, scalars, d_hidden, from_traits = block
    for learner in range(first, last):
        model, end = run.model[learner], run.offsets[learner + 1]
        slot = model - first_rows[0]
        if learner == first or model != run.model[learner - 1]:
            for unit in range(HIDDEN):
                for trait in range(TRAITS):
                    from_traits[unit, trait] = network.hidden[model, trait, unit]
        for low in range(run.offsets[learner], end, _BLOCK):
            count = min(_BLOCK, end - low)
            _forward(network, run, block, model, low, count)
            for row in range(count):
                n, d_output = unsigned(low + row), scalars[_OUTPUT, unsigned(row)]
                d.output[slot, HIDDEN] += d_output
                d_traits = d_output * load(units, (row, 0))
                for j in range(0, HIDDEN, LANES):
                    unit, weight = load(units, (row, j)), load(network.output, (model, j))
                    if j < TRAITS:
                        weight = weight + load(inputs, (row, j))
                    accumulate(d.output, (slot, j), d_output * unit)
                    store(units, (row, j), d_output * weight * (1 - unit * unit))
                for j in range(HIDDEN):
                    d_traits = d_traits + units[unsigned(row), j] * load(from_traits, (j, 0))
                accumulate(d.traits, (run.activity[n] - first_rows[1], 0), d_traits)
                accumulate(d.item_traits, (run.item[n], 0), d_traits)
            _product(inputs.T, units, d_hidden, network.hidden.shape[1], count)
            for row in range(network.hidden.shape[1]):
                for j in range(0, HIDDEN, LANES):
                    accumulate(d.hidden, (slot, row, j), load(d_hidden, (row, j)))
