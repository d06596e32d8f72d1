"""A learner's answers as a round takes them, and a segment of them as its graphs do."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .arguments import Answer, concept_set
from .bundle import Bundle, Values, floats
from .clock import Clock, doubted_turns
from .history import History, score_in_graphs
from .naming import item_key, matcher, name_key
from .tallies import Tallied, tallied, tally_values


class Coded(NamedTuple):
    answer: Answer
    waited: float
    listed: int
    """The item's place in the federation's curriculum plus 1, or 0."""
    tallied: Tallied


def concept_places(bundle: Bundle) -> dict[str, int]:
    """Give the places of the federation's concepts, which need not be the bundle's own."""
    return {name: place for place, name in enumerate(bundle.manifest["parts"]["concepts"])}


def coded(bundle: Bundle, answers: Sequence[Answer]) -> list[Coded]:
    """As at a school, an answer takes part only if the federation has all of its concepts."""
    parts, places = bundle.manifest["parts"], concept_places(bundle)
    concept_named, item_named = matcher(places, name_key), matcher(parts["items"], item_key)
    doubted = set(doubted_turns([answer.time for answer in answers]))
    listed = {item: place for place, item in enumerate(parts["items"], 1)}
    clock, taken, gaps = Clock(parts["clock"]), [], []
    for turn, own in enumerate(answers):
        concepts = concept_set(*map(concept_named, own.concepts))
        if not all(map(places.__contains__, concepts)):
            continue
        answer = own._replace(item=own.item and item_named(own.item), concepts=concepts)
        before, clock = clock.reading, clock.at(None if turn in doubted else answer.time)
        taken.append(answer)
        gaps.append(clock.reading - before)
    each = zip(taken, gaps, tallied(taken, gaps, places), strict=True)
    return [Coded(answer, gap, listed.get(answer.item, 0), rows) for answer, gap, rows in each]


def segment_values(history: History, places: dict[str, int], segment: Sequence[Coded]) -> Values:
    sets = [each.answer.concepts for each in segment]
    return history.activities(sets, places) | {
        "intensity": floats(*(each.answer.intensity for each in segment)),
        "correct": floats(*(score_in_graphs(each.answer) for each in segment)),
        "waited": floats(*(each.waited for each in segment)),
        "listed": np.array([each.listed for each in segment], np.int64),
        "whose": np.arange(len(sets), dtype=np.int64).repeat(list(map(len, sets))),
        "which": np.array([places[name] for names in sets for name in names], np.int64),
        **tally_values([each.tallied for each in segment]),
    }
