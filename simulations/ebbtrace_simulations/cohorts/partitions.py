"""Dividing a log: into training, validation and held-out answers, and among schools."""

import warnings

import numpy as np
from scipy.sparse import csr_array

from ebbtrace.arrays import Flags, Floats, Integers
from ebbtrace.choices import Partition, check_choice
from ebbtrace.errors import InputError
from ebbtrace.logs.log import Log, refuse_only_study

DEFAULT_SCHOOLS = 10


def held_out(log: Log, seed: int) -> Flags:
    """Flag the answers marked `test` or, without that column, those of a fifth of the learners."""
    refuse_only_study(log)
    is_test = _test_rows(log, seed)
    if len(np.unique(is_test[log.is_answer])) < 2:
        raise InputError(
            "The training or the held-out rows are all study rows. "
            "Add a split column that puts answers in both train and test."
        )
    return is_test


def _test_rows(log: Log, seed: int) -> Flags:
    if log.is_test is not None:
        if log.is_test.all() or not log.is_test.any():
            raise InputError("The split column needs both train and test rows. Or remove it.")
        return log.is_test
    if len(log.learners) < 2:
        raise InputError("One learner is too few to hold any out. Use `ebbtrace fit` instead.")
    return _one_learner_in(5, log, np.random.default_rng(seed))


def set_aside(log: Log, seed: int) -> tuple[Log, Log]:
    """Split a baseline's log into nine tenths of the learners to train and the rest to validate."""
    if len(log.learners) < 2:
        raise InputError(
            "Best-LR and DKT need two training learners or more, to choose their settings on one. "
            "Use a larger log, or leave them out with --models."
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
