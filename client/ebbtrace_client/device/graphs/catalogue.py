"""Tracing each of the bundle's graphs, and giving it a model's weights."""

from functools import cache, partial

import onnx
import torch

from ebbtrace.model.architecture import Architecture
from ebbtrace.model.counters import TALLY
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.model.marks import MARKS
from ebbtrace.model.model import Model
from ebbtrace_client.device.graphs import answers, lessons
from ebbtrace_client.device.graphs.inputs import STATE, item_values, weights_of
from ebbtrace_client.device.personal import PRIOR_WIDTHS
from ebbtrace_client.device.tracing.building import bind, part
from ebbtrace_client.device.tracing.recording import Named, trace
from ebbtrace_client.device.tracing.scanning import scan

Graphs = dict[str, onnx.ModelProto]

NEEDS_READOUT = "forecast_new"
"""Without a readout this graph is left out, and the ODE alone forecasts every question."""

# Tracing tells the example's axes apart by their sizes, which all differ and lie in VARIABLE.
_KNOWN, _CONCEPTS, _OCCURRING, _ANSWERS, _QUESTIONS = 107, 113, 101, 127, 131
_BY_QUESTION = ("item", "item_gap", "item_counters")


def build_graphs(model: Model) -> Graphs:
    weights, graphs = weights_of(model), _graphs(model.architecture)
    wanted = (name for name in graphs if model.readout or name != NEEDS_READOUT)
    return {name: bind(graphs[name], weights) for name in wanted}


@cache
def _graphs(architecture: Architecture) -> Graphs:
    like = Model.untrained(Curriculum(concepts=tuple(map(str, range(_KNOWN)))), architecture, 0)
    given = {
        "personal": torch.zeros(len(PRIOR_WIDTHS)),
        "kinds": torch.zeros(_CONCEPTS, dtype=torch.long),
        "concepts": torch.arange(_OCCURRING),
        "indicator": torch.ones(_ANSWERS, _OCCURRING),
        "intensity": torch.ones(_ANSWERS),
    } | weights_of(like)
    tables = trace(partial(answers.rows, like), given, tiny_values=True)
    rows = tables.outputs
    each = {name: rows[f"start_{name}"].repeat_interleave(_ANSWERS, 0) for name in STATE}
    each |= {name: row for name, row in rows.items() if not name.startswith("start_")}
    each |= {name: torch.ones(_ANSWERS) for name in ("gap", "correct", "item_gap", "correction")}
    each["item"] = item_values(like).repeat(_ANSWERS, 1)
    one = {name: value[:1] for name, value in each.items()} | {
        "learner_counters": torch.zeros(1, len(TALLY)),
        "concept_counters": torch.zeros(1, _CONCEPTS, len(TALLY)),
        "item_counters": torch.zeros(1, len(TALLY)),
        "marks": torch.zeros(1, _CONCEPTS, len(MARKS)),
        "pause": torch.ones(1),
    }
    return {
        "tables": part(tables, rows),
        **_of_answers(like, one | given),
        **_of_lessons(like, one | given),
        **_of_tuning(like, given, each),
    }


def _of_answers(like: Model, given: Named) -> Graphs:
    single = trace(partial(answers.one_answer, like.architecture), given)
    asked = {name: given[name].repeat_interleave(_QUESTIONS, 0) for name in _BY_QUESTION}
    asked["activity"] = torch.zeros(_QUESTIONS, dtype=torch.long)
    many = trace(partial(answers.questions, like), given | asked, tiny_values=True)
    return {
        "forecast": part(single, ["chance", "network"]),
        "forecast_new": part(single, ["tempered"]),
        "update": part(single, [name for name in single.outputs if name.startswith("next_")]),
        "questions": part(many, ["chance"]),
    }


def _of_lessons(like: Model, given: Named) -> Graphs:
    asked = {name: torch.ones(1) for name in ("days", "tonight", "target")}
    read = trace(
        partial(lessons.standing, like.architecture.clock), given | asked, tiny_values=True
    )
    return {
        "rest": part(read, ["rested"]),
        "outlook": part(read, [name for name in read.outputs if name != "rested"]),
    }


def _of_tuning(like: Model, given: Named, each: Named) -> Graphs:
    # The adjoint is needed only for the rows that the personal values move.
    rows = answers.rows(like, given | {"personal": given["personal"].clone().requires_grad_()})
    moved = [name for name, row in rows.items() if row.requires_grad]
    changes = {f"d_{name}": rows[name] for name in moved}
    tables = trace(partial(answers.rows_reversed, like, moved), given | changes, tiny_values=True)

    moved = [name for name in moved if not name.startswith("start_")]
    changes = {f"d_next_{name}": each[name] for name in STATE}
    forward = trace(partial(answers.ode_step, like.architecture), each)
    backward = trace(partial(answers.ode_step_reversed, like.architecture, moved), each | changes)
    ahead = {name: f"next_{name}" for name in STATE}
    back = {name: name.replace("next_", "") for name in changes}
    return {
        "tables_reverse": part(tables, ["d_personal"]),
        "sweep": scan(part(forward, [*ahead.values(), "loss"], ahead), ahead, reverse=False),
        "sweep_reverse": scan(part(backward, backward.outputs, back), back, reverse=True),
    }
