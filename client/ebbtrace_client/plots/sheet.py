"""What every plot shares: a heading that says what may be read from it, panels and colours."""

import base64
import io
import math
import textwrap
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import PercentFormatter

from ebbtrace.model.model import Model

FOUND, ANSWERED, UNSUPPORTED = "#0072b2", "#d55e00", "0.55"
MOST_PANELS = 12
NO_DATA = "This model holds nobody's data, so nothing in it has been measured."
_WIDTH, _LINE, _LETTERS = 10, 0.19, 125


class Plot(Figure):
    """A figure that pyplot knows nothing of, and that a notebook shows all the same."""

    is_personal = False
    """Whether it could give a learner away, so that its file is for its owner alone."""

    def as_bytes(self, format: str, dpi: int = 150) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format=format, dpi=dpi)
        return buffer.getvalue()

    def _repr_png_(self) -> bytes:
        return self.as_bytes("png", dpi=100)


class Plots(dict[str, Plot]):
    """The figures by their kind. A notebook shows them all."""

    def _repr_html_(self) -> str:
        images = {kind: base64.b64encode(each._repr_png_()).decode() for kind, each in self.items()}
        return "".join(
            f'<p><img alt="{kind}" src="data:image/png;base64,{image}"></p>'
            for kind, image in images.items()
        )


def sheet(title: str, notes: Sequence[str], height: float, **lettering: Any) -> Plot:
    """Begin a plot with `height` inches of room under its title and notes."""
    lines = [line for note in notes for line in textwrap.wrap(note, _LETTERS)]
    total = height + 0.55 + _LINE * len(lines)
    layout = ConstrainedLayoutEngine(rect=(0.01, 0, 0.98, height / total))
    plot = Plot(figsize=(_WIDTH, total), layout=layout)
    plot.text(0.015, 1 - 0.12 / total, title, va="top", size=14, weight="bold", **lettering)
    below = "\n".join(lines)
    plot.text(0.015, 1 - 0.45 / total, below, va="top", size=10, linespacing=1.35, parse_math=False)
    return plot


def _grid_of(count: int) -> tuple[int, int]:
    """Give the rows and columns for so many panels."""
    columns = 2 if count == 4 else min(count, 3)
    return math.ceil(count / columns), columns


def height_of(count: int) -> float:
    return max(2.1 * _grid_of(count)[0] + 0.8, 4)


def panels(plot: Plot, count: int, across: str, up: str) -> list[Axes]:
    """Add panels whose heights are shares from 0 to 100%."""
    rows, columns = _grid_of(count)
    found = [plot.add_subplot(rows, columns, place + 1) for place in range(count)]
    for place, axes in enumerate(found):
        axes.set(ylim=(-0.06, 1.06), yticks=(0, 0.25, 0.5, 0.75, 1))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.tick_params(labelsize=9, labelleft=place % columns == 0)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", color="0.93")
        axes.set_axisbelow(True)
        axes.set_xlabel(across if place >= count - columns else "", size=9)
        axes.set_ylabel(up if place % columns == 0 else "", size=9)
    return found


def with_key(plot: Plot) -> Plot:
    """Explain each kind of mark once, below the panels, where it cannot be taken for data."""
    keys = {
        label: mark
        for axes in plot.axes
        for mark, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    plot.legend(keys.values(), keys, loc="outside lower center", ncols=4, frameon=False, fontsize=9)
    return plot


def stamp(axes: Axes, words: str) -> None:
    """Say it across the picture too, which may be cut from its heading."""
    box = {"facecolor": "white", "edgecolor": UNSUPPORTED, "boxstyle": "round,pad=0.5"}
    place: dict[str, Any] = {"ha": "center", "va": "center", "transform": axes.transAxes}
    axes.text(0.5, 0.5, words, size=13, color="0.3", bbox=box, **place)


def holds_data(model: Model) -> bool:
    return model.privacy.kind != "no-data"
