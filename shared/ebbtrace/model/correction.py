"""A small network that corrects a forecast, and cannot overrule it.

For a base forecast p, features z known before the answer, and the question's learned traits t:

    o = (v + t)·tanh(W [t, z, 1]) + v0        p′ = σ(logit p + B tanh(o / B)),  B = 4ρ p (1 − p)

For fixed t and z, p′ rises strictly with p while ρ < 3√3/2. Also |p′ − p| ≤ ρ p (1 − p), and an
answer's log loss moves by at most B. p′ never feeds back into the state.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from ebbtrace.model.parameters import HIDDEN, TRAITS, Parameters

LEAST_ROOM = 1e-12
"""This is added to B wherever B divides, because a forecast can round to 0 or 1."""


class Network(NamedTuple):
    """The correction's weights. As with `Tables`, models can be stacked along the first axis."""

    hidden: Tensor
    """[models, TRAITS + FEATURES + 1, HIDDEN] W, the weights of the hidden layer."""
    output: Tensor
    """[models, HIDDEN + 1] The output weights v, and then the bias v0."""
    traits: Tensor
    """[R, TRAITS] The concepts' part of t. It adds to the first entries of v."""
    item_traits: Tensor
    """[1 + I, TRAITS] The item's part of t. Row 0 is neutral."""


def build_network(parameters: Parameters, weights: Tensor) -> Network:
    """Build the network for R activities, whose [R, K] `weights` are q / |q|."""
    return Network(
        hidden=parameters["hidden_weights"][None],
        output=parameters["output_weights"][None],
        traits=weights @ parameters["concept_traits"],
        item_traits=item_traits(parameters),
    )


def item_traits(parameters: Parameters) -> Tensor:
    return pad(parameters["item_traits"], (0, 0, 1, 0))


def network_output(hidden: Tensor, output: Tensor, traits: Tensor, features: Tensor) -> Tensor:
    """Compute o for each row of `traits` and `features`, under one model's weights."""
    units = torch.tanh(torch.cat([traits, features], dim=1) @ hidden[:-1] + hidden[-1])
    return (units * (output[:-1] + pad(traits, (0, HIDDEN - TRAITS)))).sum(1) + output[-1]


def corrected_logit(logit: Tensor, output: Tensor, bound: float) -> Tensor:
    """Give logit p′, the corrected one, from logit p, the network's output o, and the bound ρ."""
    chance = torch.sigmoid(logit)
    room = 4 * bound * chance * (1 - chance)
    return logit + room * torch.tanh(output / (room + LEAST_ROOM))
