"""A run on disk: its checkpoint, and what `status` shows. One atomic file holds both."""

from base64 import b64decode, b64encode
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import torch
from pydantic import model_validator

from ebbtrace.federation.terms import Terms
from ebbtrace.model.verdict import Verdict
from ebbtrace.storage.documents import DamagedError, Document
from ebbtrace.training.adam import AdamState
from ebbtrace_server.training.coordinator import Progress

State = Literal["waiting", "training", "finished", "failed"]
WAITING = "waiting for schools"
_KEPT_AS_THEY_ARE = ("releases", "rested", "rested_variance", "verdict")


class Run(Document):
    version: int = 2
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
    delivered: list[str]
    """The schools that have confirmed the finished model."""
    delivery_ended: bool
    """Whether the model has been offered to the end, even if some schools never came for it."""
    next_run: str = ""
    """News of a later run that has spent nothing yet, and so has not taken this one's place."""

    @classmethod
    def migrated(cls, fields: dict[str, Any]) -> dict[str, Any]:
        if fields["version"] == 1:
            ended = fields["state"] == "finished"
            fields = fields | {"version": 2, "delivered": [], "delivery_ended": ended}
        return fields

    @model_validator(mode="after")
    def _check_vectors(self) -> Self:
        now = self.progress()
        sizes = {len(vector) for vector in (now.adam.vector, now.adam.mean, *now.fitted)}
        if len(sizes) > 1 or not torch.cat([*now.adam[:3], *now.fitted]).isfinite().all():
            raise ValueError("its vectors do not fit together")
        return self

    def progress(self) -> Progress:
        vector, mean, square, item_learners, *fitted = (
            torch.tensor(np.frombuffer(b64decode(text, validate=True), "<f4"))
            for text in self.vectors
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
    try:
        return Run.read(path) if path.exists() else None
    except DamagedError as error:
        raise DamagedError(
            f"{error} Restore it from a backup, or delete it to begin a new run. Finished models "
            "stay in runs/. The rounds of an unfinished run are lost, and the schools then have "
            "no budget for another until they renew it."
        ) from error
