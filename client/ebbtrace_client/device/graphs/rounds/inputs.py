"""What a runtime gives these graphs, and the model that they find in a round's request.

A segment has S answers, with C concepts between them, and E pairs of an answer and a concept.

    parameters                  the request
    concepts, indicator, intensity    as in `Activities`, with a row for each answer
    correct, waited   [S]       the score, and the rest before it on the federation's clock
    listed            [S]       the item's place in the curriculum plus 1, or 0
    whose, which      [E]       each pair's answer and concept
    tallies           [R, n]    counters: a row for none, the learner, and each item and concept
    used              [U]       the rows that the segment uses, with row 0 first
    own               [S, 2+W]  each answer's places in `used`: the learner, item and concepts
    idle              [S, 2+W]  the time from each one's last use to the learner's last answer
"""

from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from ebbtrace.model.counters import TALLY
from ebbtrace.model.model import Model
from ebbtrace.model.verdict import CONTROLS
from ebbtrace_client.device.tracing.recording import Named


class Sizes(NamedTuple):
    answers: int
    concepts: int
    pairs: int
    rows: int
    used: int
    widest: int
    spare: int
    """What the request has beyond one model, its items and the values at its end."""


# An axis varies if its length differs between these, and no two may have the same pair of lengths.
SIZES = Sizes(7, 2, 11, 17, 13, 2, 40), Sizes(8, 3, 14, 19, 18, 4, 51)


class Run(NamedTuple):
    """One run through the answers. These are inputs of the graphs too."""

    model_at: int
    items_at: int
    """Where the model and the items' difficulties begin in the request."""
    has_gaps: bool = True
    has_transfer: bool = True
    gain_weights: tuple[int, ...] = (0,) * CONTROLS
    """How its loss counts in the gain over each control."""


def example(like: Model, items: int, sizes: Sizes) -> Named:
    count, wide = sizes.answers, 2 + sizes.widest
    places = {"listed": [count], "concepts": [sizes.concepts], "own": [count, wide]}
    places |= {"whose": [sizes.pairs], "which": [sizes.pairs], "used": [sizes.used]}
    shapes = {name: [count] for name in ("correct", "waited", "intensity")}
    shapes |= {"indicator": [count, sizes.concepts], "idle": [count, wide]}
    shapes |= {"tallies": [sizes.rows, len(TALLY)]}
    shapes |= {"parameters": [like.layout.size + items + sizes.spare]}
    run = Run(0, like.layout.size)._asdict()
    return {
        **{name: torch.ones(shape) for name, shape in shapes.items()},
        **{name: torch.zeros(shape, dtype=torch.long) for name, shape in places.items()},
        **{name: torch.tensor(value).float().view(-1) for name, value in run.items()},
    }


def model_in(like: Model, given: Named, *, is_varied: bool = False) -> Model:
    """Give the run's model, which has no items. A gradient can be taken if it `is_varied`."""
    vector = given["parameters"][given["model_at"].long() + torch.arange(like.layout.size)]
    return replace(like, vector=vector.requires_grad_(is_varied))


def difficulties_in(given: Named, listed: Tensor) -> Tensor:
    return given["parameters"][given["items_at"].long() + listed - 1] * (listed > 0)


def by_concept(like: Model, given: Named, columns: Tensor) -> Tensor:
    """Spread a value for each of the segment's concepts over all those of the curriculum."""
    return torch.zeros(len(like.curriculum.concepts)).index_add(0, given["concepts"], columns)


def shares_in(given: Named) -> Tensor:
    """Give [S, C], which is q / |q|."""
    return given["indicator"] / given["indicator"].sum(1, keepdim=True)
