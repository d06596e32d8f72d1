"""Turning a graph of one step, batched over learners, into a loop over one learner's answers."""

from collections.abc import Iterable, Mapping

import numpy as np
import onnx
from onnx import helper, numpy_helper


def scan(
    step: onnx.ModelProto, carried: Mapping[str, str], *, reverse: bool, each: bool = True
) -> onnx.ModelProto:
    """Feed each output in `carried.values()` back to its input, along the batch axis.

    Carried values have one row, and all others a row for each answer. With `each`, a carried
    input `x` also comes out as `each_x`: what it was at each answer. The outputs that are not
    carried are then worked out from those, after the loop.
    """
    graph = step.graph
    # A node costs about the same on one row as on a segment, so only those that wait for the
    # previous answer go in the loop. Shapes differ inside it, so they go in too.
    looped = set(carried)
    batched = {value.name for value in graph.input} - looped
    before, inside = [], []
    for node in graph.node:
        is_carried = node.output[0] in carried.values()
        if node.op_type == "Shape" or is_carried or looped.intersection(node.input):
            inside.append(node)
            looped.update(node.output)
        else:
            before.append(node)
            if batched.intersection(node.input):
                batched.update(node.output)

    others = [value.name for value in graph.output if value.name not in carried.values()]
    stacked, after = {name: name for name in others}, []
    if each:
        stacked = {f"each_{name}": name for name in carried}
        late = _behind(inside, others)
        at_once = {name: f"{name}/all" for name in looped.difference(others)}
        at_once |= {name: name for name in others} | {name: f"each_{name}" for name in carried}
        after, inside = [_renamed(n, at_once) for n in late], _behind(inside, carried.values())

    sliced = sorted(batched.intersection(name for node in inside for name in node.input))
    local = {name: f"{name}/row" for name in (*looped, *sliced)}
    known = {value.name: value for value in (*graph.value_info, *graph.input, *graph.output)}
    results = [*carried.values(), *stacked.values()]
    body = helper.make_graph(
        [
            *(_renamed(node, local) for node in inside),
            *(helper.make_node("Identity", [local[n]], [f"{n}/out"]) for n in results),
        ],
        "answer",
        [_with_rows(known[name], local[name], 1) for name in (*carried, *sliced)],
        [_with_rows(known[name], f"{name}/out", 1) for name in results],
    )
    loop = helper.make_node(
        "Scan",
        [*carried, *(f"{name}/rows" for name in sliced)],
        [*carried.values(), *(f"{name}/rows" for name in stacked)],
        body=body,
        num_scan_inputs=len(sliced),
        scan_input_directions=[int(reverse)] * len(sliced),
        scan_output_directions=[int(reverse)] * len(stacked),
    )
    given = stacked | {name: name for name in others}
    whole = helper.make_graph(
        [
            *before,
            *(helper.make_node("Unsqueeze", [n, "row_axis"], [f"{n}/rows"]) for n in sliced),
            loop,
            *(helper.make_node("Squeeze", [f"{n}/rows", "row_axis"], [n]) for n in stacked),
            *after,
        ],
        "segment",
        [_with_rows(v, v.name, 1 if v.name in carried else "segment") for v in graph.input],
        [
            *(_with_rows(known[name], name, 1) for name in carried.values()),
            *(_with_rows(known[source], name, "segment") for name, source in given.items()),
        ],
        [*graph.initializer, numpy_helper.from_array(np.array([1]), "row_axis")],
    )
    return helper.make_model(whole, ir_version=step.ir_version, opset_imports=step.opset_import)


def _behind(nodes: list[onnx.NodeProto], results: Iterable[str]) -> list[onnx.NodeProto]:
    """Keep the nodes that `results` depend on."""
    wanted = set(results)
    for node in reversed(nodes):
        if wanted.intersection(node.output):
            wanted.update(node.input)
    return [node for node in nodes if wanted.intersection(node.output)]


def _renamed(node: onnx.NodeProto, names: Mapping[str, str]) -> onnx.NodeProto:
    result = onnx.NodeProto()
    result.CopyFrom(node)
    result.input[:] = [names.get(name, name) for name in node.input]
    result.output[:] = [names[name] for name in node.output]
    return result


def _with_rows(like: onnx.ValueInfoProto, name: str, rows: int | str) -> onnx.ValueInfoProto:
    tensor = like.type.tensor_type
    others = [axis.dim_param or axis.dim_value or None for axis in tensor.shape.dim[1:]]
    return helper.make_tensor_value_info(name, tensor.elem_type, [rows, *others])
