"""A model: what it is about, how it is built, its parameters, and what they may reveal."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor

from ebbtrace.errors import InputError
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.model.intervals import Intervals
from ebbtrace.model.parameters import Layout, Parameters
from ebbtrace.model.publicity import Publicity
from ebbtrace.model.readout import Calibration, Readout
from ebbtrace.model.verdict import Support, Verdict
from ebbtrace.showing import Rows, ShownAsTable
from ebbtrace.storage.documents import Record

COMMON = 10


class Privacy(Record):
    """The guarantee that a model's parameters carry."""

    kind: Literal["un-noised", "private", "no-data"] = "un-noised"
    """Only the shared model of a real run with noise is private. No answer has moved a model that
    is `no-data`."""
    epsilon: float | None = None
    delta: float | None = None
    """ε and δ hold for adding or removing one learner with all their answers."""
    epsilon_all_terms: float | None = Field(default=None, exclude_if=lambda value: value is None)
    """For a model that began from an earlier one: ε for a learner who was in all their runs."""


def common(names: Sequence[str], learners: Iterable[float]) -> frozenset[str]:
    return frozenset(name for name, n in zip(names, learners, strict=True) if round(n) >= COMMON)


def _matched(
    names: Sequence[str], among: Sequence[str], but: Container[str] = ()
) -> tuple[list[int], list[int]]:
    """Give the places in `names`, and in `among`, of the names that both have."""
    place = {name: index for index, name in enumerate(among) if name not in but}
    found = [index for index, name in enumerate(names) if name in place]
    return found, [place[names[index]] for index in found]


