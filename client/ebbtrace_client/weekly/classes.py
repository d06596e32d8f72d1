"""Sorting everyone into classes, by the class lists and failing those by the exports."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from ebbtrace.logs.log import Log
from ebbtrace.progress import logger
from ebbtrace_client.mastery.groups import classes_of
from ebbtrace_client.report.wording import counted
from ebbtrace_client.weekly.class_lists import read_class_lists
from ebbtrace_client.weekly.matching import Matching

UNPLACED = "Not in a class"
"""This stands for the class of those whom nothing places, so that no answer is lost."""
_MOST_NAMES = 12


@dataclass
class Class:
    name: str
    """It is empty for a class that nothing names."""
    learners: list[int] = field(default_factory=list)
    silent: list[str] = field(default_factory=list)
    unsure: list[str] = field(default_factory=list)


def sort_into_classes(log: Log) -> tuple[Log, list[Class]]:
    """Give the classes, and the log with any names that only the class lists have."""
    matching = Matching(log, read_class_lists(log.class_lists))
    pupils, exported = matching.pupils, _exported_classes(log)
    spelling = {name.casefold(): name for pupil in pupils for name in pupil.classes}
    found: dict[str, Class] = {}

    def classes(names: Iterable[str]) -> list[Class]:
        spelt = {spelling.get(name.casefold(), name) for name in names}
        return [found.setdefault(name, Class(name)) for name in spelt]

    names = dict(log.names)
    for learner, id_ in enumerate(log.learners):
        pupil = pupils[matching.pupil_of[learner]] if learner in matching.pupil_of else None
        listed = pupil.classes if pupil else frozenset() if pupils or any(exported) else {""}
        for each in classes(listed - {""} or exported[learner] or listed or [UNPLACED]):
            each.learners.append(learner)
        if pupil and pupil.name and names.get(id_, id_) == id_ and not _is_name(id_):
            names[id_] = pupil.name

    # A list that names no class is of the exports' class, if they have only one.
    sole = list(found) if len(found) == 1 and UNPLACED not in found else [""]
    classless, matched = [], set(matching.pupil_of.values())
    for index, pupil in enumerate(pupils):
        if index not in matched and not pupil.is_staff:
            name = pupil.name or max(pupil.ids, key=lambda id_: ("@" in id_, id_))
            classless += [] if pupil.classes else [name]
            for each in classes(sole if pupil.classes == {""} else pupil.classes):
                (each.unsure if index in matching.unsure_pupils else each.silent).append(name)
    log = replace(log, names=names)
    _tell(log, matching, classless)
    return log, sorted(found.values(), key=lambda each: (each.name == UNPLACED, each.name))


def _is_name(id_: str) -> bool:
    return " " in id_ and "@" not in id_


def _exported_classes(log: Log) -> list[list[str]]:
    """Name each learner's classes. Two schools may each have a 7A."""
    found, classes = [list[str]() for _ in log.learners], classes_of(log)
    several = len({each.school for each in classes} - {""}) > 1
    for each, members in classes.items():
        if name := ", ".join(filter(None, each)) if several else each.name:
            for learner in members:
                found[learner].append(name)
    return found


def _tell(log: Log, matching: Matching, classless: list[str]) -> None:
    def called(learners: Iterable[int]) -> str:
        ids = (log.learners[learner] for learner in sorted(learners))
        return _listed([f"{log.names[i]} ({i})" if log.names.get(i, i) != i else i for i in ids])

    unlisted = set(range(len(log.learners))) - matching.pupil_of.keys() - matching.unsure_learners
    if matching.pupils and unlisted:
        logger.warning(
            "No class list has %s who answered: %s. Add them, or spell them as the exports do.",
            *(counted(len(unlisted), "learner"), called(unlisted)),
        )
    if matching.unsure_learners:
        logger.warning(
            "Which pupil on the class list is %s? A name alone does not tell. Give the list a "
            "column of email addresses or ids, as the exports have them. For one pupil in two "
            "classes, write both in one cell, as in 7A|7B.",
            called(matching.unsure_learners),
        )
    if classless:
        logger.warning(
            "No page shows %s, for whom the class list has no class and no answers were found.",
            _listed(classless),
        )


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names[:_MOST_NAMES])) + (" and more" if names[_MOST_NAMES:] else "")
