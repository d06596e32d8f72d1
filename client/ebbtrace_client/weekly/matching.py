"""Which learner of the log is which pupil of the class lists. Nobody is matched on a guess."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from ebbtrace.logs.log import Log
from ebbtrace_client.mastery.groups import groups_of
from ebbtrace_client.weekly.class_lists import Pupil


class Matching:
    """Learners are numbered as in the log, and pupils as in `pupils`."""

    def __init__(self, log: Log, rows: Sequence[Pupil]) -> None:
        self.pupils = _people(rows)
        self.pupil_of: dict[int, int] = {}
        self.unsure_learners: set[int] = set()
        self.unsure_pupils: set[int] = set()
        self._ids = [learner.casefold() for learner in log.learners]
        self._names = [log.names.get(learner, learner) for learner in log.learners]
        self._classes = [{name.casefold() for name in own} for own in groups_of(log, "class")]
        self._match_ids()
        self._match_names(_in_order)
        self._match_names(_loosely)

    def _match_ids(self) -> None:
        having = defaultdict[str, list[int]](list)
        for index, pupil in enumerate(self.pupils):
            # A column headed `Student` may hold addresses.
            for id_ in pupil.ids | ({pupil.name.casefold()} if "@" in pupil.name else set()):
                having[id_].append(index)
        for learner, id_ in enumerate(self._ids):
            name = "" if self._names[learner].casefold() == id_ else self._names[learner]
            fitting = [i for i in having[id_] if _is_same(id_, name, self.pupils[i].name)]
            if len(fitting) == 1:
                self.pupil_of[learner] = fitting[0]

    def _match_names(self, key: Callable[[str], tuple[str, ...]]) -> None:
        namesakes = defaultdict[tuple[str, ...], tuple[list[int], list[int]]](lambda: ([], []))
        for learner, name in enumerate(self._names):
            if learner not in self.pupil_of and learner not in self.unsure_learners:
                namesakes[key(name)][0].append(learner)
        taken = {*self.pupil_of.values(), *self.unsure_pupils}
        for index, pupil in enumerate(self.pupils):
            if index not in taken and key(pupil.name):
                namesakes[key(pupil.name)][1].append(index)
        for learners, pupils in namesakes.values():
            self._settle(learners, pupils)

    def _settle(self, learners: list[int], pupils: list[int]) -> None:
        """Match those who share a name, as far as their classes and addresses leave no choice."""
        if not (learners and pupils):
            return
        fitting = {learner: self._possible(learner, pupils) for learner in learners}
        for own in set(fitting.values()):
            rivals = [learner for learner in learners if set(fitting[learner]) & set(own)]
            # Which is which does not matter, if all have answered and are in the same class.
            is_one_class = len({self.pupils[index].classes for index in own}) == 1
            if is_one_class and [fitting[learner] for learner in rivals] == [own] * len(own):
                self.pupil_of.update(zip(rivals, own, strict=True))
        if left := set(learners) - self.pupil_of.keys():
            others = set(pupils) - set(self.pupil_of.values())
            self.unsure_pupils |= others
            self.unsure_learners |= left if others else set()

    def _possible(self, learner: int, pupils: list[int]) -> tuple[int, ...]:
        if "@" in self._ids[learner]:  # Had it been the pupil's, it would have matched already.
            pupils = [i for i in pupils if not any("@" in id_ for id_ in self.pupils[i].ids)]
        classes = self._classes[learner]
        alike = [i for i in pupils if classes & set(map(str.casefold, self.pupils[i].classes))]
        return tuple(alike or pupils)


def _people(rows: Sequence[Pupil]) -> list[Pupil]:
    """Join the rows that are one person: in two classes, or on two copies of a list."""
    people: list[Pupil] = []
    known: dict[object, int] = {}
    turns = defaultdict[object, int](int)
    for row in rows:
        name, telling = _in_order(row.name), [id_ for id_ in row.ids if not _is_count(id_)]
        # Two equal rows of one list are two pupils, whom a second copy of it repeats.
        turns[row] += 1
        keys: list[object] = [id_ if "@" in id_ else (id_, name) for id_ in sorted(telling)]
        keys = keys or [(name, row.ids, row.classes, turns[row])]
        index = next((known[key] for key in keys if key in known), len(people))
        if index == len(people):
            people.append(row)
        same = people[index]
        ids, classes = same.ids | row.ids, same.classes | row.classes
        people[index] = replace(same, ids=ids, classes=classes - {""} or classes)
        known |= dict.fromkeys(keys, index)
    return people


def _is_count(id_: str) -> bool:
    """Say whether an id may be only a place in the register."""
    return id_.isdigit() and len(id_) <= 3


def _is_same(id_: str, name: str, other: str) -> bool:
    """Say whether two who share an id are one. Each system has its own numbers."""
    if "@" in id_ or not (name and other):
        return True
    words, others = _loosely(name), _loosely(other)
    return words == others if _is_count(id_) else not set(words).isdisjoint(others)


def _in_order(name: str) -> tuple[str, ...]:
    last, _, first = unicodedata.normalize("NFC", name).casefold().partition(",")
    return tuple(f"{first} {last}".split())


def _loosely(name: str) -> tuple[str, ...]:
    """Reduce a name to its words, in any order and without Latin accents or punctuation."""
    bare = re.sub("[\u0300-\u036f'’ʼ]", "", unicodedata.normalize("NFKD", name)).casefold()
    return tuple(sorted(filter(None, re.split(r"[\s,.-]+", bare))))
