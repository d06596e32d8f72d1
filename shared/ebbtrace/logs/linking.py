"""One learner whom different files know differently: by an address, a number, or only a name."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ebbtrace.errors import InputError
from ebbtrace.logs.log import Log
from ebbtrace.names import name_key

BY_NAME = "(name)"
"""As the learner's column, this links the files' learners by their names."""
_REGISTER_DIGITS = 3
_ASK = (
    "Give each learner one id in every file. Outside a private run, you may link them by name with "
    f'--column "learner={BY_NAME}".'
)


class _Mention(NamedTuple):
    kind: int
    """How the file knows the learner: 0 by address, 1 by number, 2 by username, 3 by name."""
    id: str
    name: str
    file: int


def linked(logs: Sequence[Log], by_name: bool) -> list[Log]:
    """Give each learner one id, if names may link them, or else stop where they could.

    Namesakes who have ids stay apart, and a name that could be either of them is asked about.
    """
    renamed = [dict[str, str]() for _ in logs]
    reused, people = _reused_numbers(logs, by_name), defaultdict[str, list[_Mention]](list)
    for file, log in enumerate(logs):
        for id_ in log.learners:
            name = log.names.get(id_, id_)
            if id_ in reused:
                renamed[file][id_] = name
            kind = 3 if id_ in reused or id_ == name else 0 if "@" in id_ else 2 - id_.isdigit()
            people[_person(name)].append(_Mention(kind, id_, name, file))
    for mentions in people.values():
        best, last = min(mentions), max(mentions)
        is_spelt_alike = name_key(best.name) == name_key(last.name)
        if best.kind == last.kind and (best.kind < 3 or is_spelt_alike):
            continue
        # Ids of any kind in one file are different people.
        if last.kind < 3 and all(each.file == best.file for each in mentions):
            continue
        _refuse_doubt(logs, mentions, by_name)
        for each in mentions:
            renamed[each.file][each.id] = best.name if best.kind == 3 else best.id
    return [_with_ids(log, own) if own else log for log, own in zip(logs, renamed, strict=True)]


def _refuse_doubt(logs: Sequence[Log], mentions: list[_Mention], by_name: bool) -> None:
    best, last = min(mentions), max(mentions)
    here, there = logs[last.file].files[0], logs[best.file].files[0]
    for one in mentions:
        others = (m for m in mentions if m.kind == one.kind or m.file == one.file)
        if one.kind < 3 and (
            other := next(
                (m for m in others if m.kind < 3 and name_key(m.id) != name_key(one.id)), None
            )
        ):
            odd = next((each for each in mentions if each.kind != one.kind), last)
            raise InputError(
                f"{logs[odd.file].files[0]}: {odd.name!r} may be {one.id!r} or {other.id!r}, who "
                "have the same name. Write the right one in that row's column of ids, or add a "
                "column headed Email for it. Other rows may leave that empty."
            )
    if not by_name:
        known = "goes by name" if last.kind == 3 else f"is {last.id!r}"
        raise InputError(
            f"{there}: {best.name!r} is {best.id!r} here, and {known} in {here}. {_ASK}"
        )


def _reused_numbers(logs: Sequence[Log], by_name: bool) -> set[str]:
    """Find the short ids that are only places in a register, since files give them other names."""
    called: dict[str, tuple[str, Log]] = {}
    reused = set()
    for log in logs:
        for id_, name in log.names.items():
            earlier, other = called.setdefault(id_, (name, log))
            if len(id_) <= _REGISTER_DIGITS and _person(earlier) != _person(name):
                reused.add(id_)
                if not by_name:
                    raise InputError(
                        f"{log.files[0]}: {name!r} is {id_!r} here, as {earlier!r} is in "
                        f"{other.files[0]}. {_ASK}"
                    )
    # Then none of them is more than that.
    return {id_ for id_ in called if len(id_) <= _REGISTER_DIGITS} if reused else set()


def _person(name: str) -> str:
    last, comma, first = name.partition(",")
    return name_key(f"{first} {last}" if comma else name)


def _with_ids(log: Log, ids: dict[str, str]) -> Log:
    names = {ids.get(id_, id_): log.names.get(id_, id_) for id_ in {*log.names, *ids}}
    return replace(log, learners=tuple(ids.get(id_, id_) for id_ in log.learners), names=names)
