"""Dividing a log: into training, validation and held-out answers, and among schools."""

import warnings
from numbers import Integral
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ebbtrace.arrays import Flags, Floats, Integers
from ebbtrace.choices import Partition, SplitBy, check_choice
from ebbtrace.errors import InputError
from ebbtrace.logs.log import Log, refuse_only_study

DEFAULT_SCHOOLS = 10
_MOST_FOLDS = 100


class Fold(NamedTuple):
    """The rows that train a model, and those that score it. Rows after a test period do neither."""

    is_training: Flags
    is_test: Flags


def held_out(log: Log, seed: int, split: SplitBy | None = None) -> Flags:
    """Flag a fifth of the learners, the latest fifth of the answers, or a fifth of the questions.

    Without a `split`, flag the rows marked `test` or, without that column, split by learner.
    """
    _check(log, split, None)
    if log.is_test is not None:
        if log.is_test.all() or not log.is_test.any():
            raise InputError("The split column needs both train and test rows. Or remove it.")
        is_test = log.is_test
    elif split == "time":
        is_test = _periods(log, [0.8]) == 1
    else:
        place, count = _shuffled(log, seed, split, 2)
        is_test = (place >= 0) & (place < max(count // 5, 1))
    return _with_answers(log, Fold(~is_test, is_test)).is_test


def folds_of(log: Log, seed: int, split: SplitBy | None, folds: int | None) -> list[Fold]:
    """Divide a log for cross-validation or, without `folds`, once, as `held_out` does.

    By time there is one period more than there are folds, and each trains on those before it.
    """
    if folds is None:
        is_test = held_out(log, seed, split)
        return [Fold(~is_test, is_test)]
    _check(log, split, folds)
    if split == "time":
        period = _periods(log, [(each + 1) / (folds + 1) for each in range(folds)])
        found = [Fold(period <= each, period == each + 1) for each in range(folds)]
    else:
        place = _shuffled(log, seed, split, folds)[0]
        tests = ((place >= 0) & (place % folds == each) for each in range(folds))
        found = [Fold(~is_test, is_test) for is_test in tests]
    return [_with_answers(log, fold) for fold in found]


def _check(log: Log, split: SplitBy | None, folds: int | None) -> None:
    refuse_only_study(log)
    if split is not None:
        check_choice("--split", split, SplitBy)
    if folds is not None and not (isinstance(folds, Integral) and 2 <= folds <= _MOST_FOLDS):
        raise InputError(f"--folds is a whole number from 2 to {_MOST_FOLDS}, not {folds!r}.")
    if log.is_test is not None and (split or folds):
        option = "--split" if split else "--folds"
        raise InputError(
            f"The log's split column says which rows to hold out, and so does {option}. "
            f'Drop {option}, or turn the column off with --column split= (columns={{"split": ""}}).'
        )


def _with_answers(log: Log, fold: Fold) -> Fold:
    if not all(log.is_answer[rows].any() for rows in fold):
        raise InputError(
            "The training or the held-out rows are all study rows. "
            "Add a split column that puts answers in both train and test."
        )
    return fold


def _shuffled(log: Log, seed: int, split: SplitBy | None, least: int) -> tuple[Integers, int]:
    """Give each row its learner's or question's place in a random order, and count those.

    A row without a question has the place −1.
    """
    by_question = split == "question"
    count, codes = (len(log.items), log.item) if by_question else (len(log.learners), log.learner)
    if by_question and not count:
        raise InputError(
            "--split question needs an item column. Name it with --column item=NAME, "
            "or use --split learner."
        )
    if count == 1:
        unit = split or "learner"
        raise InputError(f"One {unit} is too few to hold any out. Use `ebbtrace fit` instead.")
    if count < least:
        raise InputError(f"The log has {count} {split or 'learner'}s. Use at most --folds {count}.")
    return np.append(np.random.default_rng(seed).permutation(count), -1)[codes], count


def _periods(log: Log, shares: list[float]) -> Integers:
    """Number the periods that begin once each share of the answers has been given.

    One calendar serves all learners, so that no training answer is later than a held-out one, and
    answers that share a time stay together. Without times, each learner's own order stands in.
    """
    when = log.time
    if when is None:
        turn = np.arange(len(log)) - np.searchsorted(log.learner, log.learner)
        when = turn / np.bincount(log.learner)[log.learner]
    moments = np.unique(when[log.is_answer])
    if len(moments) <= len(shares):
        fewer = ", or fewer --folds" * (len(shares) > 1)
        raise InputError(
            f"--split time needs answers at {len(shares) + 1} different times or more, and this "
            f"log has {len(moments)}. Use --split learner{fewer}."
        )
    wanted = np.searchsorted(moments, np.quantile(when[log.is_answer], shares, method="higher"))
    # Where many answers share a time, the cuts move apart so that no period is empty.
    earlier = np.arange(len(shares))
    first = np.maximum.accumulate((wanted - earlier).clip(1, len(moments) - len(shares))) + earlier
    return np.searchsorted(moments[first], when, side="right")


def set_aside(log: Log, seed: int) -> tuple[Log, Log]:
    """Split a baseline's log into nine tenths of the learners to train and the rest to validate."""
    if len(log.learners) < 2:
        raise InputError(
            "Best-LR, DKT and attention need two training learners or more, to choose their "
            "settings on one. Use a larger log, or leave them out with --models."
        )
    aside = _one_learner_in(10, log, np.random.default_rng([seed, 2]))
    return log.select(~aside), log.select(aside)


def kept_back(log: Log, seed: int) -> Flags:
    """Flag the answers of the fifth of the learners that real schools keep out of training."""
    return _one_learner_in(5, log, np.random.default_rng([seed, 3]))


def _one_learner_in(every: int, log: Log, rng: np.random.Generator) -> Flags:
    count = len(log.learners)
    return (rng.permutation(count) < max(count // every, 1))[log.learner]


def assign_schools(log: Log, partition: Partition, schools: int | None, seed: int) -> Integers:
    """Give each learner a school, numbered from 0, without looking at any score."""
    check_choice("The partition", partition, Partition)
    learners = len(log.learners)
    if partition in ("school", "learner") and schools is not None:
        raise InputError(f"--partition {partition} settles the number of schools. Drop --schools.")
    if partition == "learner":
        return np.arange(learners)
    if partition == "school":
        if log.school is None:
            raise InputError(
                "--partition school needs a school column. Name it with --column school=NAME, "
                "or use --partition random."
            )
        # A learner who moves stays with their first school, so that their history stays whole.
        return log.school[np.searchsorted(log.learner, np.arange(learners))]

    count = min(DEFAULT_SCHOOLS, learners) if schools is None else schools
    if not 1 <= count <= learners:
        raise InputError(f"--schools must be from 1 to {learners}, the number of learners.")
    # Sharing the random stream of `held_out` would tie the school to the split.
    rng = np.random.default_rng([seed, 1])
    if partition == "random":
        return rng.permutation(learners) % count
    # These take half a second to import, which the other partitions are spared.
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings():
        # With fewer distinct mixes of concepts than schools, the result is simply fewer schools.
        warnings.simplefilter("ignore", ConvergenceWarning)
        clusters = KMeans(count, n_init=3, random_state=rng.integers(2**31))
        return np.asarray(clusters.fit_predict(_concept_mix(log)))


def _concept_mix(log: Log) -> Floats:
    """[learners, concepts] The share of each learner's practice that goes to each concept."""
    membership = np.zeros((len(log.concept_sets), len(log.concepts)))
    for row, concepts in zip(membership, log.concept_sets, strict=True):
        row[list(concepts)] = 1
    counts = csr_array((np.ones(len(log)), (log.learner, log.concept_set))) @ membership
    return np.asarray(counts / counts.sum(1, keepdims=True))
