"""The classes and schools that learners belong to."""

from collections import defaultdict
from itertools import product
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from ebbtrace.arrays import Flags
from ebbtrace.errors import InputError
from ebbtrace.logs.log import Log
from ebbtrace.logs.schools import NO_CLASS, NO_SCHOOL
from ebbtrace.names import name_key

Role = Literal["class", "school"]


class SchoolClass(NamedTuple):
    """Two schools may each have a 7A. A name is empty where the log gives none."""

    school: str
    name: str


def groups_of(log: Log, role: Role) -> list[tuple[str, ...]]:
    """Give each learner's classes or schools: all in which they have answered."""
    names, codes = (log.classes, log.class_) if role == "class" else (log.schools, log.school)
    found: list[set[str]] = [set() for _ in log.learners]
    if codes is not None:
        for pair in pd.unique(log.learner * len(names) + codes).tolist():
            learner, code = divmod(pair, len(names))
            found[learner] |= {name.strip() for name in names[code].split("|")}
    return [tuple(sorted(own - {NO_CLASS, NO_SCHOOL, ""})) for own in found]


def classes_of(log: Log) -> dict[SchoolClass, list[int]]:
    """Give each class's learners. Those of a school who have no class count as one."""
    found = defaultdict[SchoolClass, list[int]](list)
    places = zip(groups_of(log, "school"), groups_of(log, "class"), strict=True)
    for learner, (schools, classes) in enumerate(places):
        for school, name in product(schools or [""], classes or [""]):
            found[SchoolClass(school, name)].append(learner)
    return dict(sorted(found.items()))


def members(log: Log, wanted: dict[Role, str | None]) -> Flags:
    """Mark the learners of the class and school that are `wanted`."""
    inside = np.ones(len(log.learners), dtype=bool)
    for role, name in wanted.items():
        if name is None:
            continue
        groups = groups_of(log, role)
        known = sorted(set[str]().union(*groups))
        if not known:
            raise InputError(
                f"--{role} needs a {role} column, and this log has none. "
                f"Name it with --column {role}=NAME."
            )
        alike = [each for each in known if name_key(each).casefold() == name_key(name).casefold()]
        if name not in known and len(alike) != 1:
            listed = ", ".join(map(repr, known[:20])) + (", ..." if known[20:] else "")
            raise InputError(f"The log has no {role} {name!r}. Choose from {listed}.")
        inside &= [(name if name in known else alike[0]) in own for own in groups]
    if not inside.any():
        raise InputError("No learner is in both that class and that school. Check the two names.")
    return inside
