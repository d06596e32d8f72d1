"""A model: what it is about, how it is built, its parameters, and what they may reveal."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import torch
from pydantic import BaseModel, ConfigDict
from torch import Tensor

from ebbtrace.architecture import Architecture
from ebbtrace.curriculum import Curriculum
from ebbtrace.parameters import Layout, Parameters


class Privacy(BaseModel):
    """The guarantee that a model's parameters carry."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    kind: Literal["un-noised", "private"] = "un-noised"
    """Only the shared model of a real run with noise is private."""
    epsilon: float | None = None
    delta: float | None = None
    """For adding or removing one learner with all their answers."""


@dataclass(frozen=True, eq=False)
class Model:
    curriculum: Curriculum = field(repr=False)
    architecture: Architecture
    vector: Tensor = field(repr=False)
    """The free parameters, as `layout` orders them."""
    privacy: Privacy = field(default_factory=Privacy)

    @classmethod
    def untrained(cls, curriculum: Curriculum, architecture: Architecture, seed: int) -> "Model":
        return cls(curriculum, architecture, Layout(curriculum, architecture).initial(seed))

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.curriculum, self.architecture)

    @cached_property
    def mask(self) -> Tensor:
        """Q."""
        return torch.from_numpy(self.curriculum.transfer_mask()).to(self.vector)

    @property
    def parameters(self) -> Parameters:
        return self.layout.unpack(self.vector)

    def including(self, concepts: tuple[str, ...], items: tuple[str, ...] = ()) -> "Model":
        """This model, with any new concept or item added as a typical one."""
        curriculum = self.curriculum.including(concepts, items)
        layout = Layout(curriculum, self.architecture)
        vector = self.vector.new_zeros(layout.size)
        grown = layout.unpack(vector)
        for name, known in self.parameters.items():
            grown[name].view(-1)[: known.numel()] = known.reshape(-1)
        return replace(self, curriculum=curriculum, vector=vector)
