"""The correction's counters over a segment of answers, for tuning and for a round.

`in_use` has the rows of counters that the segment uses. `own` and `idle` are as in `rounds.inputs`.
"""

import torch
from torch import Tensor

from ebbtrace.model import counters
from ebbtrace.model.counters import TALLY, Counters
from ebbtrace_client.device.tracing.recording import Named


def count(given: Named) -> Named:
    """Count an answer, and give the rows that were `held` before it."""
    own, (table,) = given["own"], given["in_use"]
    held, is_real = table[own], (own > 0).float()
    after = counters.advance(_named(held), is_real[:, 2:], given["waited"], given["correct"])
    rows = torch.cat([after.learner[:, None], after.item[:, None], after.concept], dim=1)
    return {"held": held, "next_in_use": table.index_put((own,), rows * is_real[..., None])[None]}


def features(given: Named) -> Tensor:
    idle, waited, is_member = given["idle"], given["waited"], (given["own"][:, 2:] > 0).float()
    is_idle = torch.arange(len(TALLY)) == TALLY.index("idle")
    before = _named(torch.where(is_idle, idle[..., None], given["held"]))
    weights = is_member / is_member.sum(1, keepdim=True)
    return counters.features(before, weights, waited, idle[:, 1] + waited)


def _named(rows: Tensor) -> Counters:
    return Counters(learner=rows[:, 0], item=rows[:, 1], concept=rows[:, 2:])
