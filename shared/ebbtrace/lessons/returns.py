"""The lessons that return to a concept, each with what was known of the learner before it."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ebbtrace.arrays import Floats, Integers
from ebbtrace.engine.marked import Marked
from ebbtrace.lessons.reader import Reader
from ebbtrace.lessons.shown import LESSON_BREAK, Outlook

_RETURN_WEIGHT = 3.0
"""New questions that go better may be easier, or the class may have learnt. So they count more."""


class Returns(NamedTuple):
    """Each lesson's first answers on each practised concept, with the learner as they were before.

    Answers that share a time are all first.
    """

    outlook: Outlook
    days: Floats
    """The days of rest before the lesson."""
    correct: Floats
    ease: Floats
    """The ease of the question that was asked."""
    learner: Integers
    answer: Integers
    """The answer's place in the log."""
    begin: Integers
    """The place of the lesson's first row."""
    last: Integers
    """The place of the learner's last answer on the concept before the lesson."""
    trend: Floats
    """[K] How much a concept's ease rises when the answers of such lessons count more."""


def returns_in(reader: Reader, answers: Marked) -> Returns:
    """Find where a lesson comes back to a concept that the learner answered in an earlier one."""
    whose = np.repeat(np.arange(len(answers.lengths)), answers.lengths)
    begins = np.flatnonzero((answers.pause > LESSON_BREAK) | (np.diff(whose, prepend=-1) != 0))
    answer, concept = answers.entries()
    pair = whose[answer].astype(np.int64) * len(reader.is_known) + concept
    order = np.argsort(pair, kind="stable")
    answer, concept, pair = answer[order], concept[order], pair[order]
    begin = begins[np.searchsorted(begins, answer, "right") - 1]

    is_new_pair = np.diff(pair, prepend=-1) != 0
    opens = is_new_pair | (np.diff(begin, prepend=-1) != 0)
    first = np.maximum.accumulate(opens * np.arange(len(opens)))
    moment = np.cumsum(answers.pause != 0)[answer]
    is_return = ~is_new_pair[first]
    typical, count = expit(answers.ease[answer]), len(reader.is_known)

    def mean_ease(weights: Floats) -> Floats:
        right, wrong = (np.bincount(concept, weights * p, count) for p in (typical, 1 - typical))
        return np.asarray(np.log((right + 1) / (wrong + 1)))

    trend = mean_ease(np.where(is_return, _RETURN_WEIGHT, 1)) - mean_ease(np.ones(len(answer)))
    kept = is_return & (moment == moment[first])
    last, answer, begin = answer[first[kept] - 1], answer[kept], begin[kept]

    learner = whose[answer]
    outlook = reader.outlook(answers, learner, begin - answers.offsets[learner], concept[kept])
    return Returns(
        outlook,
        answers.pause[begin],
        answers.correct[answer],
        answers.ease[answer],
        learner,
        answer,
        begin,
        last,
        trend,
    )
