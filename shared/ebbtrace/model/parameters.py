"""The free parameters: one table of named blocks, stored as one flat vector."""

import itertools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Literal

import torch
from torch import Tensor

from ebbtrace.model.architecture import Architecture
from ebbtrace.model.counters import FEATURES

Parameters = Mapping[str, Tensor]
Kind = Literal["shared", "concept", "factor", "item", "network"]

HEADER_VERSION = 3
"""The format version in which the header of the model file last changed."""
RANK = 8
"""The rank of the cross-concept parts of transfer and evidence."""


@dataclass(frozen=True)
class Block:
    """A block of free values, which `model.dynamics` maps to rates and probabilities."""

    kind: Kind
    """Whether it is one shared value, a layer, or has values by concept, by rank or by item."""
    centre: float = 0.0
    """Where the values start, and where the prior pulls them."""
    penalty: float = 1.0
    """The weight of the squared distance from the centre, against the summed loss."""
    shape: tuple[int, ...] = ()
    """The axes that the block has beyond those of its kind."""
    scatter: float = 0.0
    """The spread of the random start. A factor has no gradient while its partner is 0."""
    pace: float = 1.0
    """A factor on the optimiser's step, beside that of its kind."""
    enough_learners: float = 0.0
    """The penalty is double for an item that this many answered, and grows fast with fewer."""
    since: int = 1
    """The format version of the first models that have this block."""
    before: float = 0.0
    """The value that an older model gets, at which it forecasts as it did without the block."""


def _shared(centre: float) -> Block:
    # This penalty is weak, yet enough to keep a tiny log near the defaults.
    return Block("shared", centre, penalty=0.1)


def _added(centre: float, before: float) -> Block:
    return replace(_shared(centre), since=2, before=before)


def _per_concept(name: str, centre: float) -> dict[str, Block]:
    """A shared value and each concept's deviation, so that rare concepts borrow strength."""
    return {name: _shared(centre), f"{name}_by_concept": Block("concept")}


OFF = -40.0
"""The free value at which a rate or a share is nothing, in float32."""

_DYNAMICS = {
    **_per_concept("start", -0.5),  # k0
    **_per_concept("forgetting", -4.0),  # Λ
    **_per_concept("gain", 0.5),  # α
    **_per_concept("direct_transfer", -2.0),  # d
    **_per_concept("slope", 5.0),  # β
    # The slope is held firmly, or small values, which the prior hardly sees, could fit anything.
    "slope": Block("shared", 5.0, penalty=8.0),
    **_per_concept("difficulty", 0.0),  # δ
    "cross_transfer": Block("shared", -6.0),  # b
    "transfer_scale": Block("concept"),  # D
    "transfer_to": Block("factor", scatter=0.05),  # U
    "transfer_from": Block("factor", scatter=0.05),  # V
    "item_difficulty": Block("item", enough_learners=2),
    "item_slope": Block("item", penalty=20.0, enough_learners=2),
}
_FILTER = {
    **_per_concept("interference", -6.0),  # Γ
    **_per_concept("direct_evidence", -0.4),  # diagonal of G
    # This is held firmly, or a small log would turn it negative: wrong answers would raise others.
    "cross_evidence": Block("shared", 0.1, penalty=20.0),
    "evidence_to": Block("factor", penalty=50.0, scatter=0.05),
    "evidence_from": Block("factor", penalty=50.0, scatter=0.05),
    # The blocks named for ability are those of form.
    # Retention is held firmly, or form would last, and take over the work of aptitude.
    "ability_retention": Block("shared", 3.0, penalty=20.0),  # r
    # The late gain is held firmly: short histories say little of it, and long ones depend on it.
    "ability_late_gain": Block("shared", -2.5, penalty=2.0),  # η∞
    "ability_early_gain": _shared(-1.0),  # η0
    "ability_delay": _shared(4.0),  # n0
    "aptitude_gain": _added(1.5, before=OFF),  # η1
    "aptitude_delay": _added(8.0, before=8.0),  # n1
    "knack_gain": _added(-2.5, before=OFF),  # κ
    "passing_share": _added(-1.0, before=OFF),  # s
    "passing_rate": _added(0.5, before=0.5),  # Φ
}
HIDDEN, TRAITS = 16, 8
_CORRECTION = {
    "hidden_weights": Block(
        "network", penalty=2.0, shape=(TRAITS + FEATURES + 1, HIDDEN), scatter=0.2, pace=3.5
    ),
    "output_weights": Block("network", penalty=3.0, shape=(HIDDEN + 1,), scatter=0.03, pace=0.8),
    "concept_traits": Block("concept", penalty=100.0, shape=(TRAITS,), pace=0.4),
    "item_traits": Block("item", penalty=10.0, shape=(TRAITS,), pace=0.7, enough_learners=50),
}
# Start, difficulty and forgetting have the furthest to go.
_PACES: dict[Kind, float] = {"shared": 2.5, "concept": 2, "factor": 1, "item": 1, "network": 1}
_PRESETS = {
    "default": {**_DYNAMICS, **_FILTER},
    "paper": {name: replace(block, penalty=0.0) for name, block in _DYNAMICS.items()},
}


