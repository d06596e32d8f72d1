"""Running a torch function once, and noting which operation made each tensor."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from ebbtrace.errors import RunError

Named = dict[str, Tensor]


class Variable(NamedTuple):
    """An axis that may have any length when the graph runs, known by its length in two traces."""

    first: int
    second: int


Axis = int | Variable


class Call(NamedTuple):
    operation: str
    arguments: Sequence[Any]
    options: Mapping[str, Any]
    result: Tensor


class Trace(NamedTuple):
    inputs: Named
    outputs: Named
    calls: dict[int, Call]
    """The call that made each tensor, by the tensor's id."""


class Paired(NamedTuple):
    trace: Trace
    axes: dict[int, list[Axis]]
    """The axes of each of its tensors, by the tensor's id."""


def paired(first: Trace, second: Trace) -> Paired:
    """Compare two traces of a function at different sizes. Only the axes that differ can vary."""
    steps = ([call.operation for call in each.calls.values()] for each in (first, second))
    if next(steps) != next(steps):
        raise RunError("The model's operations depend on its sizes, so it cannot be exported.")
    tensors = (
        [*each.inputs.values(), *(call.result for call in each.calls.values())]
        for each in (first, second)
    )
    axes = {
        id(one): [
            m if m == n else Variable(m, n) for m, n in zip(one.shape, two.shape, strict=True)
        ]
        for one, two in zip(*tensors, strict=True)
    }
    return Paired(first, axes)


def trace(
    function: Callable[[Named], Named], example: Named, *, tiny_values: bool = False
) -> Trace:
    """Record `function`, with any gradients that it takes.

    `tiny_values` keeps log1p and expm1 accurate near 0, at the cost of a few nodes each.
    """
    inputs = {name: value.detach().clone() for name, value in example.items()}
    with _Recorder(_SIMPLER | (_ACCURATE if tiny_values else {})) as recorder:
        return Trace(inputs, function(inputs), recorder.calls)


class _Recorder(TorchDispatchMode):
    def __init__(self, rewrites: Mapping[str, Callable[..., Any]]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.calls: dict[int, Call] = {}
        self._rewrites = rewrites

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        # Nothing here is compiled, and skipping the compiler would first import it, for seconds.
        return False

    def __torch_dispatch__(
        self, operation: Any, types: Any, arguments: Any = (), options: Any = None
    ) -> Any:
        name, options = operation.overloadpacket.__name__, options or {}
        if name in self._rewrites:
            with self:
                return self._rewrites[name](*arguments, **options)
        result = operation(*arguments, **options)
        has_parts = isinstance(result, list | tuple)
        for part, value in enumerate(result if has_parts else [result]):
            which = {"part": part} if has_parts else {}
            self.calls.setdefault(id(value), Call(name, arguments, options | which, value))
        return result


def _slice_backward(
    change: Tensor, sizes: list[int], axis: int, start: int, end: int, step: int
) -> Tensor:
    start, end, _ = slice(start, end, step).indices(sizes[axis])
    later_axes = [0, 0] * (len(sizes) - 1 - axis % len(sizes))
    return torch.constant_pad_nd(change, [*later_axes, start, sizes[axis] - end])


def _select_backward(change: Tensor, sizes: list[int], axis: int, index: int) -> Tensor:
    index %= sizes[axis]
    return _slice_backward(change.unsqueeze(axis), sizes, axis, index, index + 1, 1)


def _identity(size: int) -> Tensor:
    return torch.arange(size).unsqueeze(1) == torch.arange(size)


def _log1p(x: Tensor) -> Tensor:
    rounded = 1 + x
    return torch.log(rounded) + (x - (rounded - 1)) / rounded


def _expm1(x: Tensor) -> Tensor:
    series = x * (1 + x / 2 * (1 + x / 3 * (1 + x / 4 * (1 + x / 5 * (1 + x / 6)))))
    return torch.where(x.abs() < 0.2, series, torch.exp(x) - 1)


# Operations that ONNX lacks, in terms of those that it has.
_SIMPLER: dict[str, Callable[..., Any]] = {
    "log1p": lambda x: torch.log(x + 1),
    "expm1": lambda x: torch.exp(x) - 1,
    "lerp": lambda start, end, weight: start + weight * (end - start),
    # onnxruntime fuses a transpose into MatMul, and is then wrong if the other side is a vector.
    "mv": lambda matrix, vector: (matrix * vector).sum(1),
    "mean": lambda x, axes: x.sum(axes) / math.prod(x.shape[axis] for axis in axes),
    "median": lambda x: x.topk(len(x) // 2 + 1).values[-1],
    "diagonal_copy": lambda x, *_: (x * _identity(len(x))).sum(1),
    "pow": lambda x, power: math.prod([x] * (power - 1), start=x),
    "ne": lambda x, y: ~(x == y),
    "unbind": lambda x, axis=0: [x.select(axis, n) for n in range(x.shape[axis])],
    "stack": lambda parts, axis=0: torch.cat([part.unsqueeze(axis) for part in parts], axis),
    "sigmoid_backward": lambda change, y: change * y * (1 - y),
    "tanh_backward": lambda change, y: change * (1 - y * y),
    "softplus_backward": lambda change, x, beta, threshold: change * torch.sigmoid(x),
    "slice_backward": _slice_backward,
    "select_backward": _select_backward,
}
# In float32, log(1 + x) would keep three digits of an hour's forgetting.
_ACCURATE = {"log1p": _log1p, "expm1": _expm1}
