"""The transfer graph: which concept's practice teaches which other."""

from collections.abc import Sequence
from itertools import islice

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch
from matplotlib.path import Path
from torch import Tensor

from ebbtrace.analysis.inspection import Inspection
from ebbtrace.arrays import Flags, Floats
from ebbtrace.model.model import Model
from ebbtrace_client.plots.lettering import Lettering
from ebbtrace_client.plots.sheet import FOUND, NO_DATA, UNSUPPORTED, Plot, holds_data, sheet, stamp

_MOST_EDGES, _MOST_UNLINKED = 20, 24
_ROW, _TWO_LINES = 0.24, 0.38
_WIDEST = 3
"""Intervals are cut at so many times the largest size, or a wide one would squash them all."""
_ARROW = "\n\N{LEFT-TO-RIGHT MARK}→ "
"""The mark keeps the arrow in front of a name that is written from right to left."""

Edge = tuple[int, int]
"""The concept that is practised, and the one that gains."""


def transfer(
    matrix: Tensor,
    model: Model,
    found: Inspection,
    is_known: Flags,
    names: Lettering,
    only: Sequence[int],
) -> Plot:
    place = {name: index for index, name in enumerate(found["concepts"])}
    every = [(place[practised], place[gains]) for practised, gains in found["edges"]]
    wanted = (
        edge for edge in every if (not only or set(edge) & set(only)) and is_known[list(edge)].all()
    )
    edges, concepts = list(islice(wanted, _MOST_EDGES)), only or range(len(place))
    if not edges:
        return _without_edges(model, names, concepts)
    sizes = np.array([float(matrix[gains, practised]) for practised, gains in edges])
    linked = {concept for edge in edges for concept in edge}
    nodes = names.in_order(linked.union(concepts if len(concepts) <= _MOST_UNLINKED else ()))
    notes = [
        "An arrow leads from the concept that is practised to one that gains. The data support "
        "transfer as a whole, which does not vouch for each arrow."
    ]
    if intervals := found["edge_intervals"]:
        ends = np.array([intervals[every.index(edge)] for edge in edges])
        colours = [FOUND if low > 0 else UNSUPPORTED for low, _ in ends]
        notes += ["Luck alone could have made a grey arrow."] * (UNSUPPORTED in colours)
    else:
        colours = [FOUND] * len(edges)
        notes.append(found["intervals_note"] or "")
    if len(edges) < len(every) or len(nodes) < len(place):
        notes.append(
            f"This shows {len(edges)} of {len(every):,} edges, the strongest first, and "
            f"{len(nodes)} of {len(place):,} concepts. Choose others with --only."
        )
    height = max(_ROW * len(nodes), _TWO_LINES * len(edges), 2.7) + 0.8
    plot = sheet("Transfer between concepts", notes, height)
    graph, ranking = plot.subplots(1, 2, width_ratios=(3, 2))
    _draw_nodes(graph, names, nodes, FOUND)
    _draw_arrows(graph, nodes, edges, sizes, colours)
    if intervals:
        _draw_intervals(ranking, ends, sizes, colours)
    _draw_sizes(ranking, names, edges, sizes, colours)
    ranking.set_xlabel("Transfer per answer" + "\nwith its 80% interval" * bool(intervals))
    return plot


def _without_edges(model: Model, names: Lettering, concepts: Sequence[int]) -> Plot:
    support = model.support("transfer")
    if not holds_data(model):
        verdict, notes = "not measured", [NO_DATA]
    elif support.supported:
        verdict, notes = "no edge to show", ["None of these concepts has a measured edge."]
    else:
        verdict = "not supported by the data"
        notes = [*support.reasons, "No arrow is drawn, which is no proof that nothing transfers."]
    nodes = names.in_order(concepts)[:_MOST_UNLINKED]
    if len(nodes) < len(concepts):
        notes.append(f"These are the first {len(nodes)} of {len(concepts):,} concepts.")
    plot = sheet(f"Transfer: {verdict}", notes, max(_ROW * len(nodes) + 0.3, 2))
    axes = plot.add_subplot()
    _draw_nodes(axes, names, nodes, UNSUPPORTED)
    stamp(axes, verdict.capitalize())
    return plot


def _draw_nodes(axes: Axes, names: Lettering, nodes: Sequence[int], colour: str) -> None:
    """List the concepts in a column, where any number of names can be read."""
    rows = range(len(nodes))
    axes.plot([0] * len(nodes), rows, "o", color=colour, clip_on=False)
    axes.set_yticks(rows, [names.label(node) for node in nodes], size=9, **names.style)
    axes.set(xlim=(0, 1), ylim=(len(nodes) - 0.5, -0.5), xticks=[], frame_on=False)
    axes.tick_params(length=0, pad=8)


def _draw_arrows(
    axes: Axes, nodes: list[int], edges: list[Edge], sizes: Floats, colours: list[str]
) -> None:
    rows = np.array([[nodes.index(concept) for concept in edge] for edge in edges])
    # Each arc has a reach of its own, the shortest innermost, so that no two coincide.
    ranks = np.abs(rows[:, 0] - rows[:, 1]).argsort(kind="stable").argsort()
    reaches = 0.25 + (ranks + 1) / len(edges)
    shares = sizes / sizes.max()
    for (start, end), reach, share, colour in zip(rows, reaches, shares, colours, strict=True):
        # Arrows leave above a concept's dot and arrive below it, so that no tail hides a head.
        start, end = start - 0.12, end + 0.12
        points = [(0.03, start), (reach, start), (reach, end), (0.03, end)]
        arrow = FancyArrowPatch(
            path=Path(points, [Path.MOVETO, *[Path.CURVE4] * 3]),
            arrowstyle="-|>",
            mutation_scale=13,
            linewidth=0.5 + 2 * share,
            color=colour,
            alpha=0.75,
        )
        axes.add_patch(arrow)


def _draw_intervals(axes: Axes, ends: Floats, sizes: Floats, colours: list[str]) -> None:
    low, high = ends.T
    reach = _WIDEST * max(sizes.max(), low.max())
    axes.hlines(range(len(ends)), low, np.minimum(high, reach), colors=colours)
    for row in np.flatnonzero(high > reach):
        axes.plot(reach, row, ">", color=colours[row], markersize=5)
        axes.text(reach, row - 0.15, f"to {high[row]:.3g}", size=7, ha="right", va="bottom")


def _draw_sizes(
    axes: Axes, names: Lettering, edges: list[Edge], sizes: Floats, colours: list[str]
) -> None:
    rows = range(len(edges))
    labels = [_ARROW.join(map(names.label, edge)) for edge in edges]
    axes.scatter(sizes, rows, c=colours, clip_on=False, zorder=3)
    axes.set_yticks(rows, labels, size=9, **names.style)
    axes.set(xlim=(0, None), ylim=(len(edges) - 0.5, -0.5))
    axes.locator_params(axis="x", nbins=4)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="0.93")
