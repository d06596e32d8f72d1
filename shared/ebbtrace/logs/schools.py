"""The `school` and `class` columns, and learners who occur in more than one of either."""

import re

import numpy as np
import pandas as pd

from ebbtrace.arrays import Integers
from ebbtrace.errors import InputError
from ebbtrace.logs.formats.column import Column
from ebbtrace.logs.log import Log
from ebbtrace.logs.spelling import respelt

NO_SCHOOL, NO_CLASS = "(no school)", "(no class)"
_MOST_RETURNS = 2


def read_groups(column: Column, none: str) -> tuple[tuple[str, ...], Integers]:
    """Return the names and each row's index into them. An empty cell is named `none`."""
    names, codes = respelt(column.mapped(lambda name: name or none)).names()
    return names, codes.astype(np.int64)


def refuse_namesakes(log: Log, columns: dict[str, str]) -> None:
    """Stop at a name in two classes. An id or an email address is one person wherever it is."""
    if log.class_ is None or re.search("(?i)id$|mail|username|number", columns["learner"]):
        return
    is_name = np.array([" " in name or not re.search(r"[\d@]", name) for name in log.learners])
    has_class = np.array([name != NO_CLASS for name in log.classes])
    rows = np.flatnonzero(is_name[log.learner] & has_class[log.class_])
    members = pd.DataFrame({"learner": log.learner[rows], "class": log.class_[rows]}, rows)
    members = members.drop_duplicates()
    if len(again := members[members["learner"].duplicated()]):
        learner = int(again["learner"].iloc[0])
        first, second, *_ = (
            log.classes[c] for c in members["class"][members["learner"] == learner]
        )
        raise InputError(
            f"{log.place(again.index[0])}: is {log.learners[learner]!r}, who is in both {first!r} "
            f"and {second!r}, one person or two? If two, pass "
            f'--column "learner={columns.get("class", "class")}+{columns["learner"]}". '
            f'If one, pass --column "learner={columns["learner"]}".'
        )


def refuse_shared_ids(log: Log, source: str) -> None:
    """Stop if schools seem to reuse ids: most of one's are shared, or an id keeps moving back."""
    if log.school is None:
        return
    named = np.array([name != NO_SCHOOL for name in log.schools])[log.school]
    learner, school = log.learner[named], log.school[named]
    begins = (np.diff(learner, prepend=-1) != 0) | (np.diff(school, prepend=-1) != 0)
    stays = pd.DataFrame({"learner": learner[begins], "school": school[begins]})
    members = stays.drop_duplicates()
    is_shared = members["learner"].duplicated(keep=False)
    by_school = is_shared.groupby(members["school"])
    restarts = (by_school.transform("sum") > 1) & (by_school.transform("mean") > 0.5)
    returns = stays["learner"][stays.duplicated()].value_counts()
    if len(suspects := members["learner"][is_shared & restarts]):
        suspect, sign = suspects.iloc[0], "as are most of a school's ids"
    elif len(returns) and returns.iloc[0] > _MOST_RETURNS:
        suspect, sign = returns.index[0], "by turns"
    else:
        return
    first, second, *_ = (
        log.schools[code] for code in members["school"][members["learner"] == suspect]
    )
    raise InputError(
        f"{source}: learner {log.learners[suspect]!r} is in both {first!r} and {second!r}, {sign}. "
        "If each school has its own ids, pass "
        f'--column "learner={log.columns["school"]}+{log.columns["learner"]}". '
        "If an id is one person everywhere, pass --column school= to ignore the schools."
    )
