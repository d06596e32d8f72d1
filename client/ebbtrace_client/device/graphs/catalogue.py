"""Tracing each of the bundle's graphs, and giving it a model's weights."""

from functools import cache, partial
from typing import NamedTuple

import onnx
import torch

from ebbtrace.lessons.carried import item_values
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.counters import TALLY
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.model.dynamics import Tables, axes_of
from ebbtrace.model.marks import MARKS
from ebbtrace.model.model import Model
from ebbtrace_client.device.graphs import answers, choosing, counting, lessons
from ebbtrace_client.device.graphs.inputs import STATE, weights_of
from ebbtrace_client.device.graphs.reviews import Practice
from ebbtrace_client.device.personal import PRIOR_WIDTHS
from ebbtrace_client.device.tracing.building import bind, fed, part
from ebbtrace_client.device.tracing.recording import Named, Paired, Trace, paired, trace
from ebbtrace_client.device.tracing.scanning import scan

Graphs = dict[str, onnx.ModelProto]
Traces = dict[str, Trace]

NEEDS_READOUT = "forecast_new"
"""Without a readout this graph is left out, and the ODE alone forecasts every question."""
NEED_CORRECTION = ("count", "network")


class _Sizes(NamedTuple):
    known: int
    concepts: int
    occurring: int
    answers: int
    questions: int
    widest: int
    edges: int


# An axis varies if its length differs between these, and no two may have the same pair of lengths.
_SIZES = _Sizes(17, 23, 11, 29, 31, 2, 47), _Sizes(19, 37, 13, 41, 43, 5, 53)
_BY_QUESTION = ("item", "item_gap", "item_counters")


def build_graphs(model: Model) -> Graphs:
    weights, graphs = weights_of(model), _graphs(model.architecture)
    wanted = (name for name in graphs if model.readout or name != NEEDS_READOUT)
    return {name: bind(graphs[name], weights) for name in wanted}


@cache
def _graphs(architecture: Architecture) -> Graphs:
    first, second = (_traces(architecture, sizes) for sizes in _SIZES)
    of = {name: paired(first[name], second[name]) for name in first}
    updated = [name for name in first["answer"].outputs if name.startswith("next_")]
    shown = [name for name in first["standing"].outputs if name != "rested"]
    ahead = {name: f"next_{name}" for name in STATE}
    fields = (name for name in STATE if f"d_{name}" in first["step_reverse"].outputs)
    back = {f"d_next_{name}": f"d_{name}" for name in fields}
    forward = part(of["step"], [*ahead.values(), "loss"], ahead)
    backward = part(of["step_reverse"], first["step_reverse"].outputs, back)
    return {
        "tables": part(of["tables"], first["tables"].outputs),
        "forecast": part(of["answer"], ["chance"]),
        "forecast_new": part(of["answer"], ["tempered"]),
        "update": fed(part(of["answer"], updated), _shared_rates(of["tables"])),
        "questions": part(of["questions"], ["chance"]),
        "rest": part(of["standing"], ["rested"]),
        "outlook": part(of["standing"], shown),
        "choice": part(of["choice"], ["question"]),
        "tables_reverse": part(of["tables_reverse"], ["d_personal"]),
        "sweep": scan(forward, ahead, reverse=False),
        "sweep_reverse": scan(backward, back, reverse=True),
    } | (_correcting(of) if architecture.bound else {})


def _shared_rates(tables: Paired) -> onnx.ModelProto:
    """Give the tables of one value as constants, since an input costs as much as three nodes."""
    rates = [f"table_{name}" for name, axes in axes_of(Tables).items() if axes == ("model",)]
    given = {"personal": torch.zeros(len(PRIOR_WIDTHS)), "indicator": torch.ones(1, 1)}
    return bind(part(tables, rates), given)


def _correcting(of: dict[str, Paired]) -> Graphs:
    carried = {"in_use": "next_in_use"}
    count = part(of["count"], ["held", *carried.values()])
    return {
        "count": scan(count, carried, reverse=False, each=False),
        "network": part(of["network"], ["network"]),
    }


