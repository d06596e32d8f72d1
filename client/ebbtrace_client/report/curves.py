"""Each learner's chances over time, on the concepts that they have practised."""

from typing import NamedTuple

import numpy as np

from ebbtrace.arrays import Flags, Floats, Integers
from ebbtrace.logs.log import DAY
from ebbtrace.progress import stage
from ebbtrace_client.mastery.standing import Standing, in_blocks

PAST_POINTS = 32
DAYS_AHEAD = (1, 3, 7, 14)


class Curves(NamedTuple):
    """The curves of the P practised pairs of a learner and a concept, learner by learner."""

    chance: Floats
    """[P, points] The chance at even steps up to the moment, then at DAYS_AHEAD if supported."""
    practised: Flags
    """[P, PAST_POINTS] Whether the concept was answered since the point before."""
    span: Floats
    """[L] The days that each learner's past covers, or their answers if the log has no times."""


@stage("Drawing each learner's curves")
def curves(standing: Standing) -> Curves:
    log, moments, lengths = standing.log, standing.moments, standing.histories.lengths
    lefts, everyone = np.linspace(1, 0, PAST_POINTS)[1:], np.arange(len(lengths))
    none: tuple[Integers, Floats] = 0 * lengths, np.zeros(len(lengths))
    if log.time is None or moments is None:
        span = lengths.astype(float)
        points = [none, *((np.rint((1 - left) * lengths).astype(int), none[1]) for left in lefts)]
    else:
        seconds = moments - log.time[standing.histories.offsets[:-1]]
        span, points = seconds / DAY, [none]
        for then in (moments - left * seconds for left in lefts):
            counts = standing.counts_until(then)
            points.append((counts, standing.days_since(everyone, counts, then)))
        counts, idle = points[-1]
        points += [(counts, idle + days) for days in DAYS_AHEAD * standing.dates.supported]
    chance, answers = _read(standing, *(np.stack(part, 1) for part in zip(*points, strict=True)))
    practised = np.diff(answers[:, :PAST_POINTS], prepend=0) > 0
    return Curves(chance, practised, span)


def _read(standing: Standing, counts: Integers, idle: Floats) -> tuple[Floats, Floats]:
    """Give each pair's chance and answers at each point. The arguments are [learners, points]."""
    pairs, points = standing.practised, counts.shape[1]
    chance, answers = (np.empty((len(pairs.learner), points), kind) for kind in (float, np.float32))
    for some in in_blocks(len(chance), points):
        learner = pairs.learner[some]
        at = learner.repeat(points), counts[learner].ravel(), pairs.concept[some].repeat(points)
        outlook = standing.chances.outlook(standing.histories, *at)
        chance[some] = standing.chances.chance(outlook, idle[learner].ravel()).reshape(-1, points)
        answers[some] = outlook.counted("answers").reshape(-1, points)
    return chance, answers
