"""What the correction knows of a learner's past: a few counters, each updated in constant time.

This is their definition, for logs and devices alike. `engine.cpu.counters` is its fast form.
Every counter starts at 0, and every scale is a constant, so no feature depends on other learners.
Rows are worked on whole, since on a device each operation costs more than its arithmetic.
"""

from typing import NamedTuple

import torch
from torch import Tensor

TALLY = (
    "answers",
    "tries",  # Answers that do not repeat the item just before; the others are retries.
    "streak",  # Right answers in a row.
    "balance",  # The sum of 2y − 1.
    "try_balance",
    "last",
    "recent",  # A moving average of 2y − 1.
    "try_recent",
    "turn",  # The number of the last answer.
    "retries",  # In a row, up to the last answer.
    "idle",  # Time from the last answer here to the learner's last. Only a concept's is kept.
)
"""One row is kept for the learner, one for each concept and one for each item."""

_AT = {name: slice(place, place + 1) for place, name in enumerate(TALLY)}

STREAKS = (2, 3)
"""Courses often move a learner on after so many right answers, so each has a feature."""
DESCRIBED = 10 + len(STREAKS)
RETRY = 3 * DESCRIBED
"""The features describe three rows, then say if this answer is a retry, and after how many."""
FEATURES = RETRY + 2

RECENCY, TRY_RECENCY = 0.3, 0.15
MINUTES = 1440


class Counters(NamedTuple):
    learner: Tensor
    """[B, TALLY] The counters over all of each learner's answers."""
    concept: Tensor
    """[B, K, TALLY] The counters over their answers on each concept."""
    item: Tensor
    """[B, TALLY] The current item's counters, which the caller looks up, or zeros if no item."""


def features(counters: Counters, weights: Tensor, gap: Tensor, item_gap: Tensor) -> Tensor:
    """Compute z, the [B, FEATURES] features that are known before the answer.

    `weights` is [B, K], q / |q|. `gap` is the time since the learner's last answer, and `item_gap`
    that since their last on this item, or 0. Both are on the model's clock.
    """
    learner, concept, item = counters
    rows = torch.cat([learner[:, None], item[:, None], concept], dim=1)
    gaps = torch.stack([gap, item_gap], dim=1)[..., None]
    idle = torch.cat([gaps, concept[..., _AT["idle"]] + gaps[:, :1]], dim=1)
    described = _described(rows, idle, learner[:, None, _AT["answers"]])
    of_concepts = (weights[..., None] * described[:, 2:]).sum(1)
    retries = torch.log1p(learner[:, _AT["retries"]])
    return torch.cat([described[:, :2].flatten(1), of_concepts, _retry(counters), retries], dim=1)


def features_of_questions(
    counters: Counters, weights: Tensor, activity: Tensor, gap: Tensor, item_gap: Tensor
) -> Tensor:
    """Compute `features` for one learner and B questions, describing each concept only once.

    `counters.item` has a row for each question, and `activity` picks its row of `weights`.
    """
    learner, (concept,), item = counters
    answers, count = learner[:, _AT["answers"]], len(item)
    overall = _described(learner, gap[:, None], answers).expand(count, -1)
    of_item = _described(item, item_gap[:, None], answers)
    of_concepts = weights @ _described(concept, concept[:, _AT["idle"]] + gap, answers)
    retries = torch.log1p(learner[:, _AT["retries"]]).expand(count, -1)
    return torch.cat([overall, of_item, of_concepts[activity], _retry(counters), retries], dim=1)


def _described(rows: Tensor, idle: Tensor, answers: Tensor) -> Tensor:
    """Give the DESCRIBED features of each row, for a learner with so many `answers` in all."""
    counts, streak, balances, averages, turn, _ = rows.split([2, 1, 2, 3, 1, 2], dim=-1)
    seen = counts[..., :1].clamp(max=1)
    parts = [
        torch.log1p(rows[..., :3]) / 2,
        balances / (counts + 2),
        averages,
        seen / (answers + 1 - turn),
        seen * torch.log1p(MINUTES * idle) / 5,
        (streak - streak.new_tensor([length - 1 for length in STREAKS])).clamp(0, 1),
    ]
    return torch.cat(parts, dim=-1)


def advance(counters: Counters, weights: Tensor, gap: Tensor, correct: Tensor) -> Counters:
    """Count an answer in every row. The caller drops the item's row if there is no item."""
    learner, concept, item = counters
    right, retry, turn = correct[:, None], _retry(counters), learner[:, _AT["answers"]] + 1
    outcome = 2 * right - 1
    first, zero = 1 - retry, 0 * retry
    one, first_outcome = zero + 1, first * outcome
    # What each counter keeps of itself, and what is added to it.
    changes = {
        "answers": (one, one),
        "tries": (one, first),
        "streak": (right, right),
        "balance": (one, outcome),
        "try_balance": (one, first_outcome),
        "last": (zero, outcome),
        "recent": (one - RECENCY, RECENCY * outcome),
        "try_recent": (1 - TRY_RECENCY * first, TRY_RECENCY * first_outcome),
        "turn": (zero, turn),
        "retries": (retry, retry),
        "idle": (zero, zero),
    }
    keep, add = (torch.cat([changes[name][side] for name in TALLY], dim=1) for side in (0, 1))
    # Study, whose score is negative, changes no count, and only begins the idle time anew.
    is_study, idle = (right < 0).to(keep), _idle(keep)
    keep, add = torch.lerp(keep, 1 - idle, is_study), add * (1 - is_study)
    return Counters(
        learner=keep * learner + add,
        concept=torch.where(
            weights[..., None] > 0,
            keep[:, None] * concept + add[:, None],
            waited(concept, gap),
        ),
        item=keep * item + add,
    )


def waited(concept: Tensor, gap: Tensor) -> Tensor:
    """Give [B, K, TALLY] as it is after an answer on other concepts."""
    return concept + _idle(concept) * gap[:, None, None]


def _idle(like: Tensor) -> Tensor:
    return like.new_tensor([name == "idle" for name in TALLY])


def _retry(counters: Counters) -> Tensor:
    """[B, 1] Whether the item in hand was that of the learner's last answer."""
    learner, _, item = counters
    return (item[:, _AT["turn"]] == learner[:, _AT["answers"]].clamp(min=1)).to(item.dtype)
