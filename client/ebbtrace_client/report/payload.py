"""The numbers that the page's script draws, packed small."""

import base64
import gzip
from collections import defaultdict

import numpy as np

from ebbtrace.arrays import Flags, Floats, Integers
from ebbtrace_client.mastery.cutoff import days_left
from ebbtrace_client.mastery.groups import groups_of
from ebbtrace_client.mastery.standing import Standing
from ebbtrace_client.report import wording
from ebbtrace_client.report.curves import DAYS_AHEAD, PAST_POINTS, curves
from ebbtrace_client.report.questions import hardest

_SHORT_LIST = 3


def payload(standing: Standing) -> dict[str, object]:
    """Pack the page's data. Tables have a row per learner and a column per practised concept."""
    taught = np.flatnonzero(standing.answers.any(0))
    drawn, moments = curves(standing), standing.moments
    review = np.nan_to_num(standing.review_in_days[:, taught], nan=-1)
    gone = 0 if moments is None else 1 - days_left(moments, standing.zone)
    starts = np.floor(gone - drawn.span + 1e-9).astype(int)
    days = np.unique(np.concatenate([review[review >= 0], starts]))
    tables: dict[str, Floats | Integers | Flags] = {
        "chance": _percent(standing.chance),
        "low": _percent(standing.interval[0]),
        "high": np.ceil(100 * standing.interval[1]),
        "before": np.nan_to_num(_percent(standing.week_ago()), nan=-1),
        "answers": standing.answers,
        "tenthsRight": np.rint(10 * standing.right),
        "tentative": standing.tentative,
        "stuck": standing.stuck,
        "due": standing.review,
    }
    practised = standing.answers[:, taught] > 0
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
        "next": _to_practise(standing, taught),
        "tables": {
            **{name: _packed(table[:, taught] * practised) for name, table in tables.items()},
            "review": _packed(review),
            # Steps along a curve are small, so they compress far better than its values.
            "steps": _packed(np.diff(_percent(drawn.chance), prepend=0)),
            "practised": _packed(drawn.practised),
        },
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


def _to_practise(standing: Standing, taught: Integers) -> list[list[int]]:
    """Give each learner's short list: all that they are stuck on, then what else is most needed."""
    need, stuck = standing.need[:, taught], standing.stuck[:, taught]
    counts = np.minimum(np.isfinite(need).sum(1), stuck.sum(1).clip(min=_SHORT_LIST))
    return [order[:count].tolist() for order, count in zip(need.argsort(), counts, strict=True)]


def _percent(chance: Floats) -> Floats:
    return np.asarray(np.floor(100 * chance.astype(float)))


def _packed(table: Floats | Integers | Flags) -> str:
    numbers = np.asarray(table).astype("<i4")
    return base64.b64encode(gzip.compress(numbers.tobytes(), compresslevel=6, mtime=0)).decode()
