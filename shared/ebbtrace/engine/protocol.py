"""The interface of an engine. `choice` picks one, and `reference` defines the right results."""

from collections.abc import Iterator
from typing import Protocol

from torch import Tensor

from ebbtrace.arrays import Integers
from ebbtrace.choices import EngineName
from ebbtrace.engine.histories import Histories
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.correction import Network
from ebbtrace.model.dynamics import Tables
from ebbtrace.model.model import Model


class Engine(Protocol):
    name: EngineName

    def forecast(self, model: Model, histories: Histories) -> Tensor:
        """Give every answer's logit, from the learner's earlier answers."""

    def gradient(
        self, model: Model, vector: Tensor, histories: Histories, learners: Integers | None
    ) -> Tensor:
        """Give the gradient at `vector` of the summed loss of these `learners`, or of all.

        Features of time and counts could take over the work of Λ and A. So no gradient passes from
        the correction to the ODE: each answers for a summed log loss of its own.
        """

    def learner_gradients(
        self, model: Model, histories: Histories
    ) -> Iterator[tuple[Integers, Tensor]]:
        """The gradient of each learner's own loss, as [learners, parameters], a few at a time.

        They come in no set order, each lot after its learners' numbers. The items' values count in
        the loss, but get no gradient, so the parameters are those of the model without its items.
        """

    def cotangents(
        self, tables: Tables, network: Network | None, histories: Histories, built: Architecture
    ) -> tuple[Tensor, ...]:
        """Give the summed loss's gradient in each table, then in each of the network's."""
