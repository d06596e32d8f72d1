"""A SIMD vector for numba kernels, with arithmetic, loads and stores.

LLVM's own vectoriser unrolls to 32 values and leaves the rest to scalar code, which is most
of a loop over 39 concepts. With rows padded to whole vectors there is no such rest.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from ebbtrace.engine.cpu.compiling import inlined

LANES = 8
_LOG2_E = math.log2(math.e)

_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, LANES))


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, args[0])
    index = [
        context.cast(builder, value, kind, types.intp)
        for value, kind in zip(cgutils.unpack_tuple(builder, args[1]), index_type, strict=True)
    ]
    first = cgutils.get_item_pointer(context, builder, array_type, array, index)
    return builder.bitcast(first, context.get_value_type(Vector(array_type.dtype)).as_pointer())


def _broadcast(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    if kind == vector:
        return value
    empty = ir.Constant(context.get_value_type(vector), None)
    scalar = context.cast(builder, value, kind, vector.dtype)
    first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), LANES)(None))


def _call(
    builder: Any, name: str, result: Any, args: list[Any], flags: tuple[str, ...] = ()
) -> Any:
    bits = 32 if args[-1].type.element == ir.FloatType() else 64
    kind = ir.FunctionType(result, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f{bits}")
    return builder.call(function, args, fastmath=flags)


@_intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Load the vector that begins at `array[index]`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=1)

    return Vector(array.dtype)(array, index), emit


@_intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=1)

    return types.none(array, index, vector), emit


@_intrinsic
def filled(_: Any, like: Any, value: Any) -> Any:
    """Put `value` in every lane, in the precision of the array or vector `like`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _broadcast(context, builder, args[1], value, signature.return_type)

    return Vector(like.dtype)(like, value), emit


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
        rest, value = builder.fsub(args[0], whole), floats([series[-1]] * LANES)
        for coefficient in series[-2::-1]:
            value = _call(builder, "fmuladd", floats, [value, rest, floats([coefficient] * LANES)])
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


@inlined
def accumulate(array: Any, index: tuple[int, ...], vector: Any) -> None:
    store(array, index, load(array, index) + vector)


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
