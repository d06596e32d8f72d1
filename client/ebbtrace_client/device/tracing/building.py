"""Building an ONNX graph from a trace, by working back from the outputs that are wanted."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import onnx
import torch
from onnx import compose, helper, numpy_helper
from torch import Tensor

from ebbtrace.errors import RunError
from ebbtrace_client.device.tracing.operators import OPERATORS, onnx_type
from ebbtrace_client.device.tracing.recording import Axis, Paired, Trace, Variable
from ebbtrace_client.device.tracing.shortcuts import shortened

# These versions are the newest that both onnxruntime and onnxruntime-web accept.
_IR_VERSION, _OPSET = 10, 20


def part(pair: Paired, outputs: Iterable[str], kept: Iterable[str] = ()) -> onnx.ModelProto:
    """Give the graph that computes `outputs`, with the inputs that they use or that are `kept`."""
    pair = shortened(pair)
    trace = pair.trace
    builder, results = _Builder(pair), {name: trace.outputs[name] for name in outputs}
    # In the order of the run, so that no value is reached through a long chain of calls.
    for tensor in _needed(trace, results.values()):
        builder.value(tensor)
    for name, tensor in results.items():
        builder.nodes.append(helper.make_node("Identity", [builder.value(tensor)], [name]))
    used = {name for node in builder.nodes for name in node.input} | set(kept)
    graph = helper.make_graph(
        builder.nodes,
        "ebbtrace",
        [builder.described(name, value) for name, value in trace.inputs.items() if name in used],
        [builder.described(name, value) for name, value in results.items()],
        builder.constants,
        value_info=list(builder.types.values()),
    )
    versions = [helper.make_opsetid("", _OPSET)]
    return helper.make_model(graph, ir_version=_IR_VERSION, opset_imports=versions)


def bind(model: onnx.ModelProto, values: Mapping[str, Tensor]) -> onnx.ModelProto:
    """Give a copy of `model` in which the inputs named in `values` are constants."""
    result = onnx.ModelProto()
    result.CopyFrom(model)
    # The runtime infers shapes itself.
    del result.graph.value_info[:]
    for given in [given for given in result.graph.input if given.name in values]:
        constant = numpy_helper.from_array(values[given.name].numpy(), given.name)
        result.graph.initializer.append(constant)
        result.graph.input.remove(given)
    return result


def fed(model: onnx.ModelProto, source: onnx.ModelProto) -> onnx.ModelProto:
    """Give `model` with the outputs of `source` in place of its inputs of the same names."""
    apart = compose.add_prefix(source, "fed/", rename_inputs=False, rename_outputs=False)
    return compose.merge_models(apart, model, [(v.name, v.name) for v in source.graph.output])


def _needed(trace: Trace, results: Iterable[Tensor]) -> list[Tensor]:
    wanted = set(map(id, results))
    for key, call in reversed(trace.calls.items()):
        if key in wanted and not call.operation.endswith("_like") and call.operation[:4] != "new_":
            for argument in call.arguments:
                wanted.update(map(id, argument if isinstance(argument, list) else [argument]))
    return [call.result for key, call in trace.calls.items() if key in wanted]


class _Builder:
    def __init__(self, pair: Paired) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.types: dict[str, onnx.ValueInfoProto] = {}
        self._trace, self._axes = pair
        self._names = {id(value): name for name, value in self._trace.inputs.items()}
        self._made: dict[object, str] = {}

    def value(self, given: Any, dtype: torch.dtype | None = None) -> str:
        if not isinstance(given, Tensor):
            return self._constant(torch.tensor(given, dtype=dtype))
        if id(given) not in self._names:
            self._names[id(given)] = self._translated(given)
        name = self._names[id(given)]
        if dtype not in (None, given.dtype):
            name = self.node("Cast", name, to=onnx_type(dtype))
            self.types[name] = self.described(name, given, dtype)
        return name

    def axes(self, tensor: Tensor) -> list[Axis]:
        return self._axes[id(tensor)]

    def described(
        self, name: str, like: Tensor, dtype: torch.dtype | None = None
    ) -> onnx.ValueInfoProto:
        axes = [None if isinstance(size, Variable) else size for size in self.axes(like)]
        return helper.make_tensor_value_info(name, onnx_type(dtype or like.dtype), axes)

    def shape(self, sizes: Sequence[Axis]) -> str:
        if not any(isinstance(size, Variable) for size in sizes):
            return self.value(list(sizes), torch.int64)
        lengths = (self._length(n) if isinstance(n, Variable) else self.shape([n]) for n in sizes)
        return self.node("Concat", *lengths, axis=0)

    def node(self, kind: str, *inputs: str, **attributes: Any) -> str:
        return self.outputs(1, kind, *inputs, **attributes)[0]

    def outputs(self, count: int, kind: str, *inputs: str, **attributes: Any) -> list[str]:
        key = repr((kind, inputs, attributes))
        is_new, name = key not in self._made, self._made.setdefault(key, f"_{len(self._made)}")
        names = [name, *(f"{name}.{number}" for number in range(1, count))]
        if is_new:
            self.nodes.append(helper.make_node(kind, inputs, names, **attributes))
        return names

    def places(self, index: Tensor) -> str:
        name = self.node("Unsqueeze", self.value(index), self.shape([-1]))
        self.types[name] = self.described(name, index)
        self.types[name].type.tensor_type.shape.dim.add(dim_value=1)
        return name

    def _constant(self, value: Tensor) -> str:
        key = value.dtype, value.shape, value.numpy().tobytes()
        if key not in self._made:
            self._made[key] = name = f"_{len(self._made)}"
            self.constants.append(numpy_helper.from_array(value.numpy(), name))
        return self._made[key]

    def _translated(self, tensor: Tensor) -> str:
        operation, arguments, options, _ = self._trace.calls[id(tensor)]
        if operation not in OPERATORS:
            raise RunError(
                f"torch {torch.__version__} ran {operation}, which has no translation to ONNX. "
                "Install the versions in constraints.txt, and export again."
            )
        name = OPERATORS[operation](self, tensor, *arguments, **options)
        if name not in self._trace.inputs:
            self.types[name] = self.described(name, tensor)
        return name

    def _length(self, size: Variable) -> str:
        """Read a length from the first input that has it."""
        for name, like in self._trace.inputs.items():
            if size in self.axes(like):
                axis = self.axes(like).index(size)
                return self.node("Shape", name, start=axis, end=axis + 1)
        raise RunError("The model makes an axis whose length varies, but is that of no input.")
