"""The numbers that the page's script draws, packed small."""

import base64
import gzip
from itertools import pairwise

import numpy as np
import pandas as pd

from ebbtrace.arrays import Flags, Floats, Integers, offsets_of
from ebbtrace_client.mastery.cutoff import days_left, local_day
from ebbtrace_client.mastery.groups import classes_of
from ebbtrace_client.mastery.standing import Figures, Standing
from ebbtrace_client.report import wording
from ebbtrace_client.report.chooser import groups
from ebbtrace_client.report.curves import DAYS_AHEAD, PAST_POINTS, curves
from ebbtrace_client.report.findings import Findings
from ebbtrace_client.report.last_week import before, last_week
from ebbtrace_client.report.marks import Cells, Marks
from ebbtrace_client.report.questions import hardest

_SHORT_LIST = 3
_Table = Floats | Integers | Flags


def payload(standing: Standing, names: wording.Names) -> dict[str, object]:
    """Pack the page's data. Tables have an entry for each practised pair, learner by learner.

    Days are counted from the report's own, which is day 0.
    """
    pairs, drawn, moments = standing.practised, curves(standing), standing.moments
    taught, column = np.unique(pairs.concept, return_inverse=True)
    concepts = [standing.concepts[concept] for concept in taught]
    first_pair = offsets_of(np.bincount(pairs.learner, minlength=len(standing.log.learners)))
    review = np.nan_to_num(pairs.review_in_days, nan=-1)
    gone = 0 if moments is None else 1 - days_left(moments, standing.zone)
    starts = np.floor(gone - drawn.span + 1e-9).astype(int)
    last, dated = last_week(standing), _dated_marks(standing)
    then, compared = before(standing, last), [] if last is None else [_day(last) - _day(standing)]
    days = np.unique(np.concatenate([review[review >= 0], starts, dated["visitDay"], compared]))
    tables: dict[str, _Table] = {
        "firstPair": first_pair,
        "concept": column,
        "chance": _percent(pairs.chance),
        "low": _percent(pairs.low),
        "high": np.ceil(100 * pairs.high),
        "answers": pairs.answers,
        "tenthsRight": np.rint(10 * pairs.right),
        "before": np.nan_to_num(_percent(then.chance), nan=-1),
        "newAnswers": pairs.answers - then.answers,
        "newTenthsRight": np.rint(10 * (pairs.right - then.right)),
        "tentative": pairs.tentative,
        "stuck": pairs.stuck,
        "due": pairs.review,
        "review": review,
        # Steps along a curve are small, so they compress far better than its values.
        "steps": np.diff(_percent(drawn.chance), prepend=0),
        "practised": drawn.practised,
        **dated,
    }
    return {
        "ids": standing.log.learners,
        "learners": wording.names(standing),
        "classes": _classes(standing),
        "concepts": [names.concept(name) for name in concepts],
        "groups": _groups(standing, last, concepts, names),
        "target": round(100 * standing.target, 6),
        "stuckBelow": round(100 * standing.stuck_below, 6),
        "timed": moments is not None,
        "lastWeek": compared[0] if compared else None,
        "pastPoints": PAST_POINTS,
        "daysAhead": DAYS_AHEAD if standing.dates.supported else (),
        "days": {} if moments is None else {int(n): wording.day(standing, int(n)) for n in days},
        "spans": drawn.span.round(3).tolist(),
        "starts": starts.tolist(),
        "next": [_to_practise(pairs, column, slice(*own)) for own in pairwise(first_pair)],
        "tables": {name: _packed(table) for name, table in tables.items()},
    }


def _day(standing: Standing) -> int:
    return 0 if standing.moment is None else local_day(standing.moment, standing.zone)


def _dated_marks(standing: Standing) -> dict[str, _Table]:
    """Give the marks of each visit, which is one day of one pair, in the order of the pairs."""
    marks = Marks.of(standing.log)
    concept = pd.Index(standing.concepts).get_indexer(pd.Index(standing.log.concepts))[
        marks.concept
    ]
    visits = Cells(marks.learner, concept, marks.day)
    return {
        "visits": Cells(marks.learner[visits.first], concept[visits.first]).size,
        "visitDay": marks.day[visits.first] - _day(standing),
        "visitAnswers": visits.size,
        "visitTenthsRight": np.rint(10 * visits.sum(marks.score)),
    }


def _classes(standing: Standing) -> list[str]:
    own: list[list[str]] = [[] for _ in standing.log.learners]
    for each, members in classes_of(standing.log).items():
        name = ", ".join(
            filter(None, (each.school, each.name and wording.named("Class", each.name)))
        )
        for learner in members:
            own[learner].append(name)
    return ["; ".join(names) for names in own]


def _groups(
    standing: Standing, last: Standing | None, concepts: list[str], names: wording.Names
) -> list[object]:
    every, whole = groups(standing), standing.whole
    now, then = Findings(whole, every), None if last is None else Findings(last.whole, every)
    row = {id_: learner for learner, id_ in enumerate(standing.log.learners)}
    column = {name: concept for concept, name in enumerate(concepts)}
    found: list[object] = []
    for group in every:
        members, listed = [row[id_] for id_ in group.members], now.listed(group)
        earlier = {} if then is None else then.listed(group)
        behind = [
            {
                "learner": row[id_],
                "marks": round(100 * each.marks),
                "classmates": round(100 * each.classmates),
                "concept": None if each.concept is None else column[whole.concepts[each.concept]],
            }
            for id_, each in listed.items()
        ]
        missed = {
            row[id_]: [
                {
                    "day": None if day is None else day - _day(standing),
                    "concepts": [column[whole.concepts[concept]] for concept in about],
                }
                for day, about in gaps
            ]
            for id_, gaps in now.missed(group).items()
        }
        found.append(
            {
                "name": group.name,
                "members": members,
                "isOneClass": len(group.classes) == 1,
                "listed": behind,
                "unlisted": sorted(row[id_] for id_ in now.behind(group) - listed.keys()),
                "listedBefore": [row[id_] for id_ in earlier if id_ in row],
                "alone": sorted(row[id_] for id_ in now.alone(group)),
                "failed": {column[name]: classes for name, classes in now.failed(group).items()},
                "missed": missed,
                "hardest": hardest(standing, members, names),
            }
        )
    return found


def _to_practise(pairs: Figures, column: Integers, own: slice) -> list[int]:
    """Give a learner's short list: all that they are stuck on, then what else is most needed."""
    count = max(pairs.stuck[own].sum(), _SHORT_LIST)
    return list(column[own][pairs.need[own].argsort(kind="stable")[:count]].tolist())


def _percent(chance: Floats) -> Floats:
    return np.asarray(np.floor(100 * chance.astype(float)))


def _packed(table: _Table) -> tuple[int, str]:
    """Give the bytes in each number, as few as will hold them all, and the numbers."""
    numbers = np.asarray(table).astype(np.int64)
    width = np.min_scalar_type(-np.abs(numbers).max(initial=0) - 1).itemsize
    packed = gzip.compress(numbers.astype(f"<i{width}").tobytes(), compresslevel=4, mtime=0)
    return width, base64.b64encode(packed).decode()
