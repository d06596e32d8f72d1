"""The readout: what a model knows of its course, for turning a learner's marks into a `chance`.

`predict` forecasts one known question, in the middle of a lesson. People ask something else: what
share of a concept's questions will this learner get right next time?
"""

from collections.abc import Collection, Container
from statistics import NormalDist
from typing import Annotated

import numpy as np
from pydantic import Field, FiniteFloat

from ebbtrace.storage.documents import Record

BANDS = 5
"""A concept's questions are summed up in this many bands of ease, each as often asked."""
UNSEEN_DOUBT = 1.5
"""The variance of the ease of a concept that nobody has answered."""
HALF_TRUST = 15
"""The ODE has half the say on a new question once its concept has so many, if their eases have a
variance of 1. For a new concept, it needs so many concepts."""

USUAL_SPREAD = 0.8
"""The standard deviation of the eases of a concept's questions, in logits."""

_USUAL_BANDS = np.array(
    [*map(NormalDist(0, USUAL_SPREAD).inv_cdf, (np.arange(BANDS) + 0.5) / BANDS)]
)

_Weight = Annotated[FiniteFloat, Field(ge=0)]
_Positive = Annotated[FiniteFloat, Field(gt=0)]


class Weights(Record):
    """How far a chance leaves the marks. No weight is negative, which the guarantees rest on."""

    own: _Positive = 1.0
    """A factor on the evidence from the concept itself."""
    others: _Positive = 1.0
    """A factor on the evidence from the learner's other concepts."""
    lapse: _Weight = 0.8
    """The evidence for the learner is multiplied by the share retained, to this power."""
    forgotten: _Weight = 0.7
    """What the logit loses when nothing is retained."""
    idle: _Weight = 0.0
    """The weight of the log of the days since the last right answer, where there is forgetting."""
    recalls: _Weight = 0.0
    """The weight of the log of the lessons with a right answer."""
    transfer: _Weight = 0.2
    study: _Weight = 0.1


class Topic(Record):
    """One concept's questions. Each ease is the logit of a typical learner's chance."""

    ease: FiniteFloat
    """The ease of a question that has none of its own."""
    bands: Annotated[tuple[FiniteFloat, ...], Field(min_length=BANDS, max_length=BANDS)]
    doubt: _Weight
    """The variance of the concept's ease. The more there is, the more a learner's marks count."""
    offset: FiniteFloat = 0.0
    """What returns to the concept have shown beyond the marks."""
    trust: Annotated[FiniteFloat, Field(ge=0, le=1)] = 1.0
    """The ODE's share in the forecast of a question that the model does not know."""


def usual_topic(ease: float, doubt: float, trust: float = 1.0) -> Topic:
    """Describe a concept whose questions are not known, but only their mean ease."""
    return Topic(ease=ease, bands=(ease + _USUAL_BANDS).tolist(), doubt=doubt, trust=trust)


def typical_of(topics: Collection[Topic]) -> Topic:
    """Describe a concept that nobody has answered, by those that were fitted."""
    overall = float(np.mean([topic.bands for topic in topics]))
    return usual_topic(overall, UNSEEN_DOUBT, len(topics) / (len(topics) + HALF_TRUST))


class Calibration(Record):
    """What a federation learns of the chance. It corrects the readout that its ODE implies."""

    ease: FiniteFloat | None = None
    """How much easier all questions are than the ODE has it, if the noise let that be seen."""
    offset: FiniteFloat = 0.0
    """What returns to the concepts have shown beyond the marks."""


class Readout(Record):
    concepts: dict[str, Topic]
    typical: Topic
    """This stands for every concept that is not listed."""
    items: dict[str, FiniteFloat]
    """How much easier each item is than its concepts."""
    aptitude_variance: _Positive = 0.8
    knack_variance: _Positive = 0.3
    weights: Weights = Weights()
    fitted_to: str = ""
    """A checksum by which the log that it was fitted to can be recognised."""
    is_tuned: bool = False
    """Whether it began from another model's."""

    def with_only(self, items: tuple[str, ...]) -> "Readout":
        kept = {name: self.items[name] for name in items if name in self.items}
        return self.model_copy(update={"items": kept, "fitted_to": ""})

    def without(self, concepts: Container[str]) -> "Readout":
        kept = {name: topic for name, topic in self.concepts.items() if name not in concepts}
        # Beside the others, a mean that included a concept would give it away again.
        typical = typical_of(kept.values()) if kept else self.typical
        return self.model_copy(update={"concepts": kept, "typical": typical})
