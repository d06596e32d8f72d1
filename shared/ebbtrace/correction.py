"""A small network that corrects a forecast, and cannot overrule it.

For a base forecast p and features z known before the answer:

    f = v·tanh(W z + b) + a        q = σ(logit p + ρ · 4p(1 − p) · tanh f)

For fixed z, q rises strictly with p while ρ < 3√3/2. Also |q − p| ≤ ρ p (1 − p), and an answer's
log loss moves by at most 4ρ p (1 − p). q never feeds back into the state.
"""

import torch
from torch import Tensor
from torch.nn.functional import embedding, pad

from ebbtrace.parameters import Parameters

NETWORK = ("hidden_weights", "hidden_bias", "output_weights", "output_bias")


def corrected_logit(logit: Tensor, output: Tensor, bound: float) -> Tensor:
    """logit q, from logit p, the network's output f, and ρ."""
    chance = torch.sigmoid(logit)
    return logit + 4 * bound * chance * (1 - chance) * torch.tanh(output)


def network_output(parameters: Parameters, inputs: Tensor) -> Tensor:
    """f for each row of `inputs`."""
    hidden = torch.tanh(inputs @ parameters["hidden_weights"] + parameters["hidden_bias"])
    return hidden @ parameters["output_weights"] + parameters["output_bias"]


def activity_traits(parameters: Parameters, weights: Tensor) -> Tensor:
    """What the network has learned of each activity's concepts. `weights` is [R, K], q / |q|."""
    return weights @ parameters["concept_traits"]


def network_inputs(
    parameters: Parameters, features: Tensor, traits: Tensor, activity: Tensor, item: Tensor
) -> Tensor:
    """z: the `counters.features` of each answer, then the traits of its activity and its item."""
    item_traits = pad(parameters["item_traits"], (0, 0, 1, 0))
    return torch.cat([features, _rows(traits, activity), _rows(item_traits, item)], dim=1)


def _rows(table: Tensor, index: Tensor) -> Tensor:
    # Each has a backward pass that is reproducible where it is used. On a CPU this one is faster.
    if table.requires_grad and table.device.type == "cpu":
        return table.T.index_select(1, index).T
    return embedding(index, table)
