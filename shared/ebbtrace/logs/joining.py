"""One log from several files' logs."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ebbtrace import limits
from ebbtrace.arrays import Integers
from ebbtrace.errors import InputError
from ebbtrace.logs.concepts import RowConcepts
from ebbtrace.logs.formats.header import NO_VOTE
from ebbtrace.logs.log import NO_ITEM, Log
from ebbtrace.logs.schools import NO_CLASS, NO_SCHOOL
from ebbtrace.names import commonest

_Names = tuple[tuple[str, ...], Integers]


def joined(logs: Sequence[Log], curriculum: Collection[str], private: bool, exact_ids: bool) -> Log:
    """Put the logs' answers one after another, under names that are spelt alike in all."""
    _refuse_uneven(logs, "time", lambda log: log.time)
    _refuse_uneven(logs, "split", lambda log: log.is_test)
    own_learners = [(log.learners, log.learner) for log in logs]
    spelling = {} if exact_ids else commonest(_uses(own_learners))
    if private:
        _refuse_two_spellings(logs, spelling)
    learners, learner = _renumbered(own_learners, spelling)
    items, item = _renumbered([(log.items, log.item) for log in logs], {})
    schools, school = _groups(logs, [(log.schools, log.school) for log in logs], NO_SCHOOL)
    classes, class_ = _groups(logs, [(log.classes, log.class_) for log in logs], NO_CLASS)
    own_quizzes = [(log.quizzes, log.quiz) for log in logs]
    quizzes, quiz = _groups(logs, own_quizzes, "", respell=False)

    def stacked(name: str, absent: float = 0) -> Any:
        columns = [getattr(log, name) for log in logs]
        if all(column is None for column in columns):
            return None
        filled = zip(columns, logs, strict=True)
        return np.concatenate([np.full(len(log), absent) if c is None else c for c, log in filled])

    whole = Log(
        learners=learners,
        concepts=(),
        concept_sets=(),
        items=items,
        schools=schools,
        learner=learner,
        concept_set=stacked("concept_set"),
        item=item,
        correct=stacked("correct"),
        row=stacked("row"),
        time=stacked("time"),
        intensity=stacked("intensity", absent=1),
        school=school,
        is_test=stacked("is_test"),
        classes=classes,
        class_=class_,
        quizzes=quizzes,
        quiz=quiz,
        utc_offset=stacked("utc_offset"),
        file=np.repeat(np.arange(len(logs)), [len(log) for log in logs]),
        files=tuple(log.files[0] for log in logs),
        names={spelling.get(id_, id_): name for log in logs for id_, name in log.names.items()},
        columns={role: name for log in reversed(logs) for role, name in log.columns.items()},
        skipped=dict(sum((Counter(log.skipped) for log in logs), Counter[str]())),
        unread_columns={name: why for log in logs for name, why in log.unread_columns.items()},
        unread_sheets={name: why for log in logs for name, why in log.unread_sheets.items()},
        merged=sum(log.merged for log in logs),
        notes=tuple(dict.fromkeys(note for log in logs for note in log.notes)),
    )
    # A concept that the curriculum lists is spelt already, and must draw no other to its spelling.
    uses = Counter(name for log in logs for name in log.concepts if name not in curriculum)
    usual = commonest(uses)
    whole = RowConcepts.joined([RowConcepts.of(log, usual) for log in logs]).on(whole)
    limits.check_names("The log", concepts=len(whole.concepts), items=len(items))
    return replace(whole, files=_told_apart(whole.files))


def _told_apart(files: tuple[str, ...]) -> tuple[str, ...]:
    uses = Counter(files)
    return tuple(f"{name} {n}" if uses[name] > 1 else name for n, name in enumerate(files, 1))


def _refuse_uneven(logs: Sequence[Log], role: str, column: Callable[[Log], object]) -> None:
    having = {column(log) is not None: log.files[0] for log in logs}
    if len(having) > 1:
        raise InputError(
            f"{having[True]} has a {role} column, and {having[False]} has none. "
            f"Add one to it, or pass --column {role}= to do without."
        )


def _refuse_two_spellings(logs: Sequence[Log], spelling: dict[str, str]) -> None:
    for log in logs:
        for code, name in enumerate(log.learners):
            if spelling.get(name, name) != name:
                raise InputError(
                    f"{log.place(int(np.argmax(log.learner == code)))}: {name!r} is also written "
                    f"{spelling[name]!r}. {NO_VOTE} If they are one learner, write them alike. "
                    f'If they are two, pass --column "learner={log.columns["learner"]}".'
                )


def _uses(parts: Sequence[_Names]) -> Counter[str]:
    uses = Counter[str]()
    for names, codes in parts:
        uses.update(dict(zip(names, np.bincount(codes).tolist(), strict=True)))
    return uses


def _renumbered(parts: Sequence[_Names], spelling: dict[str, str]) -> _Names:
    respelt = [[spelling.get(name, name) for name in names] for names, _ in parts]
    every = {name: code for code, name in enumerate(sorted(set[str]().union(*respelt)))}
    # The appended code is what NO_ITEM, being −1, selects.
    codes = [
        np.array([*map(every.get, names), NO_ITEM])[own]
        for names, (_, own) in zip(respelt, parts, strict=True)
    ]
    return tuple(every), np.concatenate(codes)


def _groups(
    logs: Sequence[Log],
    parts: Sequence[tuple[tuple[str, ...], Integers | None]],
    none: str,
    respell: bool = True,
) -> tuple[tuple[str, ...], Integers | None]:
    if all(codes is None for _, codes in parts):
        return (), None
    filled = [
        ((none,), np.zeros(len(log), np.int64)) if codes is None else (names, codes)
        for log, (names, codes) in zip(logs, parts, strict=True)
    ]
    return _renumbered(filled, commonest(_uses(filled)) if respell else {})
