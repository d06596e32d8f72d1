"""The page that the teacher got last week, as far as this week's is compared with it."""

from datetime import timezone
from typing import NamedTuple

import numpy as np
import pandas as pd

from ebbtrace.arrays import Floats
from ebbtrace.logs.log import Log
from ebbtrace_client.mastery.cutoff import end_of_day, local_day, local_days
from ebbtrace_client.mastery.standing import Standing

_WEEK = 7
_LEEWAY = 3


class Before(NamedTuple):
    """Last week's figures for each pair that is practised now. A new pair's chance is NaN."""

    chance: Floats
    answers: Floats
    right: Floats


def last_week(standing: Standing) -> Standing | None:
    if standing.moment is None:
        return None
    then = moment_before(standing.whole, standing.moment, standing.zone)
    return None if then is None else standing.until(then)


def moment_before(log: Log, moment: float, zone: timezone) -> float | None:
    """Give the moment of last week's page. It goes by whole days, so no quiz's hour matters."""
    assert log.time is not None
    answered, today = local_days(log), local_day(moment, zone)
    days, wanted = np.unique(answered), today - _WEEK
    if today not in days:
        return end_of_day(log, wanted) if wanted >= days[0] else None
    near, earlier = days[np.abs(days - wanted) <= _LEEWAY], days[days < wanted]
    if not len(near) + len(earlier):
        return None
    day = near[np.abs(near - wanted).argmin()] if len(near) else earlier[-1]
    return float(log.time[answered == day].max())


def before(standing: Standing, last: Standing | None) -> Before:
    """Match last week's pairs to this week's by name, since it may have had fewer of each."""
    now = standing.practised
    figures = Before(np.full(len(now.learner), np.nan), *np.zeros((2, len(now.learner))))
    if last is not None:
        then, concepts = last.practised, len(standing.concepts)
        learner = pd.Index(standing.log.learners).get_indexer(pd.Index(last.log.learners))
        concept = pd.Index(standing.concepts).get_indexer(pd.Index(last.concepts))
        pairs = learner[then.learner] * concepts + concept[then.concept]
        at = np.searchsorted(now.learner * concepts + now.concept, pairs)
        for column, values in zip(figures, (then.chance, then.answers, then.right), strict=True):
            column[at] = values
    return figures
