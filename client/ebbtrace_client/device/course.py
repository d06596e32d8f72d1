"""What a bundle says of its course: the order of teaching, prerequisites and questions."""

import heapq
from collections.abc import Iterable
from typing import Any

from ebbtrace.model.curriculum import Curriculum
from ebbtrace.names import in_course_order


def described(curriculum: Curriculum) -> dict[str, Any]:
    """Give the manifest's `course`. It has lists of rows, as JavaScript reorders keys like "7"."""
    stated, links = curriculum.stated, curriculum.links
    concepts = in_course_order(curriculum.concepts, stated.concepts)
    before = _taught(concepts, curriculum.prerequisites)
    place = {name: number for number, name in enumerate(before)}
    items = in_course_order([item for item in curriculum.items if links.get(item)], stated.items)
    if stated.wording:
        # A log brings back questions that were withdrawn, and nothing says how to ask them.
        items = [item for item in stated.items if links.get(item)]
    items.sort(key=lambda item: max(map(place.__getitem__, links[item])))
    wording = [(item, stated.wording[item]) for item in items if item in stated.wording]
    return {
        "concepts": list(before.items()),
        "questions": [(item, links[item]) for item in items],
        "wording": [(item, words.model_dump()) for item, words in wording],
    }


def _taught(names: list[str], pairs: Iterable[tuple[str, str]] | None) -> dict[str, list[str]]:
    """Give each concept's prerequisites, keeping the order of `names` as far as those allow.

    A circle is cut before its earliest concept, or nothing in it could ever be taught.
    """
    place = {name: number for number, name in enumerate(names)}
    needs, follows = ({name: list[str]() for name in names} for _ in range(2))
    for concept, prerequisite in pairs or ():
        if concept != prerequisite:
            needs[concept].append(prerequisite)
            follows[prerequisite].append(concept)
    waiting = {name: len(needs[name]) for name in names}
    ready, taught = [place[name] for name in names if not needs[name]], dict[str, list[str]]()
    while waiting:
        name = names[heapq.heappop(ready)] if ready else _in_a_circle(waiting, needs, place)
        taught[name] = [prerequisite for prerequisite in needs[name] if prerequisite in taught]
        del waiting[name]
        for later in filter(waiting.__contains__, follows[name]):
            waiting[later] -= 1
            if not waiting[later]:
                heapq.heappush(ready, place[later])
    return taught


def _in_a_circle(
    waiting: dict[str, int], needs: dict[str, list[str]], place: dict[str, int]
) -> str:
    name, path = next(iter(waiting)), dict[str, int]()
    while name not in path:
        path[name] = len(path)
        name = next(filter(waiting.__contains__, needs[name]))
    return min(list(path)[path[name] :], key=place.__getitem__)
