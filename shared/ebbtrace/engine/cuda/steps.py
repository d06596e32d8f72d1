"""A training step as one launch: the log stays on the card, and a CUDA graph replays the rest.

A step is hundreds of small operations, each of which takes longer to launch than to run. A graph
needs the same shapes each time, so a batch is gathered on the card, and padded.
"""

from collections.abc import Callable
from typing import cast

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad
from triton import next_power_of_2

from ebbtrace.arrays import Integers
from ebbtrace.engine.building import build, pieces_needed, pull_back
from ebbtrace.engine.histories import Column, Histories
from ebbtrace.engine.reference import Reference
from ebbtrace.errors import RunError
from ebbtrace.model.model import Model
from ebbtrace.model.step import STUDY

REMEDY = "Use --engine reference, which runs the plain definition on the same device."
_TOLERANCE = 1e-4
_NOBODY = -1
_HEADROOM = 1.5
"""With this much room over the mean, nearly all of a fit's batches have one padded size."""


def gradient(
    engine: Reference, model: Model, vector: Tensor, histories: Histories, learners: Integers | None
) -> Tensor | None:
    """Give what `Engine.gradient` does, or None if the log is empty or must be solved in pieces."""
    given, answers = [vector.detach()], len(histories)
    if learners is not None and len(learners):
        answers, padding = _padded_size(histories, learners), next_power_of_2(len(learners))
        padded = np.pad(learners, (0, padding - len(learners)), constant_values=_NOBODY)
        given.append(torch.as_tensor(padded))
    elif learners is not None or not answers:
        return None
    # What stays on the card takes about a fifth of what a step needs for an answer.
    tables = len(histories.activity_intensity), len(histories.concepts)
    load = answers, *tables, vector, engine.bytes_per_cell(model.architecture, vector)
    if max(pieces_needed(*load), pieces_needed(len(histories) // 5, 0, 0, vector, 0)) > 1:
        return None

    def step(model: Model, vector: Tensor, learners: Tensor | None = None) -> Tensor:
        own = (
            histories if learners is None else cast(Histories, Batch(histories, learners, answers))
        )
        vector = vector.detach().requires_grad_()
        built = build(model, vector, histories.activities(vector))
        return pull_back(engine, built, own, model, vector)

    shapes = answers, *(len(each) for each in given)
    key = "step", model.architecture, model.curriculum.prerequisites, shapes
    return histories.cached(key, vector, lambda: _Recording(model))(step, given)


def _padded_size(histories: Histories, learners: Integers) -> int:
    answers = (histories.offsets[learners + 1] - histories.offsets[learners]).sum()
    usual = _HEADROOM * len(learners) * len(histories) / histories.learners
    return int(next_power_of_2(int(max(answers, usual))))


class Batch:
    """Stands in for `histories.take(learners)`, with only what a solve reads, made on the card.

    It keeps every activity. _NOBODY has no answers, and study rows pad it to `answers`.
    """

    def __init__(self, histories: Histories, learners: Tensor, answers: int) -> None:
        self._histories, self._learners, self.longest = histories, learners, histories.longest
        offsets = histories.column("offsets", learners)
        starts = offsets[learners]
        ends = torch.where(learners == _NOBODY, 0, offsets[learners + 1] - starts).cumsum(0)
        self._offsets, place = pad(ends, (1, 0)), torch.arange(answers, device=learners.device)
        owner = torch.searchsorted(ends[:-1], place, right=True)
        self._source = (place + (starts - self._offsets[:-1])[owner]) % len(histories)
        self._is_padding = place >= ends[-1]

    def column(self, name: Column, like: Tensor) -> Tensor:
        if name == "offsets":
            return self._offsets
        found = self._histories.column(name, like)[
            self._learners if name == "model" else self._source
        ]
        return found.masked_fill_(self._is_padding, STUDY) if name == "correct" else found


class _Recording:
    """Runs a step plainly at first. One that is asked for again is recorded, and then replayed."""

    def __init__(self, model: Model) -> None:
        # Only the model's shape and mask are read, and a graph needs that mask to stay put.
        self._model, self._inputs = model, list[Tensor]()
        self._graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, step: Callable[..., Tensor], given: list[Tensor]) -> Tensor:
        device = given[0].device
        if not self._inputs or device.type != "cuda":
            self._inputs = [each.to(device, copy=True) for each in given]
            return step(self._model, *self._inputs)
        for kept, each in zip(self._inputs, given, strict=True):
            kept.copy_(each, non_blocking=True)
        if self._graph is None:
            self._graph = self._record(step)
        self._graph.replay()
        return self._output.clone()

    def _record(self, step: Callable[..., Tensor]) -> torch.cuda.CUDAGraph:
        graph, wanted = torch.cuda.CUDAGraph(), step(self._model, *self._inputs)
        with torch.cuda.device_of(wanted), torch.cuda.graph(graph):
            self._output = step(self._model, *self._inputs)
        graph.replay()
        # A diverged model's NaN passes, and is reported by whoever trains it.
        if (self._output - wanted).norm() > _TOLERANCE * wanted.norm():
            raise RunError(f"A recorded step differs from the same step run plainly. {REMEDY}")
        return graph
