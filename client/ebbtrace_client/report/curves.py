"""Each learner's chances over time, on the concepts that they have practised."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ebbtrace.arrays import Flags, Floats, Integers
from ebbtrace.lessons.outlook import Outlook
from ebbtrace.lessons.replay import Replay
from ebbtrace.logs.log import DAY
from ebbtrace_client.mastery.standing import Standing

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


def curves(standing: Standing) -> Curves:
    log, wanted = standing.log, standing.answers > 0
    replay, (learner, concept) = Replay(standing.model, log), np.nonzero(wanted)
    offsets = replay.histories.offsets
    if log.time is None or standing.moment is None:
        span = replay.histories.lengths.astype(float)
    else:
        span = (standing.moment - log.time[offsets[:-1]]) / DAY
    chances, answers = [], []
    for counts, idle in _stops(standing, offsets):
        replay.advance(counts)
        outlook = Outlook.of(standing.chances.concepts, replay, learner, concept)
        chances.append(standing.chances.chance(outlook, idle[learner]))
        answers.append(outlook.tally("answers"))
    if standing.dates.supported:
        chances += [standing.chances.chance(outlook, idle[learner] + days) for days in DAYS_AHEAD]
    return Curves(np.stack(chances, 1), np.diff(np.stack(answers, 1), prepend=0) > 0, span)


def _stops(standing: Standing, offsets: Integers) -> Iterator[tuple[Integers, Floats]]:
    """At each point, every learner's answers so far and the days since the last of them."""
    log, moment, starts = standing.log, standing.moment, offsets[:-1]
    yield np.zeros_like(starts), np.zeros(len(starts))
    for left in np.linspace(1, 0, PAST_POINTS)[1:]:
        if log.time is None or moment is None:
            yield np.rint((1 - left) * np.diff(offsets)).astype(int), np.zeros(len(starts))
        else:
            times = moment - left * (moment - log.time[starts])
            counts = np.bincount(log.learner, log.time <= times[log.learner]).astype(int)
            yield counts, (times - log.time[starts + counts - 1]) / DAY
