"""Who is stuck on what, and what to review next week."""

from typing import NamedTuple

import numpy as np

from ebbtrace.arrays import Flags, Integers
from ebbtrace_client.mastery.standing import Standing
from ebbtrace_client.report import wording

WEEK = 7
ENOUGH_ANSWERS = 3
_MOST_NAMES = 6
_RUN_OF_WRONG = -0.7
"""A recent average below this, about four wrong in a row, is stuck even if the model is hopeful."""


class Mention(NamedTuple):
    learner: int
    name: str
    note: str
    tentative: bool


class Entry(NamedTuple):
    """One concept's line in a list."""

    concept: str
    practised: int
    """How many learners have practised the concept."""
    learners: int
    """How many learners the line is about."""
    slipping: int
    """How many of those learners are still on target today."""
    mentions: list[Mention]
    """The few learners whose need is most pressing."""


def stuck_below(standing: Standing) -> float:
    return min(0.5, standing.target)


def stuck(standing: Standing) -> list[Entry]:
    """List the learners who have practised a concept, and still get it wrong."""
    # One who got it right and has since forgotten needs a review, and is not stuck.
    unlikely = (standing.chance < stuck_below(standing)) & (standing.recent < 0)
    chosen = (standing.answers >= ENOUGH_ANSWERS) & (unlikely | (standing.recent < _RUN_OF_WRONG))
    return _entries(standing, chosen, slipping=np.zeros_like(chosen))


def reviews(standing: Standing) -> list[Entry]:
    """List the learners who are below the target on a practised concept, or soon will be."""
    below = (standing.answers > 0) & (standing.chance < standing.target)
    slipping = ~below & (standing.review_in_days <= WEEK)
    return _entries(standing, below | slipping, slipping)


def _entries(standing: Standing, chosen: Flags, slipping: Flags) -> list[Entry]:
    tentative, counts = standing.tentative, chosen.sum(0)

    def mention(learner: int, concept: int) -> Mention:
        note = wording.percent(standing.chance[learner, concept])
        if slipping[learner, concept]:
            note = f"by {wording.day(standing, standing.review_in_days[learner, concept])}"
        return Mention(learner, standing.log.learners[learner], note, tentative[learner, concept])

    def pressing(concept: int) -> Integers:
        # Those about to slip come first: no other list shows them.
        soonest = np.where(slipping[:, concept], standing.review_in_days[:, concept], np.inf)
        order = np.lexsort((standing.chance[:, concept], tentative[:, concept], soonest))
        return np.extract(chosen[order, concept], order)[:_MOST_NAMES]

    mean_chance = (standing.chance * chosen).sum(0) / counts.clip(min=1)
    return [
        Entry(
            concept=standing.concepts[concept],
            practised=int((standing.answers[:, concept] > 0).sum()),
            learners=int(counts[concept]),
            slipping=int(slipping[:, concept].sum()),
            mentions=[mention(int(learner), concept) for learner in pressing(concept)],
        )
        for concept in np.lexsort((mean_chance, -counts))
        if counts[concept]
    ]
