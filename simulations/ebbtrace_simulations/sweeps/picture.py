"""A sweep as a plot: the score against one setting, with a panel for each value of the others."""

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ebbtrace_simulations.federation.output import style_of
from ebbtrace_simulations.sweeps.summary import SCORE_NAMES, less_pooled, over_seeds, shown

_ACROSS, _MOST_PANELS = 4, 24
_LABELS = {"epsilon": "Privacy budget ε", "delta": "δ"}
_MARKERS = "os^Dv<>PX*"


def draw(table: pd.DataFrame, score: str = "auc") -> Figure:
    """Draw each score, and below it the gap to the pooled model, where a seed's luck cancels."""
    settings = table.attrs["varied"] or ["epsilon"]
    along, *others = settings
    values = table[along].drop_duplicates()
    ticks = list(values.sort_values() if pd.api.types.is_numeric_dtype(values) else values)
    trainings = list(table["training"].unique())
    titles = table[others].astype(object).map(shown).apply(_title, axis=1) if others else ""
    panels = list(table.groupby(pd.Series(titles, table.index), sort=False))
    drawn = panels[:_MOST_PANELS]
    across = min(len(drawn), _ACROSS)
    down = -(-len(drawn) // across)
    figure = Figure(figsize=(max(1 + 3.4 * across, 7), 1 + 6 * down), layout="constrained")
    grid = figure.subplots(2 * down, across, squeeze=False)
    name = SCORE_NAMES[score]
    for number, (title, panel) in enumerate(drawn):
        row, column = divmod(number, across)
        gaps = less_pooled(panel, score, [along])
        for below, (rows, label) in enumerate([(panel, name), (gaps, f"{name} less pooled")]):
            axes = grid[2 * row + below, column]
            if number:
                axes.sharey(grid[below, 0])
            _lines(axes, over_seeds(rows, score, [along]), [*map(shown, ticks)], trainings)
            axes.set_ylabel("" if column else label)
        grid[2 * row, column].set_title(str(title), fontsize="medium", wrap=True)
        grid[2 * row + 1, column].set_xlabel(_LABELS.get(along, along.capitalize()))
    keys: dict[str, Artist] = {}
    for axes in grid.flat:
        handles, labels = axes.get_legend_handles_labels()
        keys |= dict(zip(labels, handles, strict=True))
        axes.set_visible(bool(labels))
    figure.legend(keys.values(), keys, loc="outside lower center", ncols=3, frameon=False)
    seeds = table["seed"].nunique()
    heading = f"Means of {seeds} seeds, with 95% intervals" if seeds > 1 else "One seed"
    if len(drawn) < len(panels):
        heading += f". These are the first {len(drawn)} of {len(panels)} panels"
    figure.suptitle(heading)
    return figure


def _title(values: "pd.Series[str]") -> str:
    return ", ".join(f"{name} = {value}" for name, value in values.items())


def _lines(axes: Axes, means: pd.DataFrame, ticks: list[str], trainings: list[str]) -> None:
    means = means.assign(place=[ticks.index(shown(value)) for value in means.iloc[:, 0]])
    # Each way stands a little to one side, so that the intervals do not hide each other.
    for number, aside in enumerate(np.linspace(-0.15, 0.15, len(trainings))):
        own = means[means["training"] == trainings[number]].sort_values("place")
        label, colour, dashes = style_of(trainings[number])
        if len(own):
            axes.errorbar(
                own["place"] + aside,
                own["mean"],
                own["margin"].fillna(0),
                label=label,
                color=colour,
                linestyle=dashes,
                marker=_MARKERS[number % len(_MARKERS)],
                markersize=4,
                elinewidth=0.8,
            )
    axes.set_xticks(range(len(ticks)), ticks)
    axes.set_xlim(-0.5, len(ticks) - 0.5)
    axes.spines[["top", "right"]].set_visible(False)
