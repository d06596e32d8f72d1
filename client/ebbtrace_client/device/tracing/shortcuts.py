"""Cheaper calls that give the very same values. Autograd leaves many that they apply to."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

from torch import Tensor

from ebbtrace_client.device.tracing.recording import Axis, Call, Paired

_BROADCASTING = ("add", "sub", "mul", "div")


def shortened(pair: Paired) -> Paired:
    calls: dict[int, Call] = {}
    shorter = Paired(pair.trace._replace(calls=calls), pair.axes)
    for key, call in pair.trace.calls.items():
        calls[key] = _shortcut(shorter, call) if call.operation in _BROADCASTING else call
    return shorter


def _shortcut(pair: Paired, call: Call) -> Call:
    def source(given: Any, operation: str) -> Tensor | None:
        made = pair.trace.calls.get(id(given))
        if made and made.operation == "detach":
            return source(made.arguments[0], operation)
        return made.arguments[0] if made and made.operation == operation else None

    def fills_result(*given: Any) -> bool:
        shapes = (pair.axes.get(id(each), []) for each in given)
        return _broadcast(*shapes) == pair.axes[id(call.result)]

    x, y = call.arguments
    if (narrow := source(x, "expand")) is not None and fills_result(narrow, y):
        x = narrow
    if (narrow := source(y, "expand")) is not None and fills_result(x, narrow):
        y = narrow
    for one, other in (x, y), (y, x):
        is_one = source(one, "ones_like") is not None
        if call.operation == "mul" and is_one and isinstance(other, Tensor) and fills_result(other):
            return call._replace(operation="alias", arguments=[other])
        if call.operation == "add" and (negated := source(one, "neg")) is not None:
            return call._replace(operation="sub", arguments=[other, negated])
    return call._replace(arguments=[x, y])


def _broadcast(*shapes: Sequence[Axis]) -> list[Axis]:
    columns = zip_longest(*map(reversed, shapes), fillvalue=1)
    return [next((size for size in sizes if size != 1), 1) for sizes in columns][::-1]
