"""What a rest keeps of the level, for the kernels."""

import math
from typing import Any

from ebbtrace.arrays import Floats
from ebbtrace.engine.cpu.compiling import called, inlined
from ebbtrace.engine.cpu.lanes import LANES, exp, filled, load, store

SCHEME_CODES = {"semi-implicit": 0, "exact": 1, "rk4": 2}
SEMI_IMPLICIT, EXACT, RK4 = SCHEME_CODES.values()

# The rows that each model has, of W values each. WHOLE_STEP is log m of a whole step of rest.
START, FORGETTING, WHOLE_STEP, MODEL_ROWS = range(4)


@inlined
def split_gap(gap: float, rest_step: float) -> tuple[float, float]:
    """Give the number of whole steps in a gap, and what is left of it."""
    if gap < rest_step:
        return 0.0, gap
    steps = float(int(gap / rest_step))
    return steps, max(gap - steps * rest_step, 0.0)


@called
def whole_step(rate: float, rest_step: float, scheme: int) -> tuple[float, float]:
    """Give log m of one whole step of rest at `rate`, and its derivative."""
    z = rate * rest_step
    if scheme == SEMI_IMPLICIT:
        return -math.log1p(z), -rest_step / (1 + z)
    if scheme == EXACT:
        return -z, -rest_step
    lost = z * (1 - z / 2 * (1 - z / 3 * (1 - z / 4)))
    return math.log1p(-lost), -rest_step * (1 - lost - z**4 / 24) / (1 - lost)


@inlined
def kept_by(rate: Any, log_keep: Any, steps: Any, remainder: Any, scheme: int) -> Any:
    """Give the share that a rest keeps, and −∂ log(share)/∂z of its last, partial step."""
    z = remainder * rate
    if scheme == SEMI_IMPLICIT:
        kept = sensitivity = 1 / (1 + z)
    elif scheme == EXACT:
        kept, sensitivity = exp(0 - z), filled(z, 1)
    else:
        cubic = 1 - z * (1 - z * 0.5 * (1 - z / 3))
        kept = cubic + z * z * z * z / 24
        sensitivity = cubic / kept
    return kept * exp(steps * log_keep), sensitivity


@called
def fill_rest(
    models: Floats, first: int, width: int, steps: float, remainder: float, scheme: int, out: Floats
) -> None:
    """Put both results of `kept_by` in `out`, as two rows, for the model that begins at `first`."""
    for j in range(0, width, LANES):
        rate = load(models, first + FORGETTING * width + j)
        log_keep = load(models, first + WHOLE_STEP * width + j)
        kept, sensitivity = kept_by(
            rate, log_keep, filled(rate, steps), filled(rate, remainder), scheme
        )
        store(out, j, kept)
        store(out, width + j, sensitivity)
