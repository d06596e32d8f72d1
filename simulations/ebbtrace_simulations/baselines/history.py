"""Counts and gaps that sum up what a learner did before each row. None reads the row's score."""

import numpy as np
import pandas as pd

from ebbtrace.arrays import Floats, Integers
from ebbtrace.logs.log import NO_ITEM, Log
from ebbtrace_simulations.baselines.vocabulary import UNKNOWN, Vocabulary

HISTORY_WIDTH = 15


def history(log: Log) -> Floats:
    """[rows, HISTORY_WIDTH] Sum up the learner's past: on the row's concepts, its item, and all.

    Each has log(1 + n) of the right and wrong answers, of the rows and seconds since the last
    time, and whether there was one. A row with several concepts has their mean.
    """
    # These are the log's own codes, so that the history of a new concept or item counts too.
    codes = Vocabulary(log.concepts, ()).concept_codes(log)
    rows, is_concept = np.arange(len(log)), codes != UNKNOWN
    row = np.nonzero(is_concept)[0]
    on_concepts = pd.DataFrame(_past(log, row, codes[is_concept])).groupby(row).mean()
    on_item = _past(log, rows, log.item) * (log.item != NO_ITEM)[:, None]
    return np.hstack([on_concepts.to_numpy(), on_item, _past(log, rows)])


def _past(log: Log, rows: Integers, *groups: Integers) -> Floats:
    keys = [log.learner[rows], *groups]
    seconds = np.zeros(len(rows)) if log.time is None else log.time[rows]
    gaps = pd.DataFrame({"rows": rows, "seconds": seconds}).groupby(keys).diff()
    counts = log_counts(log.correct[rows], *keys)
    # Seconds span far more powers of ten than the counts do.
    return np.column_stack([counts, np.log1p(gaps.fillna(0)) / [1, 3], gaps["rows"].notna()])


def log_counts(correct: Floats, *groups: Integers) -> Floats:
    """Count the earlier right and wrong answers in each group, as log(1 + n) [answers, 2]."""
    outcomes = pd.DataFrame({"right": correct, "wrong": 1 - correct}).fillna(0)
    keys = [pd.Series(group) for group in groups]
    # Shift before the sum: subtracting afterwards would leave rounding from the answer itself.
    earlier = outcomes.groupby(keys).shift(fill_value=0).groupby(keys).cumsum()
    return np.asarray(np.log1p(earlier.to_numpy()))
