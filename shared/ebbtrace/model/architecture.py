"""The choices that a model is built with. Its file records them, and every use follows them."""

import math

from pydantic import Field

from ebbtrace.choices import Clock, Preset, SchemeName, check_choice
from ebbtrace.errors import InputError
from ebbtrace.storage.documents import Record

MONOTONE_BOUND = 3 * math.sqrt(3) / 2
"""With a bound of this or more, a higher base forecast could give a lower corrected one."""


class Architecture(Record):
    preset: Preset = "default"
    scheme: SchemeName = "semi-implicit"
    clock: Clock = "days"
    bound: float = Field(default=2.5, ge=0, lt=MONOTONE_BOUND)
    """ρ: how far the correction may move a forecast. 0 leaves it out."""

    @property
    def rest_step(self) -> float:
        """h, the step of a rest. An hour biases a rate of 0.2 a day by 0.4%; a day, by 11%."""
        # The clock of answers has no rests. With the step of days, a device's graphs serve both.
        return 0.25 if self.clock == "log-hours" else 1 / 24


def choose_architecture(
    timed: bool,
    preset: Preset = "default",
    scheme: SchemeName | None = None,
    clock: Clock | None = None,
    bound: float | None = None,
) -> Architecture:
    """Fill in what the user left open, for a log that is or is not `timed`."""
    check_choice("The preset", preset, Preset)
    check_choice("The scheme", scheme or "exact", SchemeName)
    check_choice("The clock", clock or "days", Clock)
    if clock not in (None, "answers") and not timed:
        raise InputError(
            f"The {clock} clock needs a log with time between its answers. "
            "Name the column with --column time=NAME, or leave out --clock."
        )
    paper = preset == "paper"
    if bound is None:
        bound = 0 if paper else Architecture().bound
    if not 0 <= bound < MONOTONE_BOUND:
        raise InputError(
            f"--bound must be from 0 to below 3√3/2 = {MONOTONE_BOUND:.3f}, not {bound}. "
            "Past that, the correction could reverse the order of two forecasts."
        )
    return Architecture(
        preset=preset,
        bound=bound,
        scheme=scheme or ("rk4" if paper else "semi-implicit"),
        clock=clock or ("days" if timed and not paper else "answers"),
    )
