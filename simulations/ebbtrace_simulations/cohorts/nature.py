"""How generated learners learn, and what their concepts are like."""

from typing import TypedDict


class Nature(TypedDict, total=False):
    """How the learners learn."""

    forgetting: float
    """This factor multiplies every rate of forgetting, that of the passing store included."""
    lasting_share: float
    """The share of each gain that lasts. The rest passes, so at 1 memory has one store."""
    lasting_rates: tuple[float, float]
    """The lowest and highest of the concepts' daily rates at which the lasting store fades."""
    passing_rate: float
    """The daily rate at which the passing store fades."""
    transfer: float
    """A factor on transfer between concepts."""
    dependence: float
    """Learning slows by the mastery of the concept's prerequisite, to this power."""
    noise: float
    """σ of the paper's fluctuation term, over one answer."""
    pace_spread: float
    """The standard deviation of the logarithms of each learner's learning and forgetting speeds."""
    ability_spread: float
    """The standard deviation of ability within a school, in logits."""
    concept_spread: float
    """The standard deviation of each learner's lasting offset for each concept, in logits."""
    stuck: float
    """The share of learner-concept pairs that gain next to nothing from practice."""
    ease: float
    """Logits by which the typical item is easier than an even chance at a mastery of one half."""
    outlier: float
    """Logits by which one concept, drawn at random, is harder than is typical. At 0 none is."""
    slow_when_hard: float
    """How strongly a hard concept is also slow to learn. Forgetting never depends on either."""
    items: int
    """The number of items that each concept has."""
    item_memory: float
    """Logits gained on an item by having just met it, as in a drill."""


_PLAIN = Nature(
    forgetting=1,
    lasting_share=1,
    lasting_rates=(0.01, 0.12),
    passing_rate=1,
    transfer=1,
    dependence=0,
    noise=0.01,
    pace_spread=0.1,
    ability_spread=0.5,
    concept_spread=0,
    stuck=0,
    ease=0.5,
    outlier=0,
    slow_when_hard=0,
    items=8,
    item_memory=0,
)
_REALISTIC = _PLAIN | Nature(
    lasting_share=0.4,
    lasting_rates=(0.002, 0.024),
    pace_spread=0.5,
    ability_spread=0.8,
    concept_spread=0.6,
    stuck=0.125,
    ease=0.4,
)
NATURES = {"realistic": _REALISTIC, "plain": _PLAIN}
BY_SCHEDULE = {
    "observational": Nature(transfer=0.2, slow_when_hard=1, items=20),
    # Stuck pairs would spread a pupil's topics by 0.9 logits. Without them it is 0.6.
    "weekly": Nature(outlier=2, stuck=0),
}
"""What a schedule changes in either kind."""
