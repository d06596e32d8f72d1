"""Which of a school's answers take part in the rounds."""

import hmac

import numpy as np

from ebbtrace.arrays import Flags
from ebbtrace.logs.log import Log
from ebbtrace.model.curriculum import Curriculum


def within(log: Log, curriculum: Curriculum) -> Flags:
    """The answers all of whose concepts are in the curriculum."""
    known = np.isin(log.concepts, curriculum.concepts)
    return np.array([known[list(concepts)].all() for concepts in log.concept_sets])[log.concept_set]


def kept_back(log: Log, secret: bytes) -> Flags:
    """The answers of about a fifth of the learners, on whom the school can test the result.

    Each learner's lot depends on their id alone. If one learner's presence could move another
    into the rounds, the clip would no longer bound what one learner changes.
    """
    lots = [hmac.digest(secret, learner.encode(), "sha256")[0] for learner in log.learners]
    return (np.array(lots) < 256 // 5)[log.learner]
