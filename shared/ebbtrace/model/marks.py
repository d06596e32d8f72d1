"""What is remembered of a learner's marks on each concept, from which `chance` is read.

A question's ease p is the share that typical learners get right. A score y on it adds y (1 − p) to
the evidence for the learner, and (1 − y) p to the evidence against. Under a Rasch model, the log of
the ratio of the two estimates how far the learner is above typical.

Every value here rises with each score or falls with each score, and answers that share a time
enter only through sums and products. `engine.cpu.marks` is the fast form of this definition.
"""

import torch
from torch import Tensor
from torch.nn.functional import pad

MARKS = (
    "for",  # The evidence before the latest moment.
    "against",
    "latest_for",  # The evidence of the latest moment, to which more answers may be added.
    "latest_against",
    "answers",
    "right",  # The sum of the scores.
    "studied",
    "recalls",  # The lessons with a right answer. One soon after another counts for little.
    "age",  # The days since the last right answer. It means nothing until there has been one.
    "lasting_age",  # The same, but a partial score takes back only its part of a slow loss.
    "since",  # This is 0 until time has moved on from the latest evidence.
)
"""The values that are kept for each concept. All start at 0."""

MEMORY = 16.0
"""The most evidence that a concept holds, which is that of about 35 answers."""
FRESH_DAYS = 0.5
"""A right answer stays fresh for about this long."""
NO_TIME = -1.0
"""The pause before an answer that has no time, or no timed answer before it."""


def column(marks: Tensor, name: str) -> Tensor:
    return marks[..., MARKS.index(name)]


def evidence(marks: Tensor) -> Tensor:
    """Give [..., 2], the evidence for and against. New evidence displaces old. Rest does not."""
    earlier, latest = marks[..., :2], marks[..., 2:4]
    return (earlier + latest) / (1 + latest.sum(-1, keepdim=True) / MEMORY)


def passed_on(evidence: Tensor, firmness: Tensor) -> Tensor:
    """Give what evidence on a concept says of the learner's aptitude, or the other way round.

    The two differ by a knack, whose prior precision is `firmness`. That caps what can pass.
    """
    return evidence / (1 + evidence.sum(-1, keepdim=True) / (2 * firmness[..., None]))


def waited(marks: Tensor, pause: Tensor) -> Tensor:
    """Let [B, K, MARKS] wait for `pause` days. That is 0 between answers that share a time."""
    days = pause.clamp(min=0)
    return marks + pad(torch.stack([days, days, pause.abs()], dim=1), (len(MARKS) - 3, 0))[:, None]


def answered(
    marks: Tensor, lifetime: Tensor, share: Tensor, ease: Tensor, correct: Tensor
) -> Tensor:
    """Take an answer into the [C, MARKS] of its own concepts, each of which has a `share` 1 / C.

    `lifetime` is the days in which all but 1/e of each concept's lasting part is lost.
    """
    typical, score = torch.sigmoid(ease)[:, None], correct.clamp(min=0)[:, None]
    studied = (correct < 0).to(marks)[:, None]
    sides = torch.cat([score * (1 - typical), (1 - studied - score) * typical], dim=1)
    held, counts, recalls, ages, since = marks.split([4, 3, 1, 2, 1], dim=1)
    held = torch.where(since == 0, held, pad(evidence(marks), (0, 2)))
    # An answer counts 1/√C for each concept, as they also share it through the aptitude.
    held = held + share.sqrt()[:, None] * pad(sides, (2, 0))
    counts = counts + torch.cat([1 - studied, score, studied], dim=1)

    days = pad(lifetime[:, None], (1, 0), value=FRESH_DAYS)
    fresh = torch.exp(-ages / days) * (recalls > 0).to(marks)
    # Half marks bring back three quarters of what was lost, and next to no marks next to nothing.
    renewed = score * (2 - score) * (1 - fresh)
    ages = torch.where(renewed > 0, -days * torch.log(fresh + renewed), ages)
    return torch.cat([held, counts, recalls + renewed[:, :1], ages, 0 * since], dim=1)
