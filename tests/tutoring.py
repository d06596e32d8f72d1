"""Small courses, and learners who are taken through them."""

import numpy as np
import pandas as pd

from devices import DAY, NOW

CHAIN = ["whole numbers", "fractions", "decimals", "percentages", "interest"]
"""Each builds on the one before. Neither this order nor its reverse is the alphabet's."""


def chain(questions=6, **columns):
    """The rows are in reverse, so that only the prerequisites give the order."""
    rows = [
        {"concept": name, "item": f"{name} {number}", "prerequisites": before, "difficulty": number}
        for name, before in zip(CHAIN, ["", *CHAIN], strict=False)
        for number in range(questions)
    ]
    return pd.DataFrame(rows[::-1]).assign(**columns)


def sittings(share_right, seed=0, days=5, each=20):
    """Give the time and the score of each answer, whatever is asked."""
    scores = np.random.default_rng(seed).random((days, each)) < share_right
    return [
        (NOW + DAY * day + 40 * turn, int(scores[day, turn]))
        for day in range(days)
        for turn in range(each)
    ]


def tutored(learner, answers, questions=None):
    asked = []
    for time, score in answers:
        asked.append(learner.next_question(time=time, questions=questions))
        learner.record(*asked[-1], score, time=time)
    return asked


def first_met(asked):
    return list(dict.fromkeys(name for _, concepts in asked for name in concepts))
