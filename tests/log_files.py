"""Small logs for tests, and a plain view of what was read from them."""

import pandas as pd

from ebbtrace.logs.log import NO_ITEM


def saved(folder, content, name="log.csv"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def frame(**columns):
    """A log with these columns, and the required ones filled in where they are not given."""
    return pd.DataFrame({"learner": "ann", "concept": "sums", "correct": 1} | columns)


def answers(log):
    """Each answer as (learner, concepts, item, correct), in the log's order."""
    return [
        (
            log.learners[learner],
            "|".join(log.concepts[concept] for concept in log.concept_sets[concept_set]),
            None if item == NO_ITEM else log.items[item],
            correct,
        )
        for learner, concept_set, item, correct in zip(
            log.learner, log.concept_set, log.item, log.correct, strict=True
        )
    ]
