"""The day on which a chance falls below the target."""

import numpy as np

from ebbtrace.arrays import Floats, Integers
from ebbtrace_client.mastery.outlook import Outlook

# The correction lets a chance rise as well as fall, so bisection alone could miss an early dip.
_LOOKS = (0, 1, 2, 3, 4, 5, 6, 7, 14, 30, 60, 120, 240, 365)


def days_until_below(outlook: Outlook, tonight: Floats, target: float) -> Floats:
    """How many days from today each pair first ends a day below `target`; NaN if not in a year.

    `tonight` is the days from the learner's last answer to the end of today.
    """
    safe, due = np.full(len(tonight), -1.0), np.full(len(tonight), np.nan)

    def look(pairs: Integers, day: Floats) -> None:
        below = outlook.take(pairs).chance(tonight[pairs] + day) < target
        due[pairs[below]], safe[pairs[~below]] = day[below], day[~below]

    for day in _LOOKS:
        if len(pairs := np.flatnonzero(np.isnan(due))):
            look(pairs, np.full(len(pairs), float(day)))
    while len(pairs := np.flatnonzero(due - safe > 1)):
        look(pairs, (due[pairs] + safe[pairs]) // 2)
    return due
