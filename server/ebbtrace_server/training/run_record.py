"""A run on disk: its checkpoint, and what `status` shows. One atomic file holds both."""

import math
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from ebbtrace.federation.rounds.census import Census
from ebbtrace.federation.rounds.difficulties import ItemBudget
from ebbtrace.federation.rounds.progress import Progress
from ebbtrace.federation.terms import Terms
from ebbtrace.model.parameters import Layout, format_version
from ebbtrace.model.verdict import Verdict
from ebbtrace.storage.documents import DamagedError, Document, Record
from ebbtrace_server.training.checkpoint import Tensors, name_tensors, read_tensors, write_tensors

State = Literal["waiting", "training", "finished", "failed"]
WAITING = "waiting for schools"
_KEPT_AS_THEY_ARE = ("releases", "spent", "kept_back_spent", "item_budget", "census", "verdict")


class Opening(Record):
    """When the round that is open to devices began."""

    attempt: tuple[int, int]
    """The rounds that were done, and the sums that had been released."""
    time: float


class Run(Document):
    version: int = 3
    id: str
    terms: Terms
    state: State
    note: str
    online: list[str]
    round_seconds: list[float]
    """How many seconds each finished round took."""
    releases: int
    spent: float = Field(ge=0, le=1)
    """The share of the privacy budget that those releases spent."""
    kept_back_spent: float = Field(ge=0, le=1)
    earlier: float | None = None
    """The progress's `previous_noise_multiplier`."""
    item_budget: ItemBudget
    census: Census
    verdict: Verdict | None
    step: int
    model_format: int
    tensors: dict[str, str]
    """The tensors as `checkpoint` writes them, with the blocks of a model of `model_format`."""
    delivered: list[str]
    """The schools that have confirmed the finished model."""
    delivery_ended: bool
    """Whether the model has been offered to the end, even if some schools never came for it."""
    faults: dict[str, str] = {}  # noqa: RUF012 (pydantic copies defaults)
    """What has been found against any school since the coordinator last started."""
    is_lost: bool = False
    """Whether the run cannot go on from here, for what the schools have spent or received since."""
    next_run: str = ""
    """News of a later run that has spent nothing yet, and so has not taken this one's place."""
    opening: Opening | None = Field(default=None, exclude_if=lambda opening: opening is None)

    @classmethod
    def migrated(cls, fields: dict[str, Any]) -> dict[str, Any]:
        if fields["version"] == 1:
            terms = Terms.model_validate(fields["terms"])
            tensors = name_tensors(fields.pop("vectors"), terms.architecture, fields["step"])
            fields |= _budget_of_format_1(fields, terms)
            fields |= {"version": 2, "model_format": 1, "tensors": tensors, "delivered": []}
            fields["delivery_ended"] = fields["state"] == "finished"
        if fields["version"] == 2:
            fields |= {"version": 3, "kept_back_spent": fields["spent"]}
        return fields

    def progress(self) -> Progress:
        tensors = read_tensors(self.tensors, self.terms.architecture, self.model_format, self.step)
        kept = {name: getattr(self, name) for name in _KEPT_AS_THEY_ARE}
        return Progress(
            self.id,
            *tensors,
            len(self.round_seconds),
            previous_noise_multiplier=self.earlier,
            **kept,
        )

    @model_validator(mode="after")
    def _check_tensors(self) -> Self:
        if self.model_format > format_version():
            raise ValueError("its model is from a newer ebbtrace, so upgrade this one")
        try:
            self.progress()
        except (KeyError, RuntimeError) as error:
            raise ValueError("its tensors do not fit together") from error
        return self

    @staticmethod
    def fields_of(now: Progress, layout: Layout) -> dict[str, Any]:
        tensors = Tensors(*(getattr(now, name) for name in Tensors._fields))
        return {
            "id": now.run,
            "earlier": now.previous_noise_multiplier,
            "step": now.adam.step,
            "model_format": format_version(),
            "tensors": write_tensors(tensors, layout),
            **{name: getattr(now, name) for name in _KEPT_AS_THEY_ARE},
        }


def _budget_of_format_1(fields: dict[str, Any], terms: Terms) -> dict[str, Any]:
    """Format 1 gave each round and each possible retry an equal share, and counted only rests."""
    share = 1 / (terms.all_rounds + max(math.ceil(terms.rounds / 10), 2)) if terms.budget else 1
    rested, variance = fields.pop("rested"), fields.pop("rested_variance")
    done = len(fields["round_seconds"])
    census = Census(
        rested=share * rested,
        # Once training is over, the rests alone settle the model's clock, as they did then.
        unrested=1e9 * (fields["state"] == "finished" or done >= terms.rounds),
        weight=share * done,
        variance=share**2 * variance,
    )
    spent = min(share * fields["releases"], 1) if terms.budget else 0
    return {"spent": spent, "item_budget": ItemBudget(), "census": census}


def read_run(path: Path) -> Run | None:
    try:
        return Run.read(path) if path.exists() else None
    except DamagedError as error:
        raise DamagedError(
            f"{error} Restore its latest backup, or delete it to begin a new run. Finished models "
            "stay in runs/. The rounds since are lost, and the run goes on with the budget that "
            "the schools have left, if that is enough."
        ) from error
