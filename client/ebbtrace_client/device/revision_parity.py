"""Comparing what a bundle makes of a federation's model with what `new --from` makes of it."""

from dataclasses import replace

import torch

from ebbtrace.engine.choice import using_engine
from ebbtrace.federation.device_model import device_model
from ebbtrace.federation.gateway_file import Gateway
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.model.model import Model, Privacy
from ebbtrace.model.readout import Calibration
from ebbtrace.model.revising import earlier_places, revised
from ebbtrace.model.verdict import Support, Verdict
from ebbtrace_client.device.parity import measure_parity, varied_answers
from ebbtrace_client.device.runtime.bundle import Bundle

_ANSWERS = 20
_SPREAD, _TEACHERS, _FACTOR = 0.05, 4, 2.1
"""A few concepts teach each other, and no pair is so near to an edge that rounding decides it."""


@using_engine("reference")
def revision_error(model: Model, gateway: Gateway, bundle: Bundle) -> float:
    """Give the largest difference in a forecast, once `model`'s bundle takes an invented run's."""
    names, shared = gateway.curriculum, _invented(model, gateway.curriculum)
    adopted = bundle.with_model(device_model(shared, gateway.federation, f"{model.run or ''}1"))
    concepts, items = earlier_places(names, model.curriculum)
    # What the bundle's edition has withdrawn goes first, or `revised` would keep it.
    still_listed = Curriculum(
        concepts=tuple(names.concepts[place] for place in concepts if place >= 0),
        items=tuple(names.items[place] for place in items if place >= 0),
    )
    wanted = revised(shared.laid_out_as(still_listed), model.curriculum)
    return measure_parity(wanted, adopted, varied_answers(wanted, _ANSWERS)).forecast


def _invented(like: Model, curriculum: Curriculum) -> Model:
    model = Model.untrained(curriculum, like.architecture, 0)
    yes = Support(supported=True, reasons=[])
    scatter = torch.randn(model.vector.shape, generator=torch.Generator().manual_seed(0))
    model = replace(
        model,
        vector=model.vector + _SPREAD * scatter,
        common_items=frozenset(curriculum.items),
        privacy=Privacy(kind="private"),
        verdict=Verdict(forgetting=yes, transfer=yes),
        calibration=Calibration(ease=0.3, offset=0.1),
    )
    for name in "transfer_to", "transfer_from":
        model.parameters[name][:_TEACHERS, 0] = _FACTOR
    return model
