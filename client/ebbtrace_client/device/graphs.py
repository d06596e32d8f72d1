"""The bundle's graphs, all traced from the model's torch definition.

They fit any number of concepts, and meet by name: `table_x` is a row of `Tables.x` for each
answer, `next_x` is `x` after the answer, and `d_x` is the loss's gradient with respect to `x`.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any, cast

import onnx
import torch
from torch import Tensor
from torch.nn.functional import pad, softplus

from ebbtrace.lessons.chances import Chances
from ebbtrace.lessons.outlook import forgets_without_support
from ebbtrace.model import correction, counters, readout
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.model.dynamics import Activities, Tables, axes_of, build_tables, per_concept, positive
from ebbtrace.model.model import Model
from ebbtrace.model.step import STUDY, Answers, State, initial_state, rest, step
from ebbtrace_client.device.personal import PRIOR_WIDTHS, personal_tables
from ebbtrace_client.device.scanning import scan
from ebbtrace_client.device.tracing import Named, bind, part, trace

_STATE = State._fields
_LAYERS = ("model_hidden_weights", "model_output_weights")
_ITEM = tuple(name for name, axes in axes_of(Tables).items() if "item" in axes)
_STARTS = tuple(name for name in Tables._fields if name.startswith("start"))
_ROWS = tuple(f"table_{name}" for name in Tables._fields if name not in (*_STARTS, *_ITEM))
# Each answer comes with its own rows, so selecting them needs no node in the graph.
_OWN_ROW = cast(Tensor, slice(None))
_vjp: Callable[..., Any] = partial(torch.func.vjp, has_aux=True)


def build_graphs(model: Model) -> dict[str, onnx.ModelProto]:
    weights = _weights(model)
    return {name: bind(graph, weights) for name, graph in _graphs(model.architecture).items()}


def state_fields() -> list[object]:
    """What the runtimes carry for a learner, as the manifest lists it.

    The ODE's fields start from an output of `tables`. The counters start as `zeros` of that width.
    """
    ode = [
        {"name": n, "per": axes[-1], "start": f"start_{n}"} for n, axes in axes_of(State).items()
    ]
    kinds = counters.Counters._fields
    return [
        *ode,
        *({"name": f"{k}_counters", "per": k, "zeros": len(counters.TALLY)} for k in kinds),
    ]


def item_values(model: Model) -> Tensor:
    """[1 + I, n] The graphs' input `item`, for a typical item and then each of the model's."""
    no_activity = Activities(torch.zeros(1, dtype=torch.long), torch.zeros(1, 1), torch.zeros(1))
    tables = build_tables(model.parameters, model.architecture, model.mask, no_activity)
    columns = [getattr(tables, name)[:, None] for name in _ITEM]
    if model.architecture.bound:
        columns.append(pad(model.parameters["item_traits"], (0, 0, 1, 0)))
    return torch.cat(columns, dim=1)


def _weights(model: Model) -> Named:
    """Name the weights, after adding two typical concepts: Q between unknown ones needs two."""
    unused = max(model.curriculum.concepts, key=len)
    unknown = (unused + "1", unused + "2")
    chances, model = Chances.of(model, unknown), model.including(unknown)
    blocks = model.layout.blocks
    return {
        "mask": model.mask,
        "readout_weights": torch.as_tensor(chances.weights).float(),
        "readout_offsets": torch.as_tensor(chances.offsets).float(),
        "readout_fades": torch.as_tensor(chances.concepts.fades).float(),
        "readout_holds": torch.tensor([float(forgets_without_support(model))]),
    } | {
        f"model_{name}": value[:0] if blocks[name].kind == "item" else value
        for name, value in model.parameters.items()
    }


@cache
def _graphs(architecture: Architecture) -> dict[str, onnx.ModelProto]:
    # The example sizes all differ, or tracing would take two axes for one.
    concepts, occurring, answers = 309, 259, 263
    model = Model.untrained(Curriculum(concepts=tuple(map(str, range(concepts)))), architecture, 0)
    model = replace(model, readout=readout.Readout(weights={}, offsets={}))
    given = _weights(model) | {
        "personal": torch.zeros(len(PRIOR_WIDTHS)),
        "kinds": torch.arange(concepts),
        "concepts": torch.arange(occurring),
        "indicator": torch.ones(answers, occurring),
        "intensity": torch.ones(answers),
    }
    rows = _rows(model, given)
    # The adjoint is needed only for the rows that the personal parameters move.
    varied = _rows(model, given | {"personal": given["personal"].clone().requires_grad_()})
    moved = [name for name in rows if varied[name].requires_grad]
    moved_rows = [name for name in moved if name in _ROWS]
    changes = {f"d_{name}": rows[name] for name in moved}
    tables = trace(partial(_rows_and_reverse, model, moved), given | changes, tiny_values=True)

    item = item_values(model)
    each = {name: rows[name] for name in _ROWS}
    each |= {name: rows[f"start_{name}"].repeat_interleave(answers, 0) for name in _STATE}
    each |= {
        "gap": torch.ones(answers),
        "correct": torch.ones(answers),
        "item": item.repeat(answers, 1),
    }
    changes = {f"d_next_{name}": each[name] for name in _STATE}
    both_ways = trace(partial(_step_and_reverse, architecture, moved_rows), each | changes)

    one = {name: value[:1] for name, value in each.items()} | {
        "learner_counters": torch.zeros(1, len(counters.TALLY)),
        "concept_counters": torch.zeros(1, concepts, len(counters.TALLY)),
        "item_counters": torch.zeros(1, len(counters.TALLY)),
    }
    at_rest = one | {name: rows[name] for name in ("concept_slope", "concept_difficulty")}
    at_rest |= {name: value for name, value in given.items() if name.startswith("readout_")}
    at_rest |= {"kinds": given["kinds"], "days": torch.ones(1)}
    if architecture.bound:
        one |= {"traits": rows["traits"][:1], "item_gap": torch.ones(1)}
        one |= {name: given[name] for name in ("concepts", *_LAYERS)}
    single = trace(partial(_counted_step, architecture), one)

    remembered = [value.name for value in single.graph.output if value.name.startswith("next_")]
    forward = {name: f"next_{name}" for name in _STATE}
    backward = {name: name.replace("next_", "") for name in changes}
    row_changes = [f"d_{name}" for name in moved_rows]
    return {
        "tables": part(tables, rows),
        "tables_reverse": part(tables, ["d_personal"]),
        "rest": part(trace(partial(_at_next_lesson, architecture), at_rest), ["rested"]),
        "forecast": part(single, ["chance"]),
        "update": part(single, remembered),
        "sweep": scan(
            part(both_ways, [*forward.values(), "loss"], forward), forward, reverse=False
        ),
        "sweep_reverse": scan(
            part(both_ways, [*backward.values(), *row_changes], backward), backward, reverse=True
        ),
    }


def _rows(like: Model, given: Named) -> Named:
    """Build the learner's tables. `kinds` says whose parameters each of their concepts has."""
    kinds = given["kinds"]
    parameters = {
        name: given[f"model_{name}"].index_select(0, kinds)
        if block.kind in ("concept", "factor")
        else given[f"model_{name}"]
        for name, block in like.layout.blocks.items()
    }
    # Two unknown concepts share a kind, yet Q between them is not Q's diagonal.
    places = torch.arange(kinds.shape[0])
    twins = (kinds[:, None] == kinds) & (places[:, None] != places)
    mask = given["mask"].index_select(0, kinds).index_select(1, kinds)
    mask = torch.where(twins, given["mask"][-1, -2], mask)

    activities = Activities(given["concepts"], given["indicator"], given["intensity"])
    tables = personal_tables(given["personal"], parameters, like.architecture, mask, activities)
    rows = {f"table_{name}": table for name, table in tables._asdict().items()}
    count = activities.intensity.shape[0]
    rows = {name: rows[name].expand(count, *rows[name].shape[1:]) for name in _ROWS}
    if like.architecture.bound:
        rows["traits"] = correction.build_network(parameters, tables.weights).traits
    rows["concept_slope"] = positive(parameters, "slope")[None]
    rows["concept_difficulty"] = per_concept(parameters, "difficulty")[None]
    start = initial_state(tables, _OWN_ROW)._asdict()
    return {f"start_{name}": value for name, value in start.items()} | rows


