"""What goes into the graphs, by name: the model's weights, and what a runtime carries."""

import torch
from torch import Tensor

from ebbtrace.lessons.chances import Chances
from ebbtrace.lessons.course import TEACHERS, Course, readout_of
from ebbtrace.model import correction
from ebbtrace.model.counters import TALLY, Counters
from ebbtrace.model.dynamics import Tables, axes_of, item_tables
from ebbtrace.model.marks import MARKS
from ebbtrace.model.model import Model
from ebbtrace.model.parameters import Layout, Parameters
from ebbtrace.model.step import State
from ebbtrace_client.device.graphs.reviews import HALF_LIFE, Practice
from ebbtrace_client.device.tracing.recording import Named

ITEM_TABLES = tuple(name for name, axes in axes_of(Tables).items() if "item" in axes)
ITEM_EASE, ITEM_IS_NEW, ITEM_TRAITS = range(len(ITEM_TABLES), len(ITEM_TABLES) + 3)
"""The columns of an item's values that follow its tables."""

STATE = tuple({"level": "mastery", "form": "ability"}.get(name, name) for name in State._fields)
"""What bundles and saved states call each field of `State`."""


def weights_of(model: Model) -> Named:
    """Name the model's constants, after adding the typical concept that unknown ones copy."""
    unknown = (max(model.curriculum.concepts, key=len) + "1",)
    chances = Chances.of(model, unknown)
    model, course = chances.model, chances.course.with_teachers(TEACHERS)
    blocks, is_free = model.layout.blocks, model.curriculum.prerequisites is None
    names, stated = model.curriculum.concepts, model.curriculum.stated.half_lives
    # Without its diagonal, since two unknown concepts are of one kind and yet not one concept.
    others = model.mask(torch.arange(len(names))).bool()
    return {
        "may_teach": others if is_free else others.fill_diagonal_(False),
        "half_lives": torch.tensor([stated.get(name, HALF_LIFE) for name in names]),
        "has_prerequisites": torch.tensor(int(not is_free)),
        **{
            f"course_{name}": table.float() if table.is_floating_point() else table
            for name, table in course._asdict().items()
        },
    } | {
        f"model_{name}": (value[:0] if blocks[name].kind == "item" else value).float()
        for name, value in model.parameters.items()
    }


def item_values(model: Model) -> Tensor:
    """[1 + I, n] The graphs' input `item`, for a typical item and then each of the model's."""
    tables = item_tables(model.parameters)
    eases = readout_of(model).items
    own = [[0, 1], *([eases.get(name, 0), 0] for name in model.curriculum.items)]
    columns = [*(tables[name][:, None] for name in ITEM_TABLES), torch.tensor(own).float()]
    if model.architecture.bound:
        columns.append(correction.item_traits(model.parameters))
    return torch.cat(columns, dim=1)


def state_fields() -> list[object]:
    """What the runtimes carry for a learner, as the manifest lists it.

    The ODE's fields start from an output of `tables`. The others start as `zeros` of that width.
    """
    fields = zip(STATE, axes_of(State).values(), strict=True)
    ode = [{"name": name, "per": axes[-1], "start": f"start_{name}"} for name, axes in fields]
    kept = ({"name": f"{k}_counters", "per": k, "zeros": len(TALLY)} for k in Counters._fields)
    widths = {"marks": len(MARKS), "practice": len(Practice._fields)}
    return [*ode, *kept, *({"name": k, "per": "concept", "zeros": n} for k, n in widths.items())]


def parameters_in(given: Named, layout: Layout) -> Parameters:
    """Give the learner's parameters. `kinds` says whose values each of their concepts has."""
    return {
        name: given[f"model_{name}"].index_select(0, given["kinds"])
        if block.kind in ("concept", "factor")
        else given[f"model_{name}"]
        for name, block in layout.blocks.items()
    }


def mask_in(given: Named, sources: Tensor) -> Tensor:
    kinds = given["kinds"] * given["has_prerequisites"]
    others = given["may_teach"][kinds[sources]].index_select(1, kinds)
    return (others | (sources[:, None] == torch.arange(len(kinds)))).float()


def course_in(given: Named) -> Course:
    return Course(*(given[f"course_{name}"] for name in Course._fields))


def state_in(given: Named) -> State:
    return State(*(given[name] for name in STATE))


def state_out(prefix: str, state: State) -> Named:
    return {f"{prefix}_{name}": value for name, value in zip(STATE, state, strict=True)}


def counters_in(given: Named) -> Counters:
    return Counters(*(given[f"{name}_counters"] for name in Counters._fields))
