"""The correction over whole histories in plain torch, for any device."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding

from ebbtrace.arrays import offsets_of, ranges
from ebbtrace.engine.histories import Histories
from ebbtrace.model.correction import Network, corrected_logit, network_output

_RUN = 32


def logits(network: Network, histories: Histories, base: Tensor, bound: float) -> Tensor:
    """logit q for each answer, from logit p."""
    activity, item, features = (
        histories.column(name, base) for name in ("activity", "item", "features")
    )
    # Unlike indexing, `embedding` has a backward pass that repeats to the bit on a GPU.
    traits = embedding(activity, network.traits) + embedding(item, network.item_traits)
    if len(network.hidden) == 1:
        output = network_output(network.hidden[0], network.output[0], traits, features)
    else:
        output = _stacked_output(network, histories, traits, features)
    return corrected_logit(base, output, bound)


def _stacked_output(
    network: Network, histories: Histories, traits: Tensor, features: Tensor
) -> Tensor:
    """Histories are cut into equal runs, so that one batched product serves all learners."""
    runs, device = -(-histories.lengths // _RUN), features.device
    model = torch.as_tensor(np.repeat(histories.model, runs), device=device)
    place = torch.as_tensor(ranges(_RUN * offsets_of(runs)[:-1], histories.lengths), device=device)

    def in_runs(rows: Tensor) -> Tensor:
        padded = rows.new_zeros(len(model) * _RUN, rows.shape[1]).index_copy(0, place, rows)
        return padded.view(len(model), _RUN, -1)

    hidden, weights = (layer.index_select(0, model) for layer in (network.hidden, network.output))
    output: Tensor = torch.vmap(network_output)(hidden, weights, in_runs(traits), in_runs(features))
    return output.flatten().index_select(0, place)
