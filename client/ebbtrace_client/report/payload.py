"""The numbers that the page's script draws, packed small."""

import base64
import gzip

import numpy as np

from ebbtrace.arrays import Flags, Floats, Integers
from ebbtrace_client.mastery.cutoff import DAY
from ebbtrace_client.mastery.standing import Standing
from ebbtrace_client.report import wording
from ebbtrace_client.report.curves import DAYS_AHEAD, PAST_POINTS, curves

_MOST_HELPFUL = 3


def payload(standing: Standing) -> dict[str, object]:
    """Pack the page's data. Tables have a row per learner and a column per practised concept."""
    taught = np.flatnonzero(standing.answers.any(0))
    drawn, timed = curves(standing), standing.moment is not None
    review = np.nan_to_num(standing.review_in_days[:, taught], nan=-1)
    starts = np.floor((standing.moment or 0) % DAY / DAY - drawn.span + 1e-9).astype(int)
    days = np.unique(np.concatenate([review[review > 0], starts]))
    return {
        "learners": standing.log.learners,
        "concepts": [standing.concepts[concept] for concept in taught],
        "target": round(100 * standing.target, 6),
        "timed": timed,
        "pastPoints": PAST_POINTS,
        "daysAhead": DAYS_AHEAD if standing.dates.supported else (),
        "days": {int(day): wording.day(standing, day) for day in days} if timed else {},
        "spans": drawn.span.round(3).tolist(),
        "starts": starts.tolist(),
        "helpful": _most_helpful(standing.benefit[:, taught], standing.answers[:, taught] > 0),
        "tables": {
            "chance": _packed(_percent(standing.chance[:, taught])),
            "answers": _packed(standing.answers[:, taught]),
            "tentative": _packed(standing.tentative[:, taught]),
            "review": _packed(review),
            # Steps along a curve are small, so they compress far better than its values.
            "steps": _packed(np.diff(_percent(drawn.chance), prepend=0)),
            "practised": _packed(drawn.practised),
        },
    }


def _most_helpful(benefit: Floats, practised: Flags) -> list[list[int]]:
    # Anyone gains most from what they have never met, which tells a teacher nothing.
    return [
        [int(concept) for concept in order if met[concept]][:_MOST_HELPFUL]
        for order, met in zip((-benefit).argsort(stable=True), practised, strict=True)
    ]


def _percent(chance: Floats) -> Floats:
    return np.asarray(np.floor(100 * chance.astype(float)))


def _packed(table: Floats | Integers | Flags) -> str:
    numbers = np.minimum(table, np.iinfo(np.int16).max, dtype=float).astype("<i2")
    return base64.b64encode(gzip.compress(numbers.tobytes(), compresslevel=6, mtime=0)).decode()
