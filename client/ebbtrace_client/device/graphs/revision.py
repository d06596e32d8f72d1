"""The graph that lays a federation's model out for the bundle's own edition of the course.

From the arrays of a passed-on model, it gives those that `revised` would lead to. It holds the
places of the names and what the bundle's table states, and no learned value.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import onnx
import torch
from torch import Tensor
from torch.nn.functional import pad

from ebbtrace.federation.device_model import arrays_of
from ebbtrace.lessons.carried import ITEM_EASE, item_values, with_spare_concept
from ebbtrace.lessons.course import CALIBRATED_DOUBT, ODE_DOUBT, Course, ode_eases
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.model.model import Model
from ebbtrace.model.readout import UNSEEN_DOUBT, Readout
from ebbtrace.model.revising import earlier_places
from ebbtrace.model.transfer import NO_EDGE, is_edge, unit_transfer
from ebbtrace_client.device.graphs.rounds.calibrating import USUAL, bands_above_ease
from ebbtrace_client.device.tracing.building import bind, part
from ebbtrace_client.device.tracing.recording import Named, paired, trace

REVISION = "revision"


def build_revision(model: Model, federations: Curriculum) -> tuple[onnx.ModelProto, dict[str, Any]]:
    """Give the graph, and the manifest's `revision`. Each output `own_x` takes the place of `x`."""
    given = arrays_of(Model.untrained(federations, model.architecture, 0))
    stated = Model(model.curriculum, model.architecture, model.centre())
    concepts, items = earlier_places(federations, model.curriculum)
    # The spare concept comes last and the typical item first, and the federation has neither.
    fixed = {
        "concept_places": torch.tensor([*concepts, -1]),
        "item_rows": torch.tensor([-1, *items]) + 1,
        "stated_items": item_values(stated),
        "stated_vector": (like := with_spare_concept(stated.with_only(()))).vector,
    }
    traced = trace(partial(_revised, like, model.curriculum), given | fixed, tiny_values=True)
    return bind(part(paired(traced, traced), traced.outputs), fixed), {
        "curriculum": federations.fingerprint(),
        "shapes": {name: list(value.shape) for name, value in given.items()},
        "no_edge": NO_EDGE.model_dump(),
    }


def _revised(like: Model, edition: Curriculum, given: Named) -> Named:
    rows = given["item_rows"]
    items = torch.where(given["moved"][rows, None] > 0, given["items"][rows], given["stated_items"])
    places, blocks = given["concept_places"], like.layout.blocks
    own, parameters = {"items": items}, []
    for name, stated in like.layout.unpack(given["stated_vector"]).items():
        values = given[f"model_{name}"]
        if blocks[name].kind in ("concept", "factor"):
            is_taken = (places >= 0).view(-1, *[1] * (stated.ndim - 1))
            values = own[f"model_{name}"] = torch.where(is_taken, values[places], stated)
        if blocks[name].kind != "item":
            parameters.append(values.reshape(-1))
    model = replace(like, vector=torch.cat(parameters))
    course = _course(model, edition, items[1:, ITEM_EASE], given["findings"])
    own |= {f"course_{name}": table.float() for name, table in course._asdict().items()}
    return {f"own_{name}": values for name, values in own.items()}


def _course(model: Model, edition: Curriculum, item_eases: Tensor, findings: Tensor) -> Course:
    """Read out a model whose last concept is the spare one, as `readout_of` and `Course.of` do."""
    fades, transfers, has_ease, shift, offset = findings
    ease, transfer = ode_eases(model, shift)[:-1], unit_transfer(model)[:-1, :-1]
    bands = ease[:, None] + bands_above_ease(edition, item_eases)
    typical, known = bands.sum()[None] / bands.numel(), torch.ones_like(ease)
    doubt = known * torch.where(has_ease > 0, CALIBRATED_DOUBT, ODE_DOUBT)
    topics = (
        torch.cat([ease, typical]),
        torch.cat([bands, typical[:, None] + torch.tensor(USUAL.bands)]),
        pad(known * offset, (0, 1)),
        pad(doubt, (0, 1), value=UNSEEN_DOUBT),
        pad(known, (0, 1), value=1),
    )
    gains = torch.where(is_edge(transfer) & (transfers > 0), transfer, 0)
    usual = Readout(concepts={}, typical=USUAL, items={})
    return Course.of_columns(
        model, usual, topics, pad(known * fades, (0, 1)), pad(gains, (0, 1) * 2)
    )
