"""How each class did on each question, from which the page picks the hardest."""

import numpy as np
import pandas as pd

from ebbtrace.arrays import ranges
from ebbtrace.logs.log import NO_ITEM
from ebbtrace_client.mastery.standing import Standing
from ebbtrace_client.report import wording

_LEAST_LEARNERS = 5
"""A question that fewer learners met is left out, unless that is over half of the group."""
_HARDEST = 10


def hardest(
    standing: Standing, members: list[int], names: wording.Names
) -> list[dict[str, object]]:
    """List the questions on which these learners' first tries went worst."""
    log = standing.log
    own = ranges(standing.histories.offsets[members], standing.histories.lengths[members])
    own = own[(log.item[own] != NO_ITEM) & ~np.isnan(log.correct[own])]
    columns = {
        "learner": log.learner,
        "item": log.item,
        "right": log.correct,
        "set": log.concept_set,
        "quiz": np.zeros_like(log.item) if log.quiz is None else log.quiz,
    }
    tries = pd.DataFrame({name: column[own] for name, column in columns.items()})
    items = (
        tries.drop_duplicates(["learner", "item"])
        .groupby("item", as_index=False)
        .agg(
            right=("right", "sum"),
            tried=("right", "size"),
            concepts=("set", "first"),
            quiz=("quiz", "first"),
        )
    )
    items = items[items["tried"] >= min(_LEAST_LEARNERS, len(members) / 2)]
    # One right and one wrong answer are added, so that 0 of 20 comes before 0 of 5.
    items = items.assign(ease=(items["right"] + 1) / (items["tried"] + 2))
    worst = items.nsmallest(_HARDEST, "ease")
    return [
        {
            "question": names.question(log.items[item], log.quizzes[quiz] if log.quizzes else ""),
            "concepts": [names.concept(log.concepts[each]) for each in log.concept_sets[concepts]],
            "right": round(right, 1),
            "tried": tried,
        }
        for item, right, tried, concepts, quiz, _ in worst.itertuples(False)
        if right < tried
    ]
