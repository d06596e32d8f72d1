"""What several experiments' plots share."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes

from ebbtrace_simulations.reproductions.result import Row, estimate_of

# Keywords for `plot` and `errorbar`. Shape tells them apart as well as colour.
OURS: dict[str, Any] = {"label": "Ours", "color": "#0072b2", "marker": "o", "linestyle": ""}
THEIRS: dict[str, Any] = {
    "label": "Paper",
    "color": "#d55e00",
    "marker": "s",
    "linestyle": "",
    "markersize": 9,
    "fillstyle": "none",
}
PRESET_STYLES = {
    "default": OURS | {"label": "Ours, default preset", "alpha": 0.7},
    "paper": OURS | {"label": "Ours, paper preset", "color": "#009e73", "marker": "x"},
}
_APART = 0.14


def side_by_side(axes: Axes, rows: Sequence[Row], labels: Sequence[str] | None = None) -> None:
    """A line for each row, with our figure and the paper's. Bars are the interval or one sd."""
    sides = (
        ([row.ours for row in rows], OURS, -_APART),
        ([row.theirs for row in rows], THEIRS, _APART),
    )
    for cells, style, shift in sides:
        values, places, below, above = [], [], [], []
        for place, estimate in enumerate(map(estimate_of, cells)):
            if estimate is not None:
                value, sd = estimate.value, estimate.sd or 0
                low, high = estimate.interval or (value - sd, value + sd)
                values.append(value)
                places.append(place + shift)
                below.append(max(value - low, 0))
                above.append(max(high - value, 0))
        axes.errorbar(values, places, xerr=[below, above], **style)
    axes.set_yticks(range(len(rows)), labels or [row.quantity for row in rows])
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.grid(axis="y", color="0.92")
