"""The groups that the page can show: everyone, each school and each class."""

from collections import defaultdict
from typing import NamedTuple

from ebbtrace_client.mastery.groups import SchoolClass, classes_of
from ebbtrace_client.mastery.standing import Standing


class Group(NamedTuple):
    name: str
    members: list[str]
    classes: dict[SchoolClass, str]
    """The classes within which its members are compared, and what the page calls each."""


def groups(standing: Standing) -> list[Group]:
    """List everyone, then each school and class that the page holds whole and is not everyone."""
    ids, everyone = standing.whole.learners, set(standing.log.learners)
    classes = {each: {ids[n] for n in own} for each, own in classes_of(standing.whole).items()}
    several = len({each.school for each in classes} - {""}) > 1
    names = {each: ", ".join(filter(None, each)) if several else each.name for each in classes}
    named = defaultdict[str, set[str]](set)
    for each, members in classes.items():
        for name in {each.school, names[each]} - {""}:
            named[name] |= members
    parts = [(name, own) for name, own in sorted(named.items()) if own < everyone]
    found = []
    for name, own in [("", everyone), *parts]:
        inside = [each for each, members in classes.items() if members <= own]
        itself = [each for each in inside if classes[each] == own]
        found.append(Group(name, sorted(own), {each: names[each] for each in itself[:1] or inside}))
    return found