def _rows_and_reverse(like: Model, moved: list[str], given: Named) -> Named:
    def rows(personal: Tensor) -> tuple[Named, Named]:
        every = _rows(like, given | {"personal": personal})
        return {name: every[name] for name in moved}, every

    _, pull_back, every = _vjp(rows, given["personal"])
    (change,) = pull_back({name: given[f"d_{name}"] for name in moved})
    return {**every, "d_personal": change}


def _tables_and_state(given: Named) -> tuple[Tables, State]:
    rows = {name.removeprefix("table_"): given[name] for name in _ROWS}
    rows |= {name: given["item"][:, column] for column, name in enumerate(_ITEM)}
    tables = Tables(**rows, **dict.fromkeys(_STARTS, given["gap"]))  # The step reads no start.
    return tables, State(*(given[name] for name in _STATE))


def _counters(given: Named) -> counters.Counters:
    return counters.Counters(*(given[f"{name}_counters"] for name in counters.Counters._fields))


def _at_next_lesson(architecture: Architecture, given: Named) -> Named:
    """Give each concept's chance at a lesson `days` after the last answer, as `Chances` does."""
    (tables, state), counted = _tables_and_state(given), _counters(given)
    gap = readout.until_lesson(given["days"], architecture)
    rested = rest(state, gap, _OWN_ROW, tables, architecture).mastery
    level = torch.where(given["readout_holds"] > 0, state.mastery - state.passing, rested)
    path = given["concept_slope"] * (level - 0.5) - given["concept_difficulty"]
    fades, weights, offsets = (
        given[f"readout_{name}"].index_select(0, given["kinds"])[None]
        for name in ("fades", "weights", "offsets")
    )
    signs = readout.signs(path, state, counted, gap, fades)
    return {"rested": readout.chance(signs, counted, weights, offsets)}


