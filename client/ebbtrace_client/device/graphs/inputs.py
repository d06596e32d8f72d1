"""What goes into the graphs, by name: the model's weights, and what a runtime carries."""

import torch
from torch import Tensor

from ebbtrace.lessons.carried import learned_weights, with_spare_concept
from ebbtrace.lessons.course import Course
from ebbtrace.model.counters import TALLY, Counters
from ebbtrace.model.dynamics import axes_of
from ebbtrace.model.marks import MARKS
from ebbtrace.model.model import Model
from ebbtrace.model.parameters import Layout, Parameters
from ebbtrace.model.step import State
from ebbtrace_client.device.graphs.reviews import HALF_LIFE, Practice
from ebbtrace_client.device.tracing.recording import Named

STATE = tuple({"level": "mastery", "form": "ability"}.get(name, name) for name in State._fields)
"""What bundles and saved states call each field of `State`."""


def weights_of(model: Model) -> Named:
    """Name the graphs' constants: those that the course fixes, and those that are learned."""
    grown, is_free = with_spare_concept(model), model.curriculum.prerequisites is None
    names, stated = grown.curriculum.concepts, model.curriculum.stated.half_lives
    # Without its diagonal, since two unknown concepts are of one kind and yet not one concept.
    others = grown.mask(torch.arange(len(names))).bool()
    return {
        "may_teach": others if is_free else others.fill_diagonal_(False),
        "half_lives": torch.tensor([stated.get(name, HALF_LIFE) for name in names]),
        "has_prerequisites": torch.tensor(int(not is_free)),
    } | learned_weights(model)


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
