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

RATE_TABLES = (
    *("form_retention", "form_late_gain", "form_early_gain", "form_delay"),
    *("aptitude_gain", "aptitude_delay", "knack_gain"),
    *("passing_share", "passing_rate", "passing_log_keep"),
)
"""The tables with one number for each model, in the order in which both kernels pack them."""

FUSED_FIELDS = frozenset(
    {"level", "passing", "knack", "aptitude", "form", "answers", *RATE_TABLES}
    | {"start", "forgetting", "rest_log_keep", "weights", "evidence", "keep", "add"}
    | {"slope", "difficulty", "item_slope", "item_difficulty"}
)
"""The fields of `State` and `Tables` that the kernels were written for."""


class Engine(Protocol):
    name: EngineName
    fields: frozenset[str]
    """The fields of `State` and `Tables` that it supports. It is never given a model with more."""

    def forecast(self, model: Model, histories: Histories) -> Tensor:
        """Give every answer's logit, from the learner's earlier answers."""

    def gradient(
        self, model: Model, vector: Tensor, histories: Histories, learners: Integers | None
    ) -> Tensor:
        """Give the gradient at `vector` of the summed loss of these `learners`, or of all.

        Features of time and counts could take over the work of Λ and A. So no gradient passes from
        the correction to the ODE: each answers for a summed log loss of its own.
        """

    def learner_gradients(self, model: Model, histories: Histories) -> Iterator[Tensor]:
        """The gradient of each learner's own loss, as [learners, parameters], a few at a time.

        They come in no set order. The items' values count in the loss, but get no gradient, so the
        parameters are those of the model without its items.
        """

    def cotangents(
        self, tables: Tables, network: Network | None, histories: Histories, built: Architecture
    ) -> tuple[Tensor, ...]:
        """Give the summed loss's gradient in each table, then in each of the network's."""
