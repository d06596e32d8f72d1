"""The numbers that the page's script draws, packed small."""

import base64
import gzip
from collections import defaultdict
from itertools import pairwise

import numpy as np

from ebbtrace.arrays import Flags, Floats, Integers, offsets_of
from ebbtrace_client.mastery.cutoff import days_left
from ebbtrace_client.mastery.groups import groups_of
from ebbtrace_client.mastery.standing import Figures, Standing
from ebbtrace_client.report import wording
from ebbtrace_client.report.curves import DAYS_AHEAD, PAST_POINTS, curves
from ebbtrace_client.report.questions import hardest

_SHORT_LIST = 3


def payload(standing: Standing) -> dict[str, object]:
    """Pack the page's data. Tables have an entry for each practised pair, learner by learner."""
    pairs, drawn, moments = standing.practised, curves(standing), standing.moments
    taught, column = np.unique(pairs.concept, return_inverse=True)
    first_pair = offsets_of(np.bincount(pairs.learner, minlength=len(standing.log.learners)))
    review = np.nan_to_num(pairs.review_in_days, nan=-1)
    gone = 0 if moments is None else 1 - days_left(moments, standing.zone)
    starts = np.floor(gone - drawn.span + 1e-9).astype(int)
    days = np.unique(np.concatenate([review[review >= 0], starts]))
    tables: dict[str, Floats | Integers | Flags] = {
        "firstPair": first_pair,
        "concept": column,
        "chance": _percent(pairs.chance),
        "low": _percent(pairs.low),
        "high": np.ceil(100 * pairs.high),
        "before": np.nan_to_num(_percent(drawn.week_ago), nan=-1),
        "answers": pairs.answers,
        "tenthsRight": np.rint(10 * pairs.right),
        "tentative": pairs.tentative,
        "stuck": pairs.stuck,
        "due": pairs.review,
        "review": review,
        # Steps along a curve are small, so they compress far better than its values.
        "steps": np.diff(_percent(drawn.chance), prepend=0),
        "practised": drawn.practised,
    }
    return {
        "ids": standing.log.learners,
        "learners": wording.names(standing),
        "concepts": [standing.concepts[concept] for concept in taught],
        "groups": _groups(standing),
        "target": round(100 * standing.target, 6),
        "stuckBelow": round(100 * standing.stuck_below, 6),
        "timed": moments is not None,
        "pastPoints": PAST_POINTS,
        "daysAhead": DAYS_AHEAD if standing.dates.supported else (),
        "days": {} if moments is None else {int(day): wording.day(standing, day) for day in days},
        "spans": drawn.span.round(3).tolist(),
        "starts": starts.tolist(),
        "next": [_to_practise(pairs, column, slice(*own)) for own in pairwise(first_pair)],
        "tables": {name: _packed(table) for name, table in tables.items()},
    }


def _groups(standing: Standing) -> list[dict[str, object]]:
    """List everyone, then each school and class that is not everyone. Two schools may have a 7A."""
    schools, classes = (groups_of(standing.log, role) for role in ("school", "class"))
    several = len(set[str]().union(*schools)) > 1
    members = defaultdict[str, list[int]](list)
    for learner, (own_schools, own_classes) in enumerate(zip(schools, classes, strict=True)):
        prefixes = [f"{school}, " for school in own_schools] if several and own_schools else [""]
        for name in (*own_schools, *(p + name for p in prefixes for name in own_classes)):
            members[name].append(learner)
    everyone = list(range(len(schools)))
    groups = [(name, own) for name, own in sorted(members.items()) if own != everyone]
    return [
        {"name": name, "members": own, "hardest": hardest(standing, own)}
        for name, own in [("", everyone), *groups]
    ]


def _to_practise(pairs: Figures, column: Integers, own: slice) -> list[int]:
    """Give a learner's short list: all that they are stuck on, then what else is most needed."""
    count = max(pairs.stuck[own].sum(), _SHORT_LIST)
    return list(column[own][pairs.need[own].argsort(kind="stable")[:count]].tolist())


def _percent(chance: Floats) -> Floats:
    return np.asarray(np.floor(100 * chance.astype(float)))


def _packed(table: Floats | Integers | Flags) -> str:
    numbers = np.asarray(table).astype("<i4")
    return base64.b64encode(gzip.compress(numbers.tobytes(), compresslevel=6, mtime=0)).decode()
