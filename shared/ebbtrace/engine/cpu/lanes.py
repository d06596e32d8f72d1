"""A SIMD vector for numba kernels, with arithmetic, loads and stores.

LLVM's own vectoriser unrolls to 32 values and leaves the rest to scalar code, which is most
of a loop over 39 concepts. With rows padded to whole vectors there is no such rest. A processor
with narrower registers runs each vector in parts.

Every array is contiguous, and is addressed as if it were flat, with no check of its bounds.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from ebbtrace.engine.cpu.compiling import inlined

LANES = 16
SPAN = LANES if binding.get_host_cpu_features().get("avx512f") else LANES // 2
"""The lanes of one register. The step's inner loops hold too many values to run in parts."""
_LOG2_E = math.log2(math.e)

_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, lanes: int = LANES) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(name=f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _address(context: Any, builder: Any, signature: Any, args: Any, of: Any) -> Any:
    array_type, index_type = signature.args[:2]
    assert array_type.layout == "C"
    index = context.cast(builder, args[1], index_type, types.intp)
    first = builder.gep(context.make_array(array_type)(context, builder, args[0]).data, [index])
    return builder.bitcast(first, context.get_data_type(of).as_pointer())


def _broadcast(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    if kind == vector:
        return value
    empty = ir.Constant(context.get_value_type(vector), None)
    scalar = context.cast(builder, value, kind, vector.dtype)
    first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), vector.lanes)(None))


def _call(
    builder: Any, name: str, result: Any, args: list[Any], flags: tuple[str, ...] = ()
) -> Any:
    bits = 32 if args[-1].type.element == ir.FloatType() else 64
    kind = ir.FunctionType(result, [arg.type for arg in args])
    full_name = f"llvm.{name}.v{args[-1].type.count}f{bits}"
    function = cgutils.get_or_insert_function(builder.module, kind, full_name)
    return builder.call(function, args, fastmath=flags)


def _polynomial(builder: Any, coefficients: list[float], x: Any) -> Any:
    value = x.type([coefficients[-1]] * LANES)
    for coefficient in coefficients[-2::-1]:
        value = _call(builder, "fmuladd", x.type, [value, x, x.type([coefficient] * LANES)])
    return value


def _read(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.load(_address(context, builder, signature, args, signature.return_type), align=1)


@_intrinsic
def get(_: Any, array: Any, index: Any) -> Any:
    return array.dtype(array, index), _read


@_intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Load the vector that begins at `index`."""
    return Vector(array.dtype)(array, index), _read


@_intrinsic
def load_half(_: Any, array: Any, index: Any) -> Any:
    return Vector(array.dtype, LANES // 2)(array, index), _read


@_intrinsic
def load_span(_: Any, array: Any, index: Any) -> Any:
    return Vector(array.dtype, SPAN)(array, index), _read


def _writer(adds: bool) -> Callable[..., Any]:
    def write(_: Any, array: Any, index: Any, value: Any) -> Any:
        kind = value if isinstance(value, Vector) else array.dtype

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
            address = _address(context, builder, signature, args, kind)
            new = context.cast(builder, args[2], value, kind)
            if adds:
                new = builder.fadd(builder.load(address, align=1), new, flags=("contract",))
            builder.store(new, address, align=1)

        return types.none(array, index, value), emit

    return _intrinsic(write)


# Each takes an array, an index, and a number or a vector.
store, accumulate = _writer(adds=False), _writer(adds=True)


@_intrinsic
def filled(_: Any, like: Any, value: Any) -> Any:
    """Put `value` in every lane, of a vector `like` that one, or in an array's precision."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _broadcast(context, builder, args[1], value, signature.return_type)

    return (like if isinstance(like, Vector) else Vector(like.dtype))(like, value), emit


@_intrinsic
def total(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        element = args[0].type.element
        return _call(builder, "vector.reduce.fadd", element, [element(-0.0), args[0]], ("reassoc",))

    return vector.dtype(vector), emit


@_intrinsic
def clamp(_: Any, vector: Any, least: Any, most: Any) -> Any:
    """Clamp each lane between two limits. NaN stays NaN, so a diverged model is not hidden."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = args[0]
        for comparison, limit, kind in (("<", args[1], least), (">", args[2], most)):
            bound = _broadcast(context, builder, limit, kind, vector)
            value = builder.select(builder.fcmp_ordered(comparison, value, bound), bound, value)
        return value

    return vector(vector, least, most), emit


@_intrinsic
def _exp2(_: Any, vector: Any) -> Any:
    """Compute 2^x as 2^round(x) times a series. LLVM's own calls libm once for each lane."""
    bits, precision = vector.dtype.bitwidth, np.finfo(vector.dtype.name)
    series = [math.log(2) ** n / math.factorial(n) for n in range(8 if bits == 32 else 14)]

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        floats, integers = args[0].type, ir.VectorType(ir.IntType(bits), LANES)
        whole = _call(builder, "rint", floats, [args[0]])
        value = _polynomial(builder, series, builder.fsub(args[0], whole))
        # This sum leaves the integer in the lowest bits, and a shift makes it the exponent.
        biased = builder.fadd(whole, floats([2.0**precision.nmant + precision.maxexp - 1] * LANES))
        power = builder.shl(builder.bitcast(biased, integers), integers([precision.nmant] * LANES))
        return builder.fmul(value, builder.bitcast(power, floats))

    return vector(vector), emit


@inlined
def exp(vector: Any) -> Any:
    return _exp2(clamp(vector * _LOG2_E, -126, 126))


@inlined
def sigmoid(vector: Any) -> Any:
    return 1 / (1 + exp(0 - vector))


@inlined
def tanh(vector: Any) -> Any:
    return 1 - 2 / (1 + exp(vector + vector))


@_intrinsic
def _log1p(_: Any, vector: Any) -> Any:
    """Compute log(1 + u) for u from 0 to 1, as the series of 2 atanh(u / (2 + u))."""
    series = [2 / (2 * n + 1) for n in range(8 if vector.dtype.bitwidth == 32 else 17)]

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        ratio = builder.fdiv(args[0], builder.fadd(args[0], args[0].type([2.0] * LANES)))
        return builder.fmul(ratio, _polynomial(builder, series, builder.fmul(ratio, ratio)))

    return vector(vector), emit


@inlined
def softplus(vector: Any) -> tuple[Any, Any]:
    """Give softplus, and its derivative."""
    above, below = clamp(vector, 0, math.inf), clamp(vector, -math.inf, 0)
    value = above + _log1p(exp(below - above))
    return value, exp(below - (value - above))


def _define(operation: Callable[[Any, Any], Any], instruction: str) -> None:
    """Define `operation` for two vectors, and for a vector with a number."""

    def result_type(left: Any, right: Any) -> Vector | None:
        return next((side for side in (left, right) if isinstance(side, Vector)), None)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left, right = (
            _broadcast(context, builder, value, kind, signature.return_type)
            for value, kind in zip(args, signature.args, strict=True)
        )
        return getattr(builder, instruction)(left, right, flags=("contract",))

    type_callable(operation)(lambda _: result_type)
    for sides in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        lower_builtin(operation, *sides)(emit)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
