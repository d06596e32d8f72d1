"""The model's definition in plain torch, for any device. Every kernel is tested against it."""

import numpy as np
import torch
from torch import Tensor

from ebbtrace.engine.histories import Histories
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.dynamics import Tables
from ebbtrace.model.step import Answers, State, initial_state, step


def logits(tables: Tables, histories: Histories, architecture: Architecture) -> Tensor:
    """Forecast every answer from those before it, all learners at once."""
    device = tables.start.device
    # With the longest histories first, those still running are always the first few rows.
    lengths = histories.lengths
    longest_first = np.argsort(-lengths, kind="stable")
    running = len(lengths) - np.cumsum(np.bincount(lengths))[:-1]
    starts = histories.offsets[longest_first]
    order = np.concatenate([starts[:count] + turn for turn, count in enumerate(running)])

    model = torch.as_tensor(histories.model[longest_first], device=device)
    columns = (
        torch.as_tensor(histories.activity[order], device=device),
        torch.as_tensor(histories.item[order], device=device),
        torch.as_tensor(histories.gap[order]).to(tables.start),
        torch.as_tensor(histories.correct[order]).to(tables.start),
    )
    state, forecasts = initial_state(tables, model), []
    for turn in zip(*(column.split(running.tolist()) for column in columns), strict=True):
        count = len(turn[0])
        state = State(*(part[:count] for part in state))
        logit, state = step(state, Answers(model[:count], *turn), tables, architecture)
        forecasts.append(logit)
    return torch.cat(forecasts)[torch.as_tensor(np.argsort(order), device=device)]
