"""From a torch function to ONNX graphs that hold only what their outputs need."""

import logging
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import onnx
import torch
from onnx import numpy_helper
from onnx.utils import Extractor
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from torch import Tensor
from torch.fx.experimental.proxy_tensor import make_fx

Named = dict[str, Tensor]

# These versions are the newest that both onnxruntime and onnxruntime-web accept.
_IR_VERSION, _OPSET = 10, 20


def trace(
    function: Callable[[Named], Named], example: Named, *, tiny_values: bool = False
) -> onnx.ModelProto:
    """Trace `function`. An axis may vary unless it is 1 in `example` or the function fixes it.

    `tiny_values` keeps log1p and expm1 accurate near 0, at the cost of a few nodes each.
    """
    outputs: list[str] = []

    def positional(*inputs: Tensor) -> tuple[Tensor, ...]:
        result = function(dict(zip(example, inputs, strict=True)))
        outputs[:] = result
        return tuple(value.clone() for value in result.values())

    inputs = tuple(value.clone() for value in example.values())
    rewritten = _QUICKER | (_ACCURATE if tiny_values else {})
    with _quiet():
        # The exporter cannot see through `torch.func.vjp` by itself.
        flat = make_fx(positional, rewritten, tracing_mode="symbolic")(*inputs)
        program = torch.onnx.export(
            flat,
            inputs,
            input_names=list(example),
            output_names=outputs,
            dynamic_shapes=[[torch.export.Dim.AUTO] * value.ndim for value in inputs],
            opset_version=_OPSET,
            verbose=False,
        )
    assert program is not None
    # Raw exports hold stack traces, with this machine's paths.
    ClearMetadataAndDocStringPass()(program.model)
    program.model.ir_version = _IR_VERSION
    model: onnx.ModelProto = program.model_proto
    _read_lengths_from_first_inputs(model.graph)
    return model


def _read_lengths_from_first_inputs(graph: onnx.GraphProto) -> None:
    """Read each length from the first input that has it, so that parts need fewer inputs."""
    axes = {v.name: [d.dim_param for d in v.type.tensor_type.shape.dim] for v in graph.input}
    for node in graph.node:
        if node.op_type == "Shape" and node.input[0] in axes:
            span = {attribute.name: attribute for attribute in node.attribute}
            if "end" in span and span["end"].i == span["start"].i + 1:
                length = axes[node.input[0]][span["start"].i]
                node.input[0] = next(name for name in axes if length in axes[name])
                span["start"].i = axes[node.input[0]].index(length)
                span["end"].i = span["start"].i + 1


def part(
    model: onnx.ModelProto, outputs: Iterable[str], kept: Iterable[str] = ()
) -> onnx.ModelProto:
    """Cut out the nodes that compute `outputs`, with the inputs that they use or are `kept`."""
    inputs = [value.name for value in model.graph.input]
    result = Extractor(model).extract_model(inputs, list(outputs))
    used = {name for node in result.graph.node for name in node.input}
    _keep_inputs(result, used | set(kept))
    return result


def bind(model: onnx.ModelProto, values: Mapping[str, Tensor]) -> onnx.ModelProto:
    """A copy of `model` in which the inputs named in `values` are constants."""
    result = onnx.ModelProto()
    result.CopyFrom(model)
    # The runtime infers shapes itself, and warns where the exporter's notes differ.
    del result.graph.value_info[:]
    names = {value.name for value in model.graph.input}
    result.graph.initializer.extend(
        numpy_helper.from_array(value.float().numpy(), name)
        for name, value in values.items()
        if name in names
    )
    _keep_inputs(result, names - set(values))
    return result


def _keep_inputs(model: onnx.ModelProto, names: set[str]) -> None:
    for value in [value for value in model.graph.input if value.name not in names]:
        model.graph.input.remove(value)


def _log1p(x: Tensor) -> Tensor:
    rounded = 1 + x
    return torch.log(rounded) + (x - (rounded - 1)) / rounded


def _expm1(x: Tensor) -> Tensor:
    series = x * (1 + x / 2 * (1 + x / 3 * (1 + x / 4 * (1 + x / 5 * (1 + x / 6)))))
    return torch.where(x.abs() < 0.2, series, torch.exp(x) - 1)


def _unbind(x: Tensor, dim: int = 0) -> list[Tensor]:
    return [x.select(dim, index) for index in range(x.shape[dim])]


# The exporter would go through a sequence, which is slow to run.
_QUICKER: dict[Any, Callable[..., Any]] = {torch.ops.aten.unbind.int: _unbind}
# ONNX lacks both, and log(1 + x) in float32 would keep three digits of an hour's forgetting.
_ACCURATE = {torch.ops.aten.log1p.default: _log1p, torch.ops.aten.expm1.default: _expm1}


@contextmanager
def _quiet() -> Iterator[None]:
    """Silence the exporter's warnings about its internals, which a user can do nothing about."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
