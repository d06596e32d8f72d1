"""The functions behind the graphs that forecast answers, take them in, and tune on them."""

from collections.abc import Sequence
from functools import partial
from typing import cast

import torch
from torch import Tensor
from torch.nn.functional import softplus

from ebbtrace.lessons.carried import ITEM_TABLES, ITEM_TRAITS
from ebbtrace.model import correction, counters
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.dynamics import Activities, Tables
from ebbtrace.model.model import Model
from ebbtrace.model.step import (
    Answers,
    initial_state,
    level_and_offset,
    logit_of,
    rest,
    step,
)
from ebbtrace_client.device.graphs import counting, lessons
from ebbtrace_client.device.graphs.inputs import (
    STATE,
    counters_in,
    mask_in,
    parameters_in,
    state_in,
    state_out,
)
from ebbtrace_client.device.personal import personal_tables, trust
from ebbtrace_client.device.tracing.recording import Named

_STARTS = tuple(name for name in Tables._fields if name.startswith("start"))
_ROWS = tuple(f"table_{name}" for name in Tables._fields if name not in (*_STARTS, *ITEM_TABLES))
# Each answer comes with its own rows, so selecting them needs no node in the graph.
OWN_ROW = cast(Tensor, slice(None))


def rows(like: Model, given: Named) -> Named:
    """Build the learner's tables, with a row of each for every answer, and their first state."""
    tables, traits = _learners_tables(like, given)
    each = each_answer(tables, len(given["intensity"]))
    each["trust"] = trust(given["personal"]).expand(len(given["intensity"]))
    each["usual_ease"] = lessons.usual_ease(tables.weights, given)
    return state_out("start", initial_state(tables, OWN_ROW)) | each | traits


def each_answer(tables: Tables, count: int) -> Named:
    each = {name: getattr(tables, name.removeprefix("table_")) for name in _ROWS}
    return {name: row.expand(count, *row.shape[1:]) for name, row in each.items()}


def rows_reversed(like: Model, moved: Sequence[str], given: Named) -> Named:
    built = rows(like, given | {"personal": given["personal"].requires_grad_()})
    return _pulled_back(weighted(built, given, moved), given, ["personal"])


def ode_step(architecture: Architecture, given: Named) -> Named:
    correct = given["correct"]
    answers = Answers(OWN_ROW, OWN_ROW, OWN_ROW, given["gap"], correct)
    logit, after = step(state_in(given), answers, _tables_in(given), architecture)
    # No personal value moves the network's output, so it is an input here.
    final = _corrected(logit, given["correction"] * given["trust"], architecture)
    return {
        "logit": logit,
        "loss": (softplus(final) - correct * final) * given["counted"],
        **state_out("next", after),
    }


def ode_step_reversed(
    architecture: Architecture, fields: Sequence[str], moved: Sequence[str], given: Named
) -> Named:
    varied = [*fields, *moved]
    for name in varied:
        given[name].requires_grad_()
    result = ode_step(architecture, given)
    later = weighted(result, given, [f"next_{name}" for name in fields])
    return _pulled_back(result["loss"].sum() + later, given, varied)


def one_answer(architecture: Architecture, given: Named) -> Named:
    result, before = ode_step(architecture, given), counters_in(given)
    weights, gap, output = given["table_weights"], given["gap"], torch.zeros(1)
    # The other concepts have no weight in the features and only wait, so they would only cost time.
    own = given["concepts"]
    in_hand = before._replace(concept=before.concept.index_select(1, own))
    shares = weights.index_select(1, own)
    if architecture.bound:
        features = counters.features(in_hand, shares, gap, given["item_gap"])
        output = _network_output(given["traits"], features, given)
    after = counters.advance(in_hand, shares, gap, given["correct"])
    every = counters.waited(before.concept, gap)[0].index_copy(0, own, after.concept[0])
    after = after._replace(concept=every[None])
    chance = torch.sigmoid(_corrected(result["logit"], output * given["trust"], architecture))
    return {
        "chance": chance,
        "tempered": lessons.if_new(chance, weights, OWN_ROW, architecture.clock, given),
        "next_marks": lessons.next_marks(given),
        "next_practice": lessons.next_practice(given),
        **{f"next_{name}": result[f"next_{name}"] for name in STATE},
        **{f"next_{name}_counters": value for name, value in after._asdict().items()},
    }


def network_outputs(given: Named) -> Named:
    """Give the correction's output for each answer of a segment, from the counters it `held`."""
    return {"network": _network_output(given["traits"], counting.features(given), given)}


def questions(like: Model, given: Named) -> Named:
    """Forecast many questions for one learner. `activity` is each one's row of `indicator`."""
    architecture, gap, activity = like.architecture, given["gap"], given["activity"]
    tables, traits = _learners_tables(like, given)
    tables = tables._replace(**_item_tables(given))
    rested = rest(state_in(given), gap, OWN_ROW, tables, architecture)
    level, offset = level_and_offset(rested, tables.weights)
    logit = logit_of(level[activity], offset[activity], activity, OWN_ROW, tables)
    if architecture.bound:
        features = counters.features_of_questions(
            counters_in(given), tables.weights, activity, gap, given["item_gap"]
        )
        output = _network_output(traits["traits"][activity], features, given)
        logit = _corrected(logit, output * trust(given["personal"]), architecture)
    chance = torch.sigmoid(logit)
    return {"chance": lessons.if_new(chance, tables.weights, activity, architecture.clock, given)}


def _learners_tables(like: Model, given: Named) -> tuple[Tables, Named]:
    parameters, architecture = parameters_in(given, like.layout), like.architecture
    activities = Activities(given["concepts"], given["indicator"], given["intensity"])
    mask = partial(mask_in, given)
    tables = personal_tables(given["personal"], parameters, architecture, mask, activities)
    if not architecture.bound:
        return tables, {}
    return tables, {"traits": correction.build_network(parameters, tables.weights).traits}


def _tables_in(given: Named) -> Tables:
    each = {name.removeprefix("table_"): given[name] for name in _ROWS} | _item_tables(given)
    return Tables(**each, **dict.fromkeys(_STARTS, given["gap"]))  # The step reads no start.


def _item_tables(given: Named) -> Named:
    return {name: given["item"][:, column] for column, name in enumerate(ITEM_TABLES)}


def _network_output(traits: Tensor, features: Tensor, given: Named) -> Tensor:
    layers = given["model_hidden_weights"], given["model_output_weights"]
    traits = traits + given["item"][:, ITEM_TRAITS:]
    return correction.network_output(*layers, traits, features)


def _corrected(logit: Tensor, output: Tensor, architecture: Architecture) -> Tensor:
    bound = architecture.bound
    return correction.corrected_logit(logit, output, bound) if bound else logit


def weighted(results: Named, given: Named, names: Sequence[str]) -> Tensor:
    """Give the sum whose gradient is the adjoint passed back through these results."""
    first, *others = ((results[name] * given[f"d_{name}"]).sum() for name in names)
    return sum(others, first)


def _pulled_back(total: Tensor, given: Named, names: Sequence[str]) -> Named:
    changes = torch.autograd.grad(total, [given[name] for name in names], materialize_grads=True)
    return {f"d_{name}": change for name, change in zip(names, changes, strict=True)}