def _step(architecture: Architecture, given: Named) -> Named:
    (tables, state), correct = _tables_and_state(given), given["correct"]
    answers = Answers(_OWN_ROW, _OWN_ROW, _OWN_ROW, given["gap"], correct)
    logit, after = step(state, answers, tables, architecture)
    return {
        "logit": logit,
        "loss": (softplus(logit) - correct * logit) * (correct != STUDY),
        **{f"next_{name}": getattr(after, name) for name in _STATE},
    }


def _counted_step(architecture: Architecture, given: Named) -> Named:
    result = _step(architecture, given)
    logit = result["logit"]
    if architecture.bound:
        logit = correction.corrected_logit(logit, _network_output(given), architecture.bound)
    after = counters.advance(
        _counters(given), given["table_weights"], given["gap"], given["correct"]
    )
    return {
        "chance": torch.sigmoid(logit),
        **{f"next_{name}": result[f"next_{name}"] for name in _STATE},
        **{f"next_{name}_counters": value for name, value in after._asdict().items()},
    }


def _network_output(given: Named) -> Tensor:
    weights, gap, own = given["table_weights"], given["gap"], given["concepts"]
    before = _counters(given)
    # The other concepts have no weight in the features, and would only cost time.
    in_hand = before._replace(concept=before.concept.index_select(1, own))
    features = counters.features(in_hand, weights.index_select(1, own), gap, given["item_gap"])
    traits = given["traits"] + given["item"][:, len(_ITEM) :]
    hidden, output = (given[name] for name in _LAYERS)
    return correction.network_output(hidden, output, traits, features)


def _step_and_reverse(architecture: Architecture, moved: list[str], given: Named) -> Named:
    def forward(varied: Named) -> tuple[tuple[Tensor, ...], Named]:
        result = _step(architecture, given | varied)
        return (result["loss"].sum(), *(result[f"next_{name}"] for name in _STATE)), result

    varied = {name: given[name] for name in (*_STATE, *moved)}
    _, pull_back, result = _vjp(forward, varied)
    (changes,) = pull_back((torch.ones(()), *(given[f"d_next_{name}"] for name in _STATE)))
    return {**result, **{f"d_{name}": change for name, change in changes.items()}}
