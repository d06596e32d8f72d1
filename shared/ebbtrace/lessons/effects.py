"""Pooling thin evidence on questions: each leans to its concepts, and those to the whole log."""

from typing import NamedTuple

import numpy as np

from ebbtrace.arrays import Floats, Integers

_REFINEMENTS = 8
_PRIOR_EFFECTS = 4
"""A prior variance weighs as much as so many effects do, when the log refines it."""


class Nesting(NamedTuple):
    """The priors of effects that are each a common mean, a group's part and a question's own."""

    group: Integers
    mean_variance: float
    group_variance: Floats
    own_variance: Floats

    def posterior(self, pull: Floats, weight: Floats) -> Floats:
        """Give the mean of each effect, observed as `pull / weight` with the precision `weight`.

        The variances of the groups and of the questions are each scaled to suit the log, by EM.
        """
        group, group_scale, own_scale = self.group, 1.0, 1.0
        for _ in range(_REFINEMENTS):
            of_group, of_own = group_scale * self.group_variance, own_scale * self.own_variance
            kept = 1 / (1 + of_own * weight)
            pulls, weights = (np.bincount(group, x * kept, len(of_group)) for x in (pull, weight))
            group_kept = 1 / (1 + of_group * weights)
            mean = pulls @ group_kept / (weights @ group_kept + 1 / self.mean_variance)
            group_part = of_group * group_kept * (pulls - weights * mean)
            shared = mean + group_part[group]
            own_part = of_own * kept * (pull - weight * shared)
            group_doubt = of_group * group_kept
            own_doubt = of_own * kept + (1 - kept) ** 2 * group_doubt[group]
            group_scale = _scale(group_part**2 + group_doubt, self.group_variance)
            own_scale = _scale(own_part**2 + own_doubt, self.own_variance)
        return np.asarray(shared + own_part)


def _scale(mean_squares: Floats, variances: Floats) -> float:
    ratios = mean_squares[variances > 0] / variances[variances > 0]
    return float((ratios.sum() + _PRIOR_EFFECTS) / (len(ratios) + _PRIOR_EFFECTS))
