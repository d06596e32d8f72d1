"""The CPU's kernels as plain Python, with a check of the bounds at every load and store.

Compiled, they check nothing, and a place past an array's end is as a rule just other memory.
"""

import sys

import numpy as np
from numba.core.dispatcher import Dispatcher

from ebbtrace.engine.cpu import guards, lanes
from ebbtrace.engine.cpu.lanes import LANES, SPAN


def _cells(array, index, count):
    assert array.flags.c_contiguous
    if not 0 <= index <= array.size - count:
        raise IndexError(f"{count} values from place {index} lie outside an array of {array.size}")
    return array.reshape(-1)[index : index + count]


def _store(array, index, value):
    _cells(array, index, np.size(value))[:] = value


def _accumulate(array, index, value):
    _cells(array, index, np.size(value))[:] += value


def _filled(like, value):
    is_span = like.shape == (SPAN,) and like.flags.owndata
    return np.full(SPAN if is_span else LANES, value, like.dtype)


_INTRINSICS = {
    lanes.get: lambda array, index: _cells(array, index, 1)[0],
    lanes.load: lambda array, index: _cells(array, index, LANES).copy(),
    lanes.load_half: lambda array, index: _cells(array, index, LANES // 2).copy(),
    lanes.load_span: lambda array, index: _cells(array, index, SPAN).copy(),
    lanes.store: _store,
    lanes.accumulate: _accumulate,
    lanes.filled: _filled,
    lanes.total: np.sum,
    lanes.clamp: lambda vector, least, most: np.minimum(np.maximum(vector, least), most),
    lanes._exp2: np.exp2,
    lanes._log1p: np.log1p,
}


def check_bounds(monkeypatch):
    plain = {id(intrinsic): function for intrinsic, function in _INTRINSICS.items()}
    for module in [m for name, m in sys.modules.items() if name.startswith(guards.__package__)]:
        for name, value in list(vars(module).items()):
            if isinstance(value, Dispatcher):
                monkeypatch.setattr(module, name, value.py_func)
            elif id(value) in plain:
                monkeypatch.setattr(module, name, plain[id(value)])