def format_version() -> int:
    """The version of the model file, which rises with each release that adds a block."""
    return max(HEADER_VERSION, *(b.since for b in (_PRESETS["default"] | _CORRECTION).values()))


class Layout:
    """Where each block lies in the vector that optimisers and messages carry."""

    def __init__(
        self, concepts: int, items: int, architecture: Architecture, version: float = math.inf
    ) -> None:
        """Lay out the blocks. With a `version`, keep only those that its format has."""
        shapes: dict[Kind, tuple[int, ...]] = {
            "shared": (),
            "concept": (concepts,),
            "factor": (concepts, RANK),
            "item": (items,),
            "network": (),
        }
        blocks = _PRESETS[architecture.preset] | (_CORRECTION if architecture.bound else {})
        self.blocks = {name: block for name, block in blocks.items() if block.since <= version}
        self.shapes = {
            name: shapes[block.kind] + block.shape for name, block in self.blocks.items()
        }
        self.sizes = {name: math.prod(shape) for name, shape in self.shapes.items()}
        self._sizes = list(self.sizes.values())
        *starts, self.size = itertools.accumulate(self._sizes, initial=0)
        self.starts = dict(zip(self.shapes, starts, strict=True))

    def unpack(self, vector: Tensor) -> Parameters:
        """Named views of `vector`, through which gradients flow."""
        pieces = zip(self.shapes.items(), vector.split(self._sizes), strict=True)
        return {name: piece.reshape(shape) for (name, shape), piece in pieces}

    def pack(self, parameters: Parameters) -> Tensor:
        return torch.cat([parameters[name].reshape(-1) for name in self.shapes])

    def migrated(self, stored: Parameters, new: float | None = None) -> Tensor:
        """Pack an older model's blocks. One that it lacks is filled with `new` or its `before`."""
        fills = {name: block.before if new is None else new for name, block in self.blocks.items()}
        lacking = {n: torch.full(self.shapes[n], float(fills[n])) for n in fills if n not in stored}
        return self.pack({**stored, **lacking})

    def spread(self, value: Callable[[Block], float]) -> Tensor:
        """A vector in which each entry holds the `value` of its block."""
        values = torch.tensor([float(value(block)) for block in self.blocks.values()])
        return values.repeat_interleave(torch.tensor(self._sizes))

    def look_up(self, values: Mapping[str, float]) -> Tensor:
        """A vector in which each entry holds the value for its block's name, or else its kind."""
        found = [values.get(name, values[block.kind]) for name, block in self.blocks.items()]
        return torch.tensor(found).repeat_interleave(torch.tensor(self._sizes))

    def paces(self) -> Tensor:
        return self.spread(lambda block: block.pace * _PACES[block.kind])

    def entangled(self) -> dict[str, Tensor]:
        """Find groups of places, [rows, columns], whose rows can stand in for each other.

        Start, difficulty and forgetting can, overall and in each concept. So can a layer's inputs.
        """
        places = self.unpack(torch.arange(self.size))

        def scalars(kind: Kind) -> Tensor:
            names = (
                n for n, block in self.blocks.items() if block.kind == kind and not block.shape
            )
            return torch.stack([places[name].reshape(-1) for name in names])

        layers = {"inputs": places["hidden_weights"]} if "hidden_weights" in places else {}
        return {"shared": scalars("shared"), "concept": scalars("concept"), **layers}

    def initial(self, seed: int) -> Tensor:
        noise = torch.randn(self.size, generator=torch.Generator().manual_seed(seed))
        width = self.spread(lambda block: block.scatter)
        return self.spread(lambda block: block.centre) + width * noise
