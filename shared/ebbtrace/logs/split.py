"""What a log's own `split` column means for training and for scoring.

A log with only one kind of row was chosen by whoever gave it, and is taken whole.
"""

from dataclasses import replace

from ebbtrace.arrays import Flags
from ebbtrace.errors import InputError
from ebbtrace.logs.log import Log
from ebbtrace.progress import logger

_TO_IGNORE = "To use every row, add `--column split=`."


def training_rows(log: Log) -> Log:
    if log.is_test is None or not log.is_test.any():
        return log
    if log.is_test.all():
        logger.warning("Training on rows that are all marked `test`. They can no longer test it.")
        return log
    _need_answers(log, ~log.is_test, "train")
    counts = (~log.is_test).sum(), log.is_test.sum()
    logger.warning(
        "Training on the %d rows marked `train`, and not on the %d marked `test`. %s",
        *(*counts, _TO_IGNORE),
    )
    return log.select(~log.is_test)


def rows_to_score(log: Log) -> Flags | None:
    """Flag the test rows, or give None if every row is scored."""
    if log.is_test is None or log.is_test.all():
        return None
    if not log.is_test.any():
        logger.warning("Every row is marked `train`, so these scores may flatter the model.")
        return None
    _need_answers(log, log.is_test, "test")
    logger.warning(
        "Scoring the %d rows marked `test`, with each learner's earlier rows as history. %s",
        *(log.is_test.sum(), _TO_IGNORE),
    )
    return log.is_test


def without_split(log: Log) -> Log:
    """Give a log for a model that is to be used, and so learns from every row."""
    return replace(log, is_test=None)


def _need_answers(log: Log, rows: Flags, mark: str) -> None:
    if not log.is_answer[rows].any():
        raise InputError(f"The rows marked `{mark}` are all study rows. {_TO_IGNORE}")
