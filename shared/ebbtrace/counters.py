"""What the correction knows of a learner's past: a few counters, each updated in constant time.

This is their definition, for logs and devices alike. `engine.cpu_counters` is its fast form.
Every counter starts at 0, and every scale is a constant, so no feature depends on other learners.
"""

from typing import NamedTuple

import torch
from torch import Tensor

TALLY = ("answers", "balance", "last", "recent", "turn")
"""Kept for the learner, for each concept and for each item. With an answer counted as 2y − 1,
`balance` is their sum and `recent` their moving average. `turn` is the number of the last one."""

LEARNER_COUNTERS = (*TALLY, "retries")
CONCEPT_COUNTERS = (*TALLY, "idle")
ITEM_COUNTERS = TALLY
FEATURES = 18

RECENCY = 0.3
MINUTES = 1440


class Counters(NamedTuple):
    learner: Tensor
    """[B, LEARNER_COUNTERS] `retries` counts repeats, in a row, of the last answer's item."""
    concept: Tensor
    """[B, K, CONCEPT_COUNTERS] `idle` is the time from its last answer to the learner's last."""
    item: Tensor
    """[B, ITEM_COUNTERS] Of the item in hand, which the caller looks up. Zeros if there is none."""


def features(counters: Counters, weights: Tensor, gap: Tensor, item_gap: Tensor) -> Tensor:
    """z: [B, FEATURES], known before the answer.

    `weights` is [B, K], q / |q|. `gap` is the time since the learner's last answer, and `item_gap`
    that since their last on this item, or 0. Both are on the model's clock.
    """
    learner, concept, item = counters
    turn, again = learner[:, 0] + 1, _is_retry(counters)
    seen = (concept[..., 0] > 0).to(concept.dtype)
    by_concept = _describe(concept, turn[:, None], seen * (concept[..., 5] + gap[:, None]))
    return torch.cat(
        [
            _describe(learner, turn, gap)[:, :5],
            (weights[..., None] * by_concept).sum(1),
            _describe(item, turn, item_gap),
            (again * (1 + torch.log1p(learner[:, 5])))[:, None],
        ],
        dim=1,
    )


def advance(counters: Counters, weights: Tensor, gap: Tensor, correct: Tensor) -> Counters:
    """The counters after the answer. The caller drops the item's if there is no item."""
    learner, concept, item = counters
    turn, outcome = learner[:, 0] + 1, 2 * correct - 1
    retries = _is_retry(counters) * (learner[:, 5] + 1)
    practised = _tally(concept, turn[:, None], outcome[:, None])
    return Counters(
        learner=torch.cat([_tally(learner, turn, outcome), retries[:, None]], dim=1),
        concept=torch.where(
            weights[..., None] > 0,
            torch.cat([practised, torch.zeros_like(concept[..., 5:])], dim=2),
            torch.cat([concept[..., :5], concept[..., 5:] + gap[:, None, None]], dim=2),
        ),
        item=_tally(item, turn, outcome),
    )


def _is_retry(counters: Counters) -> Tensor:
    learner, _, item = counters
    return ((item[:, 0] > 0) & (item[:, 4] == learner[:, 0])).to(item.dtype)


def _tally(row: Tensor, turn: Tensor, outcome: Tensor) -> Tensor:
    answers, balance, recent = row[..., 0], row[..., 1], row[..., 3]
    parts = answers + 1, balance + outcome, outcome, recent + RECENCY * (outcome - recent), turn
    return torch.stack(torch.broadcast_tensors(*parts), dim=-1)


def _describe(row: Tensor, turn: Tensor, idle: Tensor) -> Tensor:
    answers, balance, last, recent, last_turn = (row[..., place] for place in range(len(TALLY)))
    nearness = answers.clamp(max=1) / (turn - last_turn)
    amount, rest = torch.log1p(answers) / 2, torch.log1p(MINUTES * idle) / 5
    return torch.stack([amount, balance / (answers + 2), last, recent, rest, nearness], dim=-1)
