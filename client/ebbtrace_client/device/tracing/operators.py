"""Each torch operation that the model uses, as ONNX nodes.

A translation takes the builder, the operation's result and its arguments, and names its output.
"""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import torch
from onnx import helper
from torch import Tensor

from ebbtrace_client.device.tracing.recording import Axis, Variable


class Builder(Protocol):
    def value(self, given: Any, dtype: torch.dtype | None = None) -> str:
        """Name a tensor or a constant, converted to `dtype`."""

    def axes(self, tensor: Tensor) -> list[Axis]:
        """Give a tensor's shape, with the axes that can vary marked."""

    def shape(self, sizes: Sequence[Axis]) -> str:
        """Name a shape, whose variable lengths are read when the graph runs."""

    def node(self, kind: str, *inputs: str, **attributes: Any) -> str:
        """Add a node, and name its output."""

    def outputs(self, count: int, kind: str, *inputs: str, **attributes: Any) -> list[str]:
        """Add a node with so many outputs, and name them."""

    def places(self, index: Tensor) -> str:
        """Name `index` with a last axis of 1, which is how ScatterND takes it."""


Translation = Callable[..., str]


def onnx_type(dtype: torch.dtype) -> int:
    return helper.np_dtype_to_tensor_dtype(torch.empty(0, dtype=dtype).numpy().dtype)


def _each(kind: str, count: int) -> Translation:
    return lambda g, out, *given: g.node(kind, *(g.value(x, out.dtype) for x in given[:count]))


def _comparison(kind: str) -> Translation:
    return lambda g, out, x, y: g.node(kind, *(g.value(v, torch.result_type(x, y)) for v in (x, y)))


def _filled(fill: float | None) -> Translation:
    def translate(g: Builder, out: Tensor, *given: Any, **_: Any) -> str:
        value = g.value(given[-1] if fill is None else fill, out.dtype)
        return g.node("Expand", value, g.shape(g.axes(out)))

    return translate


def _clamp(g: Builder, out: Tensor, x: Tensor, least: Any = None, most: Any = None) -> str:
    ends = ("" if end is None else g.value(end, out.dtype) for end in (least, most))
    return g.node("Clip", g.value(x), *ends)


def _sum(
    g: Builder, out: Tensor, x: Tensor, axes: Sequence[int] = (), keep: bool = False, **_: Any
) -> str:
    over = g.value(list(axes or range(x.ndim)), torch.int64)
    return g.node("ReduceSum", g.value(x, out.dtype), over, keepdims=int(keep))


def _extreme(kind: str) -> Translation:
    def translate(g: Builder, out: Tensor, x: Tensor, axes: list[int], keep: bool = False) -> str:
        return g.node(kind, g.value(x), g.value(axes, torch.int64), keepdims=int(keep))

    return translate


def _view(g: Builder, out: Tensor, x: Tensor, *_: Any) -> str:
    if g.axes(x) == g.axes(out):
        return g.value(x)
    sizes = [-1 if isinstance(size, Variable) else size for size in g.axes(out)]
    return g.node("Reshape", g.value(x), g.shape(sizes if sizes.count(-1) < 2 else g.axes(out)))


def _expand(g: Builder, out: Tensor, x: Tensor, *_: Any, **__: Any) -> str:
    if g.axes(x) == g.axes(out):
        return g.value(x)
    had = [1] * (out.ndim - x.ndim) + g.axes(x)
    sizes = [1 if size == old else size for size, old in zip(g.axes(out), had, strict=True)]
    return g.node("Expand", g.value(x), g.shape(sizes))


def _slice(g: Builder, out: Tensor, x: Tensor, axis: int, start: int, end: int) -> str:
    if g.axes(x) == g.axes(out):
        return g.value(x)
    return g.node("Slice", g.value(x), *(g.value([n], torch.int64) for n in (start, end, axis)))


def _split(
    g: Builder, out: Tensor, x: Tensor, sizes: list[int], axis: int = 0, *, part: int
) -> str:
    return g.outputs(len(sizes), "Split", g.value(x), g.shape(sizes), axis=axis)[part]


def _pad(g: Builder, out: Tensor, x: Tensor, widths: list[int], fill: float = 0) -> str:
    if not any(widths):
        return g.value(x)
    backwards = [*widths, *[0] * (2 * x.ndim - len(widths))]
    pads = g.value(backwards[-2::-2] + backwards[::-2], torch.int64)
    return g.node("Pad", g.value(x), pads, g.value(fill, out.dtype))


