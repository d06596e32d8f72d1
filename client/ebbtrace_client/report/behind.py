"""Who is behind their class by more than luck, from the marks alone."""

from typing import NamedTuple

import numpy as np
from scipy.special import betainc

from ebbtrace.arrays import Flags, Floats, Integers
from ebbtrace.logs.log import NO_ITEM
from ebbtrace_client.report.marks import Cells, Marks

_LEAST_CLASS = 5
_LEAST_CLASSMATES = 3
"""A concept that fewer classmates answered says nothing of who is behind."""
_PRIOR_CLASSMATES = 2
"""A thin mean is drawn towards the wider one, as if so many more classmates had scored that."""
_MOST_QUESTIONS = 25
"""One concept counts as at most so many questions, however long it was drilled."""
_PASS_MARK = 0.5
_MATTERS = 0.1
_LUCK = 0.05
_FAR_OUT = 0.01
"""How often luck alone may put anyone in a class far out, overall or on a concept."""
_USUAL_SPREAD = 0.15
"""The standard deviation of learners' true gaps in an ordinary class."""
_SURE = (0.05, 0.95)
"""Anyone may slip, even on a question that every classmate got right."""


class Behind(NamedTuple):
    learner: int
    shortfall: float
    """How far below the class they are overall, after allowing for few answers."""
    marks: float
    classmates: float
    """What classmates scored on the same questions."""
    concept: int | None
    """The one concept that `marks` and `classmates` are about, or None for all their work."""


class Comparison(NamedTuple):
    behind: list[Behind]
    """Worst first."""
    failed: list[int]
    """The concepts that most of the class failed, which put nobody behind."""
    alone: list[int]
    """The learners who have too few classmates to be compared with."""


class _Work(NamedTuple):
    """Some work of each learner, beside what classmates scored on the same questions."""

    learner: Integers
    concept: Integers
    marks: Floats
    classmates: Floats
    questions: Floats
    share: Floats
    """The part of those questions that no other concept counts too."""
    variance: Floats
    """Of one question's score."""

    def joined(self, cells: Cells, weights: Floats) -> "_Work":
        return _Work(
            self.learner[cells.first],
            self.concept[cells.first],
            cells.mean(self.marks, weights),
            cells.mean(self.classmates, weights),
            cells.sum(weights),
            cells.mean(self.share, weights),
            cells.mean(self.variance, weights),
        )

    @property
    def noise(self) -> Floats:
        return self.variance / self.questions

    def shortfall(self, spread: float) -> Floats:
        """Shrink each gap, as befits learners whose true gaps have this standard deviation."""
        return (self.classmates - self.marks) * spread**2 / (spread**2 + self.noise)

    def luck(self) -> Floats:
        """Give the chance of marks this low. A normal tail would be far too thin on easy work."""
        expected = self.classmates.clip(*_SURE)
        tries = expected * (1 - expected) / self.noise
        right = tries * self.marks
        return np.asarray(betainc(tries - right + 0.5, right + 0.5, 1 - expected))

    def is_far_out(self) -> Flags:
        """Mark the gaps that luck would not give even once among all of these."""
        is_rare = self.luck() < _FAR_OUT / len(self.learner)
        return is_rare & (self.shortfall(_USUAL_SPREAD) >= _MATTERS)

    def spread(self) -> float:
        """Estimate how far learners truly differ, less what luck may have added."""
        weights = 1 / (self.noise + _USUAL_SPREAD**2) ** 2
        # One learner who is far out must not make the others' luck look real.
        squares = np.minimum((self.classmates - self.marks) ** 2, 3**2 * self.noise)
        excess = weights @ (squares - self.noise)
        by_luck = np.sqrt(2 * ((weights * self.noise) ** 2).sum())
        return float(np.sqrt(max(excess - 0.5 * by_luck, 0) / weights.sum()))


def compare(marks: Marks, members: list[int]) -> Comparison:
    """Compare the learners of one class, whose marks these are."""
    if len(members) < _LEAST_CLASS or not len(marks.score):
        return Comparison([], [], members)
    pairs = Cells(marks.learner, marks.concept)
    concept = marks.concept[pairs.first]
    failures = np.bincount(concept, pairs.mean(marks.score) < _PASS_MARK)
    is_failed, is_shared = failures > len(members) / 2, np.bincount(concept) > _LEAST_CLASSMATES
    alone = np.setdiff1d(members, marks.learner[pairs.first][is_shared[concept]])
    counted = marks.take((is_shared & ~is_failed)[marks.concept])
    behind = _behind(_by_concept(counted)) if len(counted.score) else []
    return Comparison(behind, np.flatnonzero(is_failed).tolist(), alone.tolist())


def most_listed(learners: int) -> int:
    return max(learners // 5, 1)


def _behind(concepts: _Work) -> list[Behind]:
    overall = concepts.joined(Cells(concepts.learner), concepts.questions * concepts.share)
    # In a class whose learners are alike the spread is near 0, so only the far out are left.
    is_low = (overall.shortfall(overall.spread()) >= _MATTERS) & (overall.luck() < _LUCK)
    shortfall = dict(zip(overall.learner.tolist(), overall.shortfall(_USUAL_SPREAD), strict=True))
    found: dict[int, Behind] = {}
    for work, chosen in (
        (overall, is_low | overall.is_far_out()),
        (concepts, concepts.is_far_out()),
    ):
        for at in np.flatnonzero(chosen)[work.luck()[chosen].argsort()]:
            learner = int(work.learner[at])
            concept = None if work is overall else int(work.concept[at])
            figures = map(float, (shortfall[learner], work.marks[at], work.classmates[at]))
            found.setdefault(learner, Behind._make((learner, *figures, concept)))
    return sorted(found.values(), key=lambda each: (-each.shortfall, each.learner))


def _by_concept(marks: Marks) -> _Work:
    """Set each learner's marks on each concept beside their classmates' on the same questions."""
    tries = Cells(marks.learner, marks.concept, marks.item)
    learner, concept, item = (
        each[tries.first] for each in (marks.learner, marks.concept, marks.item)
    )
    score, pairs = tries.mean(marks.score), Cells(learner, concept)
    # Tries at one question count once. Answers that name no question are taken to differ.
    questions = np.where(item == NO_ITEM, tries.size, 1.0)

    own = pairs.mean(score, questions)
    on_concept, _ = _classmates(Cells(concept[pairs.first]), own, (own.sum() + 1) / (len(own) + 2))
    asked = Cells(concept, item)
    classmates, count = _classmates(asked, score, on_concept[pairs.cell])

    # Part marks vary less than right and wrong do. The classmates' mean has luck of its own.
    partial = asked.others(tries.mean(marks.score * (1 - marks.score))) / count
    expected = classmates.clip(*_SURE)
    binary = expected * (1 - expected)
    variance = np.maximum(binary - partial, binary / 10) * (1 + 1 / count)
    work = _Work(learner, concept, score, classmates, questions, tries.mean(marks.share), variance)
    work = work.joined(pairs, questions)
    return work._replace(questions=np.minimum(work.questions, _MOST_QUESTIONS))


def _classmates(cells: Cells, scores: Floats, wider: Floats | float) -> tuple[Floats, Floats]:
    """Give each entry the mean of the others in its cell, and how many scores that rests on."""
    count = (cells.size[cells.cell] - 1 + _PRIOR_CLASSMATES).astype(float)
    return (cells.others(scores) + _PRIOR_CLASSMATES * wider) / count, count