def _traces(architecture: Architecture, sizes: _Sizes) -> Traces:
    like = Model.untrained(
        Curriculum(concepts=tuple(map(str, range(sizes.known)))), architecture, 0
    )
    given = {
        "personal": torch.zeros(len(PRIOR_WIDTHS)),
        "kinds": torch.zeros(sizes.concepts, dtype=torch.long),
        "pace": torch.ones(sizes.concepts),
        "concepts": torch.arange(sizes.occurring),
        "indicator": torch.ones(sizes.answers, sizes.occurring),
        "intensity": torch.ones(sizes.answers),
    } | weights_of(like)
    tables = trace(partial(answers.rows, like), given, tiny_values=True)
    rows = tables.outputs
    each = {name: rows[f"start_{name}"].repeat_interleave(sizes.answers, 0) for name in STATE}
    each |= {name: row for name, row in rows.items() if not name.startswith("start_")}
    each |= {
        name: torch.ones(sizes.answers) for name in ("gap", "correct", "item_gap", "correction")
    }
    each["counted"] = torch.ones(sizes.answers)
    each["item"] = item_values(like).repeat(sizes.answers, 1)
    one = {name: value[:1] for name, value in each.items()} | {
        "learner_counters": torch.zeros(1, len(TALLY)),
        "concept_counters": torch.zeros(1, sizes.concepts, len(TALLY)),
        "item_counters": torch.zeros(1, len(TALLY)),
        "marks": torch.zeros(1, sizes.concepts, len(MARKS)),
        "practice": torch.zeros(1, sizes.concepts, len(Practice._fields)),
        "pause": torch.ones(1),
    }
    return {
        "tables": tables,
        **_of_answers(like, one | given, sizes),
        **_of_lessons(like, one | given, sizes),
        **_of_tuning(like, given, each),
        **(_of_corrections(given | each, sizes) if architecture.bound else {}),
    }


def _of_corrections(given: Named, sizes: _Sizes) -> Traces:
    given = given | {
        "waited": given["gap"],
        "own": torch.zeros(sizes.answers, 2 + sizes.widest, dtype=torch.long),
        "idle": torch.ones(sizes.answers, 2 + sizes.widest),
        "in_use": torch.zeros(1, sizes.edges, len(TALLY)),
    }
    count = trace(counting.count, given)
    return {"count": count, "network": trace(answers.network_outputs, given | count.outputs)}


def _of_answers(like: Model, given: Named, sizes: _Sizes) -> Traces:
    single = trace(partial(answers.one_answer, like.architecture), given)
    asked = {name: given[name].repeat_interleave(sizes.questions, 0) for name in _BY_QUESTION}
    asked["activity"] = torch.zeros(sizes.questions, dtype=torch.long)
    many = trace(partial(answers.questions, like), given | asked, tiny_values=True)
    return {"answer": single, "questions": many}


def _of_lessons(like: Model, given: Named, sizes: _Sizes) -> Traces:
    asked = {name: torch.ones(1) for name in ("days", "tonight", "target")}
    read = trace(
        partial(lessons.standing, like.architecture.clock), given | asked, tiny_values=True
    )
    asked |= {name: given[name].repeat_interleave(sizes.questions, 0) for name in _BY_QUESTION}
    shapes = {"group": [sizes.questions], "members": [sizes.answers, sizes.widest]}
    shapes |= {"later": [sizes.edges], "earlier": [sizes.edges]}
    asked |= {name: torch.zeros(shape, dtype=torch.long) for name, shape in shapes.items()}
    asked["ago"], asked["supply"] = asked.pop("item_gap"), torch.ones(sizes.occurring)
    choose = partial(choosing.next_question, like.architecture.clock)
    return {"standing": read, "choice": trace(choose, given | asked, tiny_values=True)}


def _of_tuning(like: Model, given: Named, each: Named) -> Traces:
    # The adjoint is needed only for the rows and fields that the personal values move.
    rows = answers.rows(like, given | {"personal": given["personal"].clone().requires_grad_()})
    moved = [name for name, row in rows.items() if row.requires_grad]
    changes = {f"d_{name}": rows[name] for name in moved}
    tables = trace(partial(answers.rows_reversed, like, moved), given | changes, tiny_values=True)

    moved = [name for name in moved if not name.startswith("start_")]
    after = answers.ode_step(like.architecture, each | {name: rows[name] for name in moved})
    fields = [name for name in STATE if after[f"next_{name}"].requires_grad]
    changes = {f"d_next_{name}": each[name] for name in fields}
    forward = trace(partial(answers.ode_step, like.architecture), each)
    reverse = partial(answers.ode_step_reversed, like.architecture, fields, moved)
    backward = trace(reverse, each | changes)
    return {"tables_reverse": tables, "step": forward, "step_reverse": backward}
