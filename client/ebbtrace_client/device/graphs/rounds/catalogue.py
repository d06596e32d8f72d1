"""Tracing the graphs that the tasks' programs name."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import onnx
from torch import Tensor

from ebbtrace.federation.rounds.calibrating import Calibrating
from ebbtrace.federation.rounds.items import ItemSums
from ebbtrace.federation.rounds.judging import Judging
from ebbtrace.federation.rounds.kind import Kind
from ebbtrace.federation.rounds.progress import Setting
from ebbtrace.federation.rounds.stepping import units
from ebbtrace_client.device.graphs import counting
from ebbtrace_client.device.graphs.catalogue import Graphs, Traces
from ebbtrace_client.device.graphs.rounds import calibrating, correcting, sums, sweeping
from ebbtrace_client.device.graphs.rounds.inputs import SIZES, example
from ebbtrace_client.device.graphs.rounds.tasks import PREFIX, kinds_of, program_of
from ebbtrace_client.device.tracing.building import part
from ebbtrace_client.device.tracing.recording import Named, Paired, paired, trace
from ebbtrace_client.device.tracing.scanning import scan

_SOME_OUTPUTS = {
    "gradient": ("tables", {"sum_gradient"}),
    "practice": ("forecasts", {"sum_gradient", "sum_practice", "sum_rests"}),
    "surprise": ("forecasts", {"sum_surprise", "sum_information"}),
    "loss": ("forecasts", {"sum_losses"}),
}
"""These graphs are cut from a trace of another name."""
_LEFT_OUT = {"tables": {"sum_gradient"}, "sweep": {"loss"}}
_LOOPS = {
    "sweep": partial(scan, reverse=False),
    "sweep_reverse": partial(scan, reverse=True),
    "count": partial(scan, reverse=False, each=False),
    "mark": partial(scan, reverse=False, each=False),
}


def build_part_graphs(setting: Setting) -> Graphs:
    programs = {kind: program_of(kind, setting) for kind in kinds_of(setting).values()}
    ends = {program.end[0]: kind for kind, program in programs.items()}
    examples = (example(setting.stepped, len(setting.items_apart), sizes) for sizes in SIZES)
    first, second = (_traces(setting, ends, given) for given in examples)
    of = {name: paired(first[name], second[name]) for name in first}
    wanted = {name for program in programs.values() for stage in program for name in stage}
    return {PREFIX + name: _graph(name, of) for name in sorted(wanted)}


def _graph(name: str, of: Mapping[str, Paired]) -> onnx.ModelProto:
    if name in _SOME_OUTPUTS:
        source, kept = _SOME_OUTPUTS[name]
        return part(of[source], filter(kept.__contains__, of[source].trace.outputs))
    outputs = [each for each in of[name].trace.outputs if each not in _LEFT_OUT.get(name, ())]
    if name not in _LOOPS:
        return part(of[name], outputs)
    carried = {each.removeprefix("next_"): each for each in outputs if each.startswith("next_")}
    return _LOOPS[name](part(of[name], outputs, carried), carried)


def _traces(setting: Setting, ends: Mapping[str, Kind], given: Named) -> Traces:
    """Trace each function on what those before it gave, as a runtime will run them."""
    like, traces = setting.stepped, Traces()

    def add(name: str, function: Callable[[Named], Named], *, is_loop: bool = False) -> None:
        traces[name] = trace(function, given, tiny_values=not is_loop)
        given.update(traces[name].outputs)

    add("start", partial(sweeping.start, like))
    first_state, moved = dict(traces["start"].outputs), sweeping.moved_fields(like, given)
    # The step is traced with a row for each answer.
    for name, value in first_state.items():
        given[name] = given[f"each_{name}"] = value.repeat_interleave(len(given["correct"]), 0)
    add("tables", partial(sweeping.segment, like, moved))
    add("sweep", partial(sweeping.step, like.architecture), is_loop=True)
    add("sweep_reverse", partial(sweeping.step_reversed, like.architecture, moved), is_loop=True)
    given |= first_state

    add("recall", correcting.recalled)
    add("count", counting.count, is_loop=True)
    add("store", correcting.stored)
    add("forecasts", partial(sums.of_forecasts, setting))

    add("readout", partial(calibrating.read_out, setting))
    add("typical", calibrating.typical)
    add("pairs", partial(calibrating.pairs, setting))
    add("mark", calibrating.mark, is_loop=True)
    add("returns", partial(calibrating.returns, like))
    for name, kind in ends.items():
        add(name, partial(_end, kind, setting, units(like.layout), moved))
    return traces


def _end(kind: Kind, setting: Setting, unit: Tensor, moved: Sequence[str], given: Named) -> Named:
    if isinstance(kind, ItemSums):
        values = sums.item_parts(given)
    elif isinstance(kind, Judging):
        values = kind.weighted(given["sum_losses"])
    elif isinstance(kind, Calibrating):
        values = sums.arrow_parts(kind, given)
    else:
        values = sums.gradient_parts(setting.stepped, unit, moved, given)
    return {"part": sums.clipped(kind.parts(setting), values)}
