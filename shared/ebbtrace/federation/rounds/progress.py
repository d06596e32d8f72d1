"""What a run is about, and how far it has got."""

from collections.abc import Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import NamedTuple

from torch import Tensor

from ebbtrace.federation.rounds.census import Census
from ebbtrace.federation.rounds.difficulties import ItemBudget, Items
from ebbtrace.federation.rounds.tether import centre_for_devices
from ebbtrace.federation.terms import Terms
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.model.model import Model
from ebbtrace.model.verdict import Verdict
from ebbtrace.training.adam import AdamState

JUDGED = "difficulties when judged"
"""This is kept once the learners who were kept back have joined."""


class Progress(NamedTuple):
    """All that is needed to resume a run. The checkpoint holds every field."""

    run: str
    adam: AdamState
    item_learners: Tensor
    """The most learners on each item in any round, so an absent school does not make it rare."""
    fitted: tuple[Tensor, ...] = ()
    """The results of the stages that are finished: the model, then its refits."""
    warm_start: Tensor | None = None
    """The last shared model's values, if the run began from them. They centre the prior."""
    items: Items | None = None
    """What is known of the items, if they are kept apart from Adam's vector."""
    kept: Mapping[str, Tensor] = MappingProxyType({})
    """Any other vectors that a kind of round keeps, by name."""
    rounds_done: int = 0
    releases: int = 0
    spent: float = 0.0
    """The share of the budget that the trained learners have spent, which is the larger."""
    kept_back_spent: float = 0.0
    previous_noise_multiplier: float | None = None
    """The one noise multiplier that stands for the private runs behind `warm_start`."""
    item_budget: ItemBudget = ItemBudget()
    census: Census = Census()
    verdict: Verdict | None = None

    @property
    def trained(self) -> Tensor:
        """The stepped part of the shared model. It stands still while a refit takes steps."""
        return self.fitted[0] if self.fitted and JUDGED not in self.kept else self.adam.vector

    def keeping(self, name: str, vector: Tensor) -> "Progress":
        return self._replace(kept={**self.kept, name: vector})


class Setting:
    """What both sides know of a run before it begins."""

    def __init__(
        self, curriculum: Curriculum, terms: Terms, seed: int = 0, device: str = "cpu"
    ) -> None:
        self.curriculum, self.terms = curriculum, terms
        self.untrained = Model.untrained(curriculum, terms.architecture, seed)
        self.items_apart = curriculum.items if terms.budget else ()
        """Under noise, items have rounds of their own."""
        self.stated = self.untrained.parameters["item_difficulty"][: len(self.items_apart)]
        """Their difficulties before any answer."""
        stepped = self.stepped_part(self.untrained)
        self.centre = centre_for_devices(stepped) if terms.devices else stepped.centre()
        """Where the prior pulls the values that gradients move."""
        start = stepped.vector + (self.centre - stepped.centre())
        self.stepped = replace(stepped, vector=start.to(device))
        """The part of the model that gradients move."""

    def stepped_part(self, model: Model) -> Model:
        return model.with_only(()) if self.items_apart else model

    def items(self, progress: Progress) -> Items:
        return progress.items or Items.at(self.stated)

    def model(self, vector: Tensor, difficulties: Tensor) -> Model:
        """Put the stepped part together with the difficulties of the items that are apart."""
        model = replace(self.stepped, vector=vector)
        if self.items_apart:
            model = model.including((), self.items_apart)
            model.parameters["item_difficulty"].copy_(difficulties)
        return model
