"""What every experiment gives: our figures beside the paper's, as a table, JSON and a plot."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ebbtrace.cli.display import show_table
from ebbtrace.storage.outputs import PathLike, replacing, write_bytes

_STYLE: dict[Any, Any] = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": "medium",
    "legend.frameon": False,
}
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


class Estimate(NamedTuple):
    value: float
    sd: float | None = None
    """The standard deviation over seeds."""
    interval: tuple[float, float] | None = None
    """The ends of the 95% interval."""

    @classmethod
    def over_seeds(cls, values: Iterable[float | None]) -> "Estimate | None":
        """Return the mean and sd of the seeds that have a value, or None if none has."""
        known = [value for value in values if value is not None]
        if not known:
            return None
        return cls(float(np.mean(known)), float(np.std(known, ddof=1)) if known[1:] else None)


Cell = Estimate | float | None


class Row(NamedTuple):
    quantity: str
    ours: Cell
    theirs: Cell = None
    style: str = ".3f"
    """How the numbers are printed."""


@dataclass(frozen=True)
class Reproduction:
    title: str
    rows: list[Row]
    notes: list[str]
    draw: Callable[[Figure], None]

    def summary(self) -> dict[str, Any]:
        rows = {
            row.quantity: {"ours": _as_json(row.ours), "theirs": _as_json(row.theirs)}
            for row in self.rows
        }
        return {"title": self.title, "rows": rows, "notes": self.notes}

    def show(self) -> None:
        print(self.title)
        show_table(
            ("Quantity", "Ours", "Paper"),
            (
                (quantity, _as_text(ours, style), _as_text(theirs, style))
                for quantity, ours, theirs, style in self.rows
            ),
        )
        print(*self.notes, sep="\n")

    def write(self, folder: PathLike) -> list[Path]:
        plot, results = Path(folder, "plot.png"), Path(folder, "results.json")
        with rc_context(_STYLE), replacing(plot) as draft:
            figure = Figure(figsize=(9, 4.5), layout="constrained")
            figure.suptitle(self.title)
            self.draw(figure)
            # Outside the axes, where its markers cannot be taken for data.
            keys = figure.axes[0].get_legend_handles_labels()
            figure.legend(*keys, loc="outside lower center", ncols=4)
            figure.savefig(draft, format="png", dpi=150)
        write_bytes(results, json.dumps(self.summary(), indent=2).encode())
        return [plot, results]


def _estimate_of(cell: Cell) -> Estimate | None:
    return cell if cell is None or isinstance(cell, Estimate) else Estimate(float(cell))


def _as_json(cell: Cell) -> dict[str, Any] | None:
    estimate = _estimate_of(cell)
    if estimate is None:
        return None
    return {name: part for name, part in estimate._asdict().items() if part is not None}


def _as_text(cell: Cell, style: str) -> str | None:
    estimate = _estimate_of(cell)
    if estimate is None:
        return None
    text = format(estimate.value, style)
    if estimate.sd is not None:
        text += f" ± {estimate.sd:{style}}"
    if estimate.interval is not None:
        text += f" [{estimate.interval[0]:{style}}, {estimate.interval[1]:{style}}]"
    return text


def side_by_side(axes: Axes, rows: Sequence[Row], xlabel: str, labels: Sequence[str] = ()) -> None:
    """Plot our figure and the paper's on a line for each row. Bars are the interval or one sd."""
    for side, style, shift in (("ours", OURS, -_APART), ("theirs", THEIRS, _APART)):
        points = []
        for place, row in enumerate(rows):
            if estimate := _estimate_of(getattr(row, side)):
                value, sd = estimate.value, estimate.sd or 0
                low, high = estimate.interval or (value - sd, value + sd)
                points.append((value, place + shift, max(value - low, 0), max(high - value, 0)))
        values, places, *bars = np.reshape(points, (-1, 4)).T
        axes.errorbar(values, places, xerr=bars, **style)
    axes.set_yticks(range(len(rows)), labels or [row.quantity for row in rows])
    axes.set(xlabel=xlabel, ylim=(len(rows) - 0.5, -0.5))
    axes.grid(axis="y", color="0.92")
