"""The correction's counters over a segment of answers, and the forecasts that they correct."""

import torch
from torch import Tensor

from ebbtrace.model import correction, counters
from ebbtrace.model.counters import TALLY, Counters
from ebbtrace.model.model import Model
from ebbtrace_client.device.graphs.rounds.sweeping import parameters_of
from ebbtrace_client.device.tracing.recording import Named


def recalled(given: Named) -> Named:
    """Take the segment's rows out, so that the loop need not copy those of every item."""
    return {"in_use": given["tallies"][given["used"]][None]}


def count(given: Named) -> Named:
    """Count an answer, and give the rows that were `held` before it."""
    own, (table,) = given["own"], given["in_use"]
    held, is_real = table[own], (own > 0).float()
    after = counters.advance(_named(held), is_real[:, 2:], given["waited"], given["correct"])
    rows = torch.cat([after.learner[:, None], after.item[:, None], after.concept], dim=1)
    return {"held": held, "next_in_use": table.index_put((own,), rows * is_real[..., None])[None]}


def stored(given: Named) -> Named:
    return {"next_tallies": given["tallies"].index_copy(0, given["used"], given["next_in_use"][0])}


def final_logit(model: Model, given: Named) -> Tensor:
    if not model.architecture.bound:
        return given["logit"]
    network = correction.build_network(parameters_of(model, given), given["table_weights"])
    traits = network.traits + network.item_traits[1:]
    (hidden,), (last,) = network.hidden, network.output
    output = correction.network_output(hidden, last, traits, _features(given))
    return correction.corrected_logit(given["logit"], output, model.architecture.bound)


def _features(given: Named) -> Tensor:
    idle, waited, is_member = given["idle"], given["waited"], (given["own"][:, 2:] > 0).float()
    is_idle = torch.arange(len(TALLY)) == TALLY.index("idle")
    before = _named(torch.where(is_idle, idle[..., None], given["held"]))
    weights = is_member / is_member.sum(1, keepdim=True)
    return counters.features(before, weights, waited, idle[:, 1] + waited)


def _named(rows: Tensor) -> Counters:
    return Counters(learner=rows[:, 0], item=rows[:, 1], concept=rows[:, 2:])