def _gather(g: Builder, out: Tensor, x: Tensor, axis: int, index: Any) -> str:
    if isinstance(index, int) and g.axes(x)[axis] == 1:
        return _along("Squeeze")(g, out, x, axis)
    return g.node("Gather", g.value(x), g.value(index, torch.int64), axis=axis)


def _index(g: Builder, out: Tensor, x: Tensor, indices: Sequence[Tensor]) -> str:
    (index,) = indices
    return _gather(g, out, x, 0, index)


def _scatter(reduction: str) -> Translation:
    def translate(g: Builder, out: Tensor, x: Tensor, axis: int, index: Tensor, y: Tensor) -> str:
        assert axis == 0
        return g.node("ScatterND", g.value(x), g.places(index), g.value(y), reduction=reduction)

    return translate


def _index_put(g: Builder, out: Tensor, x: Tensor, indices: Sequence[Tensor], y: Tensor) -> str:
    (index,) = indices
    return _scatter("none")(g, out, x, 0, index, y)


def _topk(g: Builder, out: Tensor, x: Tensor, count: int, *, part: int) -> str:
    """Of equal values, ONNX puts the earlier first."""
    return g.outputs(2, "TopK", g.value(x), g.shape([count]))[part]


def _cat(g: Builder, out: Tensor, parts: Sequence[Tensor], axis: int = 0) -> str:
    return g.node("Concat", *(g.value(x, out.dtype) for x in parts if x.numel()), axis=axis)


def _arange(g: Builder, out: Tensor, count: int, **_: Any) -> str:
    zero, one = (g.value(n, torch.int64) for n in (0, 1))
    return g.node("Range", zero, g.node("Squeeze", g.shape(g.axes(out))), one)


def _along(kind: str) -> Translation:
    return lambda g, out, x, axis: g.node(kind, g.value(x), g.shape([axis]))


def _converted(g: Builder, out: Tensor, x: Tensor, **_: Any) -> str:
    return g.value(x, out.dtype)


_UNARY = "abs cos exp floor log neg reciprocal sigmoid sin softplus sqrt tanh"
_BINARY = {"add": "Add", "sub": "Sub", "mul": "Mul", "div": "Div", "mm": "MatMul"}
_BINARY |= {"minimum": "Min", "maximum": "Max", "bitwise_or": "Or"}
_BINARY |= {"bitwise_and": "And", "logical_and": "And"}
_COMPARISONS = {"eq": "Equal", "lt": "Less", "gt": "Greater"}
_COMPARISONS |= {"le": "LessOrEqual", "ge": "GreaterOrEqual"}

OPERATORS: dict[str, Translation] = {
    **{name: _each(name.title(), 1) for name in _UNARY.split()},
    **{name: _each(kind, 2) for name, kind in _BINARY.items()},
    **{name: _comparison(kind) for name, kind in _COMPARISONS.items()},
    **dict.fromkeys(("alias", "clone", "detach", "_to_copy"), _converted),
    **dict.fromkeys(("zeros", "zeros_like", "new_zeros"), _filled(0)),
    **dict.fromkeys(("ones_like", "new_ones"), _filled(1)),
    **dict.fromkeys(("full_like", "scalar_tensor"), _filled(None)),
    **dict.fromkeys(("view", "_unsafe_view"), _view),
    **dict.fromkeys(("select", "index_select"), _gather),
    "lift_fresh": lambda g, out, x: g.value(x.numpy(), out.dtype),
    "bitwise_not": _each("Not", 1),
    "rsub": lambda g, out, x, y: _each("Sub", 2)(g, out, y, x),
    "where": lambda g, out, test, *xs: g.node(
        "Where", g.value(test), *(g.value(x, out.dtype) for x in xs)
    ),
    "cat": _cat,
    "cumsum": lambda g, out, x, axis: g.node("CumSum", g.value(x), g.value(axis, torch.int64)),
    "t": lambda g, out, x: g.node("Transpose", g.value(x)),
    "permute": lambda g, out, x, axes: g.node("Transpose", g.value(x), perm=axes),
    "unsqueeze": _along("Unsqueeze"),
    "squeeze": _along("Squeeze"),
    "clamp": _clamp,
    "sum": _sum,
    "amax": _extreme("ReduceMax"),
    "amin": _extreme("ReduceMin"),
    "argmax": lambda g, out, x, axis, keep: g.node("ArgMax", g.value(x), axis=axis, keepdims=keep),
    "expand": _expand,
    "slice": _slice,
    "split_with_sizes": _split,
    "constant_pad_nd": _pad,
    "index": _index,
    "index_add": _scatter("add"),
    "index_copy": _scatter("none"),
    "index_put": _index_put,
    "topk": _topk,
    "arange": _arange,
}
