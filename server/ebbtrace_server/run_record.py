"""A run on disk: its checkpoint, and what `status` shows. One atomic file holds both."""

from base64 import b64decode, b64encode
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch

from ebbtrace.adam import AdamState
from ebbtrace.documents import Document
from ebbtrace.federation.terms import Terms
from ebbtrace.verdict import Verdict
from ebbtrace_server.coordinator import Progress

State = Literal["waiting", "training", "finished", "failed"]
_KEPT_AS_THEY_ARE = ("releases", "rested", "rested_variance", "verdict")


class Run(Document):
    id: str
    terms: Terms
    state: State
    note: str
    online: list[str]
    round_seconds: list[float]
    """One for each round done."""
    releases: int
    rested: float
    rested_variance: float
    verdict: Verdict | None
    step: int
    vectors: list[str]
    """Adam's three, the items' learners, then the fitted ones: little-endian float32 in base64."""

    def progress(self) -> Progress:
        vector, mean, square, item_learners, *fitted = (
            torch.tensor(np.frombuffer(b64decode(text), "<f4")) for text in self.vectors
        )
        adam = AdamState(vector, mean, square, self.step)
        kept = {name: getattr(self, name) for name in _KEPT_AS_THEY_ARE}
        return Progress(
            self.id, adam, item_learners, tuple(fitted), len(self.round_seconds), **kept
        )

    @staticmethod
    def fields_of(progress: Progress) -> dict[str, Any]:
        vectors = (*progress.adam[:3], progress.item_learners, *progress.fitted)
        return {
            "id": progress.run,
            "step": progress.adam.step,
            "vectors": [b64encode(v.numpy().astype("<f4").tobytes()).decode() for v in vectors],
            **{name: getattr(progress, name) for name in _KEPT_AS_THEY_ARE},
        }


def read_run(path: Path) -> Run | None:
    return Run.read(path) if path.exists() else None
