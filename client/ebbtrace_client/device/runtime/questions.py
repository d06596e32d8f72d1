"""The questions that a tutor may choose from, laid out for the graph `choice`."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from .arguments import checked_concepts, checked_item
from .bundle import Bundle, Values
from .sealing import InputError

Questions = Iterable[str | tuple[str | None, Iterable[str]]] | Mapping[str, Iterable[str]]
_ADVICE = 'Give the questions as names, or as pairs: [("q17", ["fractions"])].'
_PLENTY = 1000


class Pool:
    def __init__(
        self, bundle: Bundle, items: Sequence[Any], sets: Sequence[tuple[str, ...]]
    ) -> None:
        # An app may pass thousands with every call, so sound ones are not checked one by one.
        if "" in items or not {str, type(None)}.issuperset(map(type, items)):
            items = list(map(checked_item, items))
        self.given, self.sets = items, sets
        groups = {names: number for number, names in enumerate(dict.fromkeys(self.sets))}
        numbers: dict[str, int] = {}
        members = [
            [numbers.setdefault(bundle.concept_named(name), len(numbers)) for name in names]
            for names in map(checked_concepts, groups)
        ]
        width, named = max(map(len, members)), bundle.item_named
        self.items, self.concepts = [item and named(item) for item in items], list(numbers)
        group = np.fromiter(map(groups.__getitem__, self.sets), np.int64)
        # A question without a name stands for any number of them.
        counts = np.bincount(group, [1 if item else _PLENTY for item in items])
        supply = np.bincount(np.concatenate(members), counts.repeat(list(map(len, members))))
        self.values: Values = {
            "group": group,
            "supply": supply.astype(np.float32),
            "members": np.array([row + row[:1] * (width - len(row)) for row in members], np.int64),
            "item": bundle.item_values(self.items),
            **_prerequisites(bundle, numbers),
        }

    def question(self, number: int) -> tuple[str | None, list[str]]:
        return self.given[number], list(checked_concepts(self.sets[number]))


# An app mostly passes the same questions again.
_laid_out = lru_cache(4)(Pool)


def pool_of(bundle: Bundle, questions: Questions) -> Pool:
    """Check what an app passed in."""
    known, named = bundle.questions, bundle.item_named
    try:
        listed = questions.items() if isinstance(questions, Mapping) else questions
        pairs = [(q, known[named(q)]) if isinstance(q, str) else q for q in listed]
        if pairs:
            # A lone name, which would be taken for its letters, is refused.
            sets = [checked_concepts(c) if isinstance(c, str) else tuple(c) for _, c in pairs]
            return _laid_out(bundle, tuple([item for item, _ in pairs]), tuple(sets))
    except InputError:
        raise
    except (KeyError, TypeError, ValueError) as error:
        is_unknown = isinstance(error, KeyError) and not isinstance(questions, str)
        cause = f"The bundle has no question {error}. " if is_unknown else ""
        raise InputError(cause + _ADVICE) from None
    raise InputError(f"There is no question to choose from. {_ADVICE}")


@lru_cache(4)
def whole_course(bundle: Bundle) -> Pool:
    """Give the bundle's questions or, if it has none, an unnamed one on each concept."""
    return pool_of(bundle, bundle.questions or [(None, [name]) for name in bundle.prerequisites])


def _prerequisites(bundle: Bundle, numbers: dict[str, int]) -> Values:
    """A prerequisite that has no question here cannot be learnt, so its own stand in for it."""
    nearest: dict[str, set[int]] = {}
    pairs = []
    for name, before in bundle.prerequisites.items():
        if before:
            needed = {numbers[each] for each in before if each in numbers}
            needed.update(*(nearest.get(each, ()) for each in before))
            if name in numbers:
                pairs += [(numbers[name], number) for number in sorted(needed)]
            else:
                nearest[name] = needed
    later, earlier = np.array(pairs, np.int64).reshape(-1, 2).T.copy()
    return {"later": later, "earlier": earlier}
