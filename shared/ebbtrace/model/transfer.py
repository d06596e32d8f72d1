"""Which concepts teach which, as a model has it."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import softplus

from ebbtrace.model import dynamics
from ebbtrace.model.model import Model
from ebbtrace.model.parameters import Parameters
from ebbtrace.model.schemes import SCHEMES
from ebbtrace.model.verdict import Support

# An edge moves mastery by at least this much an answer, and by this share of direct practice.
_LEAST_TRANSFER = 0.01
_LEAST_SHARE = 0.1
NO_EDGE = Support(
    supported=False, reasons=["Order matters, but no one concept is seen to teach another."]
)


def unit_transfer(model: Model) -> Tensor:
    """Compute A φ(1). At constant intensity the data identify this product, but no factor."""
    every_concept = torch.arange(len(model.curriculum.concepts))
    response = dynamics.response(dynamics.positive(model.parameters, "gain"), 1.0)
    return dynamics.transfer(model.parameters, model.mask, every_concept).T * response


def transfer_between(target: Parameters, source: Parameters) -> Tensor:
    """Give `unit_transfer` at some edges alone. Each block has a row for each edge."""
    product = (target["transfer_to"] * source["transfer_from"]).sum(1)
    scale = dynamics.root_scale(target) * dynamics.root_scale(source)
    response = dynamics.response(dynamics.positive(source, "gain"), 1.0)
    return scale * softplus(product + source["cross_transfer"]) * response


def own_practice(model: Model) -> tuple[Tensor, Tensor]:
    """Give m and c of k' = m k + c, for one answer's practice on each concept itself.

    They rest on the diagonal of `unit_transfer`, which here costs K instead of K².
    """
    parameters = model.parameters
    product = (parameters["transfer_from"] * parameters["transfer_to"]).sum(1)
    cross = softplus(product + parameters["cross_transfer"])
    own = dynamics.root_scale(parameters) ** 2 * (
        cross + dynamics.positive(parameters, "direct_transfer")
    )
    acquisition = own * dynamics.response(dynamics.positive(parameters, "gain"), 1.0)
    return SCHEMES[model.architecture.scheme].practise(
        acquisition, dynamics.interference(parameters)
    )


def is_edge(transfer: Tensor) -> Tensor:
    """Mark the [target, source] places whose transfer matters."""
    least = (_LEAST_SHARE * transfer.diag().median()).clamp(min=_LEAST_TRANSFER)
    places = torch.arange(len(transfer), device=transfer.device)
    return (transfer >= least) & (places[:, None] != places)


def edges(transfer: Tensor) -> list[list[int]]:
    """List the places that `is_edge` marks, largest first."""
    real = is_edge(transfer)
    return list(real.nonzero()[transfer[real].argsort(descending=True, stable=True)].tolist())


def reconciled(model: Model) -> Model:
    """Withdraw a verdict for transfer from a model that has no edge to show for it."""
    if not (model.verdict and model.verdict.transfer.supported) or edges(unit_transfer(model)):
        return model
    return replace(model, verdict=model.verdict.model_copy(update={"transfer": NO_EDGE}))
