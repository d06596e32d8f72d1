"""The ODE's run through a segment of answers, and its adjoint's run back.

The loops carry only the state and its adjoint. All else is done for a whole segment at once.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from ebbtrace.lessons.carried import ITEM_TABLES
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.dynamics import Activities, Tables, build_tables
from ebbtrace.model.model import Model
from ebbtrace.model.parameters import Parameters
from ebbtrace.model.step import STUDY, State, initial_state
from ebbtrace_client.device.graphs import answers
from ebbtrace_client.device.graphs.inputs import STATE
from ebbtrace_client.device.graphs.rounds.inputs import difficulties_in, model_in
from ebbtrace_client.device.tracing.recording import Named


def parameters_of(model: Model, given: Named) -> Parameters:
    """Give each answer an item of its own. A request has only the items' difficulties."""
    count, blocks = len(given["listed"]), model.layout.blocks
    typical = {n: torch.zeros(count, *b.shape) for n, b in blocks.items() if b.kind == "item"}
    return {
        **model.parameters,
        **typical,
        "item_difficulty": difficulties_in(given, given["listed"]),
    }


def start(like: Model, given: Named) -> Named:
    state = dict(zip(STATE, _first_state(model_in(like, given), given), strict=True))
    return state | {f"d_{name}": torch.zeros_like(value) for name, value in state.items()}


def moved_fields(like: Model, given: Named) -> list[str]:
    """List the fields of the state that the parameters move. No other needs an adjoint."""
    after = step(like.architecture, given | rows_of(model_in(like, given, is_varied=True), given))
    return [name for name in STATE if after[f"next_{name}"].requires_grad]


def start_gradient(like: Model, moved: Sequence[str], given: Named) -> Tensor:
    """Carry the adjoint of the first state back to the parameters."""
    model = model_in(like, given, is_varied=True)
    state = dict(zip(STATE, _first_state(model, given), strict=True))
    return torch.autograd.grad(answers.weighted(state, given, moved), model.vector)[0]


def segment(like: Model, moved: Sequence[str], given: Named) -> Named:
    """Give the rows that the loops read, and the gradient that follows from what they find."""
    model = model_in(like, given, is_varied=True)
    rows = rows_of(model, given)
    adjoint = {f"d_next_{name}": given[f"each_d_{name}"] for name in moved}
    total = _onward(like.architecture, moved, given | rows | adjoint)
    return rows | {"sum_gradient": torch.autograd.grad(total, model.vector)[0]}


def rows_of(model: Model, given: Named) -> Named:
    tables = _tables(model, given)
    return answers.each_answer(tables, len(given["correct"])) | {
        "item": torch.stack([getattr(tables, name)[1:] for name in ITEM_TABLES], dim=1),
        "gap": given["waited"] * given["has_gaps"],
    }


def step(architecture: Architecture, given: Named) -> Named:
    # No gradient passes from the correction to the ODE, so the loss here is the ODE's own.
    own = {"correction": 0 * given["gap"], "trust": 0 * given["gap"]}
    own["counted"] = given["correct"] != STUDY
    return answers.ode_step(architecture.model_copy(update={"bound": 0}), given | own)


def step_reversed(architecture: Architecture, moved: Sequence[str], given: Named) -> Named:
    before = [given[f"each_{name}"].requires_grad_() for name in moved]
    adjoint = {f"d_next_{name}": given[f"d_{name}"] for name in moved}
    changes = torch.autograd.grad(_onward(architecture, moved, given | adjoint), before)
    return {f"next_d_{name}": change for name, change in zip(moved, changes, strict=True)}


def _onward(architecture: Architecture, moved: Sequence[str], given: Named) -> Tensor:
    """Give a sum with the gradient of the loss on each answer and all that follow it."""
    result = step(architecture, given | {name: given[f"each_{name}"] for name in STATE})
    later = answers.weighted(result, given, [f"next_{name}" for name in moved])
    return result["loss"].sum() + later


def _tables(model: Model, given: Named) -> Tables:
    def mask(sources: Tensor) -> Tensor:
        alone = sources[:, None] == torch.arange(len(model.curriculum.concepts))
        return torch.maximum(given["has_transfer"] * model.mask(sources), alone.float())

    activities = Activities(*(given[name] for name in Activities._fields))
    return build_tables(parameters_of(model, given), model.architecture, mask, activities)


def _first_state(model: Model, given: Named) -> State:
    return initial_state(_tables(model, given), answers.OWN_ROW)
