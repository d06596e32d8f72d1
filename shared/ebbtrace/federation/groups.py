"""The two groups of learners. A gateway's listener needs these, and does not load torch."""

from enum import StrEnum

KEPT_BACK_SHARE = 0.2


class Group(StrEnum):
    """A lot puts each learner in one of these."""

    TRAINED = "trained"
    KEPT_BACK = "kept back"
