"""The `school` column, and ids that occur in more than one school."""

import numpy as np
import pandas as pd

from ebbtrace.arrays import Integers
from ebbtrace.errors import InputError
from ebbtrace.logs.formats.column import Column
from ebbtrace.logs.log import Log
from ebbtrace.logs.spelling import respelt

NO_SCHOOL = "(no school)"
_MOST_RETURNS = 2


def read_schools(column: Column) -> tuple[tuple[str, ...], Integers]:
    """Return the schools' names and each row's index into them. An empty cell is NO_SCHOOL."""
    names, codes = respelt(column.rewritten(column.texts.replace("", NO_SCHOOL))).names()
    return names, codes.astype(np.int64)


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
