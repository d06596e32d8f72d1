"""A small invented problem, on which a kernel is compared with the definition before its use."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from ebbtrace.arrays import offsets_of
from ebbtrace.engine.histories import NO_CONCEPT, Histories
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.counters import FEATURES
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.model.model import Model
from ebbtrace.model.step import STUDY

_ACTIVITIES, _ITEMS = 4, 3


def invented(
    concepts: int, built: Architecture, lengths: tuple[int, ...]
) -> tuple[Model, Histories]:
    """Invent a problem with combinations, items, partial credit, study and all kinds of rest.

    Its model is in double precision, and has no parameter at a neutral value.
    """
    rng, count = np.random.default_rng(0), sum(lengths)
    sets = np.stack([rng.permutation(concepts)[:2] for _ in range(_ACTIVITIES)])
    sets[::2, 1:] = NO_CONCEPT

    def each_of(*values: float) -> np.ndarray:
        return rng.permutation(np.resize(values, count))

    histories = Histories(
        offsets=offsets_of(np.array(lengths)),
        model=np.zeros(len(lengths), np.int32),
        activity=each_of(*range(_ACTIVITIES)).astype(np.int32),
        item=each_of(*range(1 + _ITEMS)).astype(np.int32),
        gap=each_of(0, 0.01, 3.01, 0.01, 60.01),
        correct=each_of(0, 0.6, 1, 1, STUDY),
        activity_concepts=sets,
        activity_intensity=np.linspace(0.5, 2, _ACTIVITIES),
        features=rng.normal(size=(count, FEATURES)).astype(np.float32),
    )
    names = [tuple(map(str, range(size))) for size in (concepts, _ITEMS)]
    model = Model.untrained(Curriculum(concepts=names[0], items=names[1]), built, seed=0)
    vector = model.vector.double() + torch.from_numpy(rng.normal(0, 0.3, model.layout.size))
    return Model(model.curriculum, built, vector), histories


def largest_error(found: Iterable[Tensor], wanted: Iterable[Tensor]) -> float:
    """Give the largest relative error among some results, or NaN if any is NaN."""
    pairs = zip(found, wanted, strict=True)
    return float(torch.stack([(f.to(w) - w).norm() / (w.norm() + 1e-3) for f, w in pairs]).max())
