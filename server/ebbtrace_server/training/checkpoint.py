"""A run's tensors by name, as little-endian float32 in base64.

`vector/start` is the block `start` of Adam's vector. With names, a checkpoint outlives a release
that adds parameters: they begin at the values that leave the model as it was.
"""

from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ebbtrace.federation.rounds.difficulties import Items
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.parameters import Layout
from ebbtrace.training.adam import AdamState


class Tensors(NamedTuple):
    """The fields of a run's `Progress` that hold tensors, in its order."""

    adam: AdamState
    item_learners: Tensor
    fitted: tuple[Tensor, ...]
    warm_start: Tensor | None = None
    items: Items | None = None
    kept: Mapping[str, Tensor] = MappingProxyType({})


def write_tensors(tensors: Tensors, layout: Layout) -> dict[str, str]:
    adam, item_learners, fitted, warm_start, items, kept = tensors
    vectors = {"vector": adam.vector, "mean": adam.mean}
    vectors |= {f"fitted_{number}": vector for number, vector in enumerate(fitted)}
    named = {"item_learners": item_learners} | {f"kept/{name}": kept[name] for name in kept}
    if warm_start is not None:
        vectors["followed"] = warm_start
    if items:
        named |= {f"items/{name}": values for name, values in items._asdict().items()}
    if adam.step:
        groups = layout.entangled()
        sizes = [layout.size, *(len(places) ** 2 for places in groups.values())]
        vectors["square"], *covariances = adam.square.split(sizes)
        named |= {f"covariance/{name}": c for name, c in zip(groups, covariances, strict=True)}
    for part, vector in vectors.items():
        named |= {f"{part}/{name}": block for name, block in layout.unpack(vector).items()}
    return {
        name: b64encode(t.numpy().astype("<f4").tobytes()).decode() for name, t in named.items()
    }


def read_tensors(texts: Mapping[str, str], built: Architecture, version: int, step: int) -> Tensors:
    """Give the tensors in today's layout. They were written for models of format `version`."""
    named = {name: _decoded(text) for name, text in texts.items()}
    sizes = len(named["vector/start_by_concept"]), len(named["item_learners"])
    stored, layout = Layout(*sizes, built, version), Layout(*sizes, built)

    def vector(part: str, new: float | None = None) -> Tensor:
        blocks = {
            name: named[f"{part}/{name}"].view(shape) for name, shape in stored.shapes.items()
        }
        return layout.migrated(blocks, new)

    adam = AdamState.at(vector("vector"))
    if step:
        is_stored, squares = layout.spread(lambda block: block.since <= version), []
        for name, places in layout.entangled().items():
            known = torch.outer(*[is_stored[places[:, 0]]] * 2).flatten()
            known[known > 0] = named[f"covariance/{name}"]
            squares.append(known)
        square = torch.cat([vector("square", new=0), *squares])
        adam = AdamState(adam.vector, vector("mean", new=0), square, step)
    parts = sorted({name.partition("/")[0] for name in named if name.startswith("fitted_")})
    warm_start = vector("followed") if "followed/start" in named else None
    items = Items(*(named[f"items/{n}"] for n in Items._fields)) if "items/start" in named else None
    kept = {name.removeprefix("kept/"): named[name] for name in named if name.startswith("kept/")}
    return Tensors(adam, named["item_learners"], tuple(map(vector, parts)), warm_start, items, kept)


def name_tensors(texts: Sequence[str], built: Architecture, step: int) -> dict[str, str]:
    """Migrate the plain list of format 1. Its lengths tell the number of concepts."""
    vector, mean, square, item_learners, *fitted = map(_decoded, texts)
    none, one = (Layout(concepts, len(item_learners), built, 1).size for concepts in (0, 1))
    layout = Layout((len(vector) - none) // (one - none), len(item_learners), built, 1)
    adam = AdamState(vector, mean, square, step)
    return write_tensors(Tensors(adam, item_learners, tuple(fitted)), layout)


def _decoded(text: str) -> Tensor:
    values = torch.tensor(np.frombuffer(b64decode(text, validate=True), "<f4"))
    if not values.isfinite().all():
        raise ValueError("a value is not finite")
    return values
