"""The questions that a tutor may choose from, laid out for the graph `choice`."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from .arguments import Question, checked_concepts, checked_item
from .bundle import Bundle, Values
from .sealing import InputError

_ADVICE = 'Give the questions as names, or as pairs: [("q17", ["fractions"])].'


class Pool:
    def __init__(self, bundle: Bundle, questions: Sequence[Question]) -> None:
        groups: dict[tuple[str, ...], int] = {}
        group = [groups.setdefault(concepts, len(groups)) for _, concepts in questions]
        numbers: dict[str, int] = {}
        members = [
            [numbers.setdefault(bundle.concept_named(name), len(numbers)) for name in names]
            for names in map(checked_concepts, groups)
        ]
        width = max(map(len, members))
        self.questions, self.concepts = questions, list(numbers)
        self.items = [checked_item(item) and bundle.item_named(item or "") for item, _ in questions]
        self.values: Values = {
            "group": np.array(group, np.int64),
            "members": np.array([row + row[:1] * (width - len(row)) for row in members], np.int64),
            "item": bundle.item_values(self.items),
            **_prerequisites(bundle, numbers),
        }


def pool_of(bundle: Bundle, questions: Iterable[str | tuple[str | None, Iterable[str]]]) -> Pool:
    """Check what an app passed in. A list that it passes again is not laid out again."""
    try:
        pairs = [_named(bundle, each) if isinstance(each, str) else each for each in questions]
        given = tuple([(item, _frozen(concepts)) for item, concepts in pairs])
        if given and not isinstance(questions, str):
            return _pool(bundle, given)
    except InputError:
        raise
    except (TypeError, ValueError):
        raise InputError(_ADVICE) from None
    raise InputError(f"There is no question to choose from. {_ADVICE}")


@lru_cache(4)
def whole_course(bundle: Bundle) -> Pool:
    """Give the bundle's questions or, if it has none, an unnamed one on each concept."""
    unnamed = [(None, (name,)) for name in bundle.prerequisites]
    return Pool(bundle, [(item, tuple(own)) for item, own in bundle.questions.items()] or unnamed)


_pool = lru_cache(4)(Pool)


def _named(bundle: Bundle, item: str) -> tuple[str, Iterable[str]]:
    if not (concepts := bundle.questions.get(bundle.item_named(item))):
        raise InputError(f"The bundle has no question {item!r}. {_ADVICE}")
    return item, concepts


def _frozen(concepts: Iterable[str]) -> tuple[str, ...]:
    return checked_concepts(concepts) if isinstance(concepts, str) else tuple(concepts)


def _prerequisites(bundle: Bundle, numbers: dict[str, int]) -> Values:
    """A prerequisite that has no question here cannot be learnt, so its own stand in for it."""
    nearest: dict[str, set[int]] = {}
    pairs = []
    for name, before in bundle.prerequisites.items():
        needed = {number for each in before for number in nearest[each]}
        nearest[name] = {numbers[name]} if name in numbers else needed
        if name in numbers:
            pairs += [(numbers[name], number) for number in sorted(needed)]
    later, earlier = np.array(pairs, np.int64).reshape(-1, 2).T.copy()
    return {"later": later, "earlier": earlier}