@dataclass(frozen=True, eq=False, repr=False)
class Model(ShownAsTable):
    curriculum: Curriculum = field(repr=False)
    architecture: Architecture
    vector: Tensor = field(repr=False)
    """The free parameters, as `layout` orders them."""
    privacy: Privacy = field(default_factory=Privacy)
    common_items: frozenset[str] = field(default=frozenset(), repr=False)
    """The items whose values rest on at least COMMON learners, or that noise protects."""
    verdict: Verdict | None = field(default=None, repr=False)
    """Whether the data that the model was trained on support its forgetting and transfer."""
    readout: Readout | None = field(default=None, repr=False)
    """How chances are read from the marks. Without one, the ODE's own difficulties stand in."""
    publicity: Publicity = field(default_factory=Publicity, repr=False)
    calibration: Calibration = field(default_factory=Calibration, repr=False)
    """This counts only in a model without a readout."""
    run: str | None = field(default=None, repr=False)
    """The federation's run whose shared model this is, or was made from."""
    intervals: Intervals | None = field(default=None, init=False, repr=False)
    """`replace` does not copy these, so they never pass to a model that is made from this one."""

    def with_intervals(self, intervals: Intervals | None) -> "Model":
        """This model with the `intervals` that were found for its very values."""
        model = replace(self)
        object.__setattr__(model, "intervals", intervals)
        return model

    @classmethod
    def untrained(cls, curriculum: Curriculum, architecture: Architecture, seed: int) -> "Model":
        model = cls(curriculum, architecture, Layout(*curriculum.sizes, architecture).initial(seed))
        model._state(model.vector)
        return model

    def _table(self) -> Rows:
        privacy, (concepts, items) = self.privacy, self.curriculum.sizes
        budget = f", ε = {privacy.epsilon:.2f}" if privacy.epsilon is not None else ""
        words = {True: "supported", False: "not supported"}
        return [
            ("Model", f"{self.architecture.preset}, on a clock of {self.architecture.clock}"),
            ("concepts", concepts),
            ("items", items),
            ("privacy", privacy.kind + budget),
            *((part, words[self.support(part).supported]) for part in ("forgetting", "transfer")),
        ]

    def centre(self) -> Tensor:
        """Give the values that hold before any answer: the stated ones, and else the typical."""
        return self._state(self.layout.spread(lambda block: block.centre)).to(self.vector)

    def moved_items(self) -> Tensor:
        """Mark the items whose difficulty an answer has moved."""
        before = self.layout.unpack(self.centre())["item_difficulty"]
        return self.parameters["item_difficulty"] != before

    def known_items(self) -> set[str]:
        """Name the items whose difficulty was learnt or stated. Being listed says nothing of it."""
        moved = compress(self.curriculum.items, self.moved_items().tolist())
        return {*moved, *self.curriculum.stated.difficulties}

    def _state(self, vector: Tensor) -> Tensor:
        curriculum = self.curriculum
        for block, names, logits in (
            ("item_difficulty", curriculum.items, curriculum.stated.difficulties),
            ("difficulty_by_concept", curriculum.concepts, curriculum.stated.concept_difficulties),
        ):
            if logits:
                values = torch.tensor([logits.get(name, 0.0) for name in names])
                self.layout.unpack(vector)[block].copy_(values)
        return vector

    @cached_property
    def layout(self) -> Layout:
        return Layout(*self.curriculum.sizes, self.architecture)

    def mask(self, sources: Tensor) -> Tensor:
        """Give Q's columns for `sources`, as rows. Without prerequisites one 1 stands for all."""
        if self.curriculum.prerequisites is None:
            return self.vector.new_ones(1, 1)
        return self.may_teach[sources].to(self.vector)

    @cached_property
    def may_teach(self) -> Tensor:
        """Q transposed, so that its rows are the concepts practised."""
        return torch.from_numpy(self.curriculum.transfer_mask().T.copy()).to(self.vector.device)

    @property
    def parameters(self) -> Parameters:
        return self.layout.unpack(self.vector)

    def support(self, part: Literal["forgetting", "transfer"]) -> Support:
        """Say whether the data support `part`. Without a verdict, nothing says they do."""
        if self.verdict is None:
            return Support(supported=False, reasons=[f"The model carries no verdict on {part}."])
        return self.verdict.forgetting if part == "forgetting" else self.verdict.transfer

    def uncorrected(self) -> "Model":
        """Give this model without its correction, which leaves the ODE alone."""
        architecture = self.architecture.model_copy(update={"bound": 0})
        vector = Layout(*self.curriculum.sizes, architecture).pack(self.parameters)
        return replace(self, architecture=architecture, vector=vector)

    def redacted(self) -> "Model":
        """This model without the items and concepts that could give a few learners away.

        A rare one whose name is public keeps that, with the values that it had before any answer.
        """
        whole, rare, secret = self.curriculum, self.publicity.rare, self.publicity.secret
        public = self.common_items.union(whole.stated.items)
        curriculum = whole.with_items(tuple(name for name in whole.items if name in public))
        if secret.issuperset(whole.concepts):
            raise InputError(
                f"Fewer than {COMMON} learners met each of this model's concepts, so their names "
                "could give a learner away. List them in a CSV file with the column `concept`, "
                "and run `ebbtrace fit` again with --curriculum FILE."
            )
        model = self.with_only(self.common_items)
        if not rare:
            return model.laid_out_as(curriculum)
        curriculum = curriculum.with_concepts(tuple(n for n in whole.concepts if n not in secret))
        return replace(
            model.laid_out_as(curriculum, but=rare),
            readout=model.readout and model.readout.without(rare),
            publicity=self.publicity.with_only(curriculum.concepts),
        )

    def laid_out_as(self, curriculum: Curriculum, but: Container[str] = ()) -> "Model":
        """Keep the values by name, `but` for some concepts'. The others are those of `centre`."""
        model, known = replace(self, curriculum=curriculum), self.parameters
        model = replace(model, vector=model.centre())
        concepts = _matched(curriculum.concepts, self.curriculum.concepts, but)
        items = _matched(curriculum.items, self.curriculum.items)
        places = {"concept": concepts, "factor": concepts, "item": items}
        for name, values in model.parameters.items():
            new, old = places.get(model.layout.blocks[name].kind, (..., ...))
            values[new] = known[name][old]
        return model

    def with_only(self, names: Container[str]) -> "Model":
        """This model with only those of its items that are among `names`."""
        items = self.curriculum.items
        kept = [index for index, name in enumerate(items) if name in names]
        curriculum = self.curriculum.with_items(tuple(items[i] for i in kept))
        parameters = {
            name: block[kept] if self.layout.blocks[name].kind == "item" else block
            for name, block in self.parameters.items()
        }
        readout = self.readout and self.readout.with_only(curriculum.items)
        vector = self.layout.pack(parameters)
        return replace(self, curriculum=curriculum, vector=vector, readout=readout)

    def with_values_of(self, part: "Model") -> "Model":
        """This model with the values of `part`, which has its concepts and some of its items."""
        place = {name: index for index, name in enumerate(self.curriculum.items)}
        items = [place[name] for name in part.curriculum.items]
        model = replace(self, vector=self.vector.clone())
        for name, block in model.parameters.items():
            block[items if self.layout.blocks[name].kind == "item" else ...] = part.parameters[name]
        return model

    def including(self, concepts: tuple[str, ...], items: tuple[str, ...] = ()) -> "Model":
        """This model, with any new concept or item added as a typical one."""
        curriculum = self.curriculum.including(concepts, items)
        layout = Layout(*curriculum.sizes, self.architecture)
        vector = self.vector.new_zeros(layout.size)
        grown = layout.unpack(vector)
        for name, known in self.parameters.items():
            grown[name].view(-1)[: known.numel()] = known.reshape(-1)
        return replace(self, curriculum=curriculum, vector=vector)
