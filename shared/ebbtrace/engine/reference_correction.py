"""The correction over whole histories in plain torch, for any device."""

import numpy as np
import torch
from torch import Tensor

from ebbtrace.arrays import Floats, Integers, offsets_of, ranges
from ebbtrace.engine.histories import Histories
from ebbtrace.engine.summing import rows_of
from ebbtrace.model import counters
from ebbtrace.model.correction import Network, corrected_logit, network_output
from ebbtrace.model.counters import Counters

_RUN = 32


def logits(network: Network, histories: Histories, base: Tensor, bound: float) -> Tensor:
    """Give each answer's corrected logit, logit p′, from the ODE's own logit p in `base`."""
    activity, item, known = (
        histories.column(name, base) for name in ("activity", "item", "features")
    )
    traits = rows_of(network.traits, activity) + rows_of(network.item_traits, item)
    if len(network.hidden) == 1:
        output = network_output(network.hidden[0], network.output[0], traits, known)
    else:
        output = _stacked_output(network, histories, traits, known)
    return corrected_logit(base, output, bound)


def features(
    offsets: Integers,
    sets: Integers,
    activity: Integers,
    item: Integers,
    gap: Floats,
    correct: Floats,
) -> Floats:
    """Compute `counters.features` for every answer. −1 in `sets` or `item` means none."""
    lengths, found = np.diff(offsets), torch.zeros(len(correct), counters.FEATURES)
    learner = np.repeat(np.arange(len(lengths)), lengths)
    # A learner has a row of counters, and one for each item and concept. Row 0 stands for none.
    span = max(sets.max(initial=0), item.max(initial=0)) + 1
    codes = np.column_stack([0 * item, item, sets[activity]])
    kind = np.minimum(np.arange(codes.shape[1]), 2)
    keys = np.where(codes < 0, -1, (3 * learner[:, None] + kind) * span + codes)
    row = torch.tensor(np.unique(np.append(keys, -1), return_inverse=True)[1][:-1]).view(keys.shape)
    rows = torch.zeros(row.numel() + 1, len(counters.TALLY), dtype=torch.float64)
    last_used, now = torch.zeros_like(rows[:, 0]), torch.zeros_like(rows[: len(lengths), 0])
    for turn in range(lengths.max(initial=0)):
        who = np.flatnonzero(lengths > turn)
        places = offsets[who] + turn
        own, rest = row[places], torch.tensor(gap[places] * (turn > 0))
        held, idle = rows[own], (now[who, None] - last_used[own]).clamp(min=0)
        held[:, 2:, counters.TALLY.index("idle")] = idle[:, 2:]
        before, weights = Counters(held[:, 0], held[:, 2:], held[:, 1]), (own[:, 2:] > 0).double()
        weights /= weights.sum(1, keepdim=True)
        found[places] = counters.features(before, weights, rest, idle[:, 1] + rest).float()
        after = counters.advance(before, weights, rest, torch.tensor(correct[places]))
        now[who] += rest
        rows[own] = torch.cat([after.learner[:, None], after.item[:, None], after.concept], dim=1)
        rows[0], last_used[own] = 0, now[who, None]
    return found.numpy()


def _stacked_output(
    network: Network, histories: Histories, traits: Tensor, features: Tensor
) -> Tensor:
    """Run stacked networks. Histories are cut into equal runs, for one batched product."""

    def cut() -> tuple[Tensor, ...]:
        runs = -(-histories.lengths // _RUN)
        places = ranges(_RUN * offsets_of(runs)[:-1], histories.lengths)
        found = np.repeat(histories.model, runs), places
        return tuple(torch.as_tensor(column, device=features.device) for column in found)

    model, place = histories.cached("runs", features, cut)

    def in_runs(rows: Tensor) -> Tensor:
        padded = rows.new_zeros(len(model) * _RUN, rows.shape[1]).index_copy(0, place, rows)
        return padded.view(len(model), _RUN, -1)

    hidden, weights = (rows_of(layer, model) for layer in (network.hidden, network.output))
    output: Tensor = torch.vmap(network_output)(hidden, weights, in_runs(traits), in_runs(features))
    return output.flatten().index_select(0, place)
