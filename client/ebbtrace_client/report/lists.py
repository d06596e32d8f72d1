"""Who is stuck on what, and what to review next week."""

from typing import NamedTuple

import numpy as np

from ebbtrace.arrays import Flags, Integers
from ebbtrace_client.mastery.standing import ENOUGH_ANSWERS, Standing
from ebbtrace_client.report import wording

WEEK = 7
_MOST_NAMES = 6
_RUN_OF_WRONG = -0.7
"""About four in a row. A model that expects practice to work may stay hopeful; a teacher not."""


class Mention(NamedTuple):
    learner: int
    name: str
    note: str
    tentative: bool


class Entry(NamedTuple):
    """One concept's line in a list."""

    concept: str
    practised: int
    """By this many learners."""
    learners: int
    """How many the line is about."""
    slipping: int
    """Those among them who are still on target today."""
    mentions: list[Mention]
    """The most pressing few."""


def stuck_below(standing: Standing) -> float:
    return min(0.5, standing.target)


def stuck(standing: Standing) -> list[Entry]:
    """Learners who have practised a concept, and still get it wrong."""
    # One who got it right and has since forgotten needs a review, and is not stuck.
    unlikely = (standing.chance < stuck_below(standing)) & (standing.recent < 0)
    chosen = (standing.answers >= ENOUGH_ANSWERS) & (unlikely | (standing.recent < _RUN_OF_WRONG))
    return _entries(standing, chosen, slipping=np.zeros_like(chosen))


def reviews(standing: Standing) -> list[Entry]:
    """Learners who are below the target on a concept that they have practised, or soon will be."""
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
