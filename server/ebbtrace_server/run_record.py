"""A run on disk: its checkpoint, and what `status` shows. One atomic file holds both."""

from base64 import b64decode, b64encode
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch

from ebbtrace.adam import AdamState
from ebbtrace.documents import Document
from ebbtrace.federation.terms import Terms
from ebbtrace_server.coordinator import Progress

State = Literal["waiting", "training", "finished", "failed"]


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
    common_items: frozenset[str]
    optimiser: str
    """The parameters and Adam's two moments: little-endian float32, in base64."""

    def progress(self) -> Progress:
        values = np.frombuffer(b64decode(self.optimiser), "<f4").reshape(3, -1)
        vector, mean, square = torch.tensor(values)
        adam = AdamState(vector, mean, square, step=len(self.round_seconds))
        return Progress(
            self.id, adam, self.releases, self.rested, self.rested_variance, self.common_items
        )

    @staticmethod
    def fields_of(progress: Progress) -> dict[str, Any]:
        values = torch.stack(progress.adam[:3]).numpy().astype("<f4")
        return {
            "id": progress.run,
            "releases": progress.releases,
            "rested": progress.rested,
            "rested_variance": progress.rested_variance,
            "common_items": progress.common_items,
            "optimiser": b64encode(values.tobytes()).decode(),
        }


def read_run(path: Path) -> Run | None:
    return Run.read(path) if path.exists() else None
