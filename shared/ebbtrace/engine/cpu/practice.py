"""What one answer's practice does under each scheme, for the kernels.

With z = a + Γ, every scheme takes the level from k to (1 − z u) k + a u, for some function u(z).
"""

import math
from typing import Any

from ebbtrace.engine.cpu.compiling import inlined
from ebbtrace.engine.cpu.lanes import clamp, exp, filled
from ebbtrace.engine.cpu.rests import EXACT, RK4

_MOST_UNDER_RK4 = 6.0
_SERIES_TERMS = 14


@inlined
def followed(acquisition: Any, scheme: int) -> tuple[Any, Any]:
    """Give the rate of practice as far as the scheme can follow it, and its derivative."""
    most = _MOST_UNDER_RK4 if scheme == RK4 else math.inf
    return clamp(acquisition, 0, most), _is_below(acquisition, most)


@inlined
def _is_below(vector: Any, limit: float) -> Any:
    return clamp((limit - vector) * 1e30, 0, 1)


@inlined
def inflow(z: Any, scheme: int) -> tuple[Any, Any]:
    """Give u, and its derivative."""
    if scheme == EXACT:
        return _exact_inflow(z)
    if scheme == RK4:
        return _rk4_inflow(z)
    share = 1 / (1 + z)
    return share, 0 - share * share


@inlined
def _exact_inflow(z: Any) -> tuple[Any, Any]:
    """(1 − exp(−z)) / z cancels to noise near 0, so a series covers z up to 1, and it the rest."""
    near, far = clamp(z, 0, 1), clamp(z, 1, math.inf)
    share, slope = filled(z, 1), filled(z, 0)
    for term in range(_SERIES_TERMS, 1, -1):
        share, slope = 1 - near * share * (1 / term), (share + near * slope) * (-1 / term)
    kept = exp(0 - far)
    beyond = (1 - kept) / far
    is_near = _is_below(z, 1.0)
    d_beyond = (kept - beyond) / far
    return beyond + is_near * (share - beyond), d_beyond + is_near * (slope - d_beyond)


@inlined
def _rk4_inflow(z: Any) -> tuple[Any, Any]:
    """Four steps, each of which lets in the share `once` and keeps the share `kept`."""
    x = z * 0.25
    once, d_once = 1 - x * 0.5 * (1 - x / 3 * (1 - x * 0.25)), x * (1 / 3 - x * 0.125) - 0.5
    kept, d_kept = 1 - x * once, 0 - once - x * d_once
    steps, d_steps = (1 + kept) * (1 + kept * kept), d_kept * (1 + kept * (2 + 3 * kept))
    return once * steps * 0.25, (d_once * steps + once * d_steps) * 0.0625
