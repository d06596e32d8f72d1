"""Forgetting curves: what is left of a gain as the days pass, at the rates of `inspect`."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from ebbtrace.analysis.inspection import Inspection
from ebbtrace.arrays import Flags, Floats, Integers
from ebbtrace.model.model import Model
from ebbtrace_client.plots.lettering import Lettering
from ebbtrace_client.plots.sheet import (
    FOUND,
    MOST_PANELS,
    NO_DATA,
    UNSUPPORTED,
    Plot,
    height_of,
    holds_data,
    panels,
    sheet,
    stamp,
    with_key,
)

_DAYS, _WEEK = np.linspace(0, 14, 57), 7
_ALIKE = 0.01
"""Without intervals, curves that are nowhere further apart than this are drawn as one."""
_SAME_CURVE = 0.005
"""Rates that differ by less than this share give curves that are under a pixel apart."""
_STEADY = (
    "A curve fades at the one steady rate that leaves as much as the model does after a week, "
    "which the dot and the figure give. The model itself may lose more at first, and less later."
)


def forgetting(
    model: Model, found: Inspection, is_known: Flags, names: Lettering, only: Sequence[int]
) -> Plot:
    if not holds_data(model):
        assumed = ["The curriculum's half-lives are assumptions, and are not drawn."]
        return _unsupported("not measured", [NO_DATA, *assumed * bool(found["assumed_half_lives"])])
    if found["forgetting"] is None:
        return _unsupported("not measured", ["The model was not trained on days between answers."])
    rates, support = np.array(found["forgetting"]), model.support("forgetting")
    asked = np.array(only or range(len(rates)))
    known = asked[is_known[asked]]
    if not len(known):
        return _unsupported("not measured", ["The model has seen no answers on these concepts."])
    if not support.supported:
        notes = [
            *support.reasons,
            "The dashed curves are where training left off. Do not use them.",
        ]
        return _unsupported("not supported by the data", notes, rates[known])
    notes, ends = [_STEADY], None
    if found["forgetting_interval"]:
        ends = np.array(found["forgetting_interval"])
    else:
        notes.append(f"{found['intervals_note']} A difference between concepts may be chance.")
    if unseen := len(asked) - len(known):
        notes.append(f"Left out, as the model has seen no answers on them: {unseen} concepts.")
    if (differ := found["rates_differ"]) is None:
        differ = np.ptp(_left(rates[is_known]), axis=1).max() >= _ALIKE
    if is_known.sum() > 1 and not differ:
        return _as_one(rates[is_known], None if ends is None else ends[is_known], notes)
    return _by_concept(rates, ends, known, names, notes)


def _by_concept(
    rates: Floats, ends: Floats | None, known: Integers, names: Lettering, notes: list[str]
) -> Plot:
    ranked = sorted(known, key=lambda concept: -rates[concept])
    places = np.linspace(0, len(ranked) - 1, min(len(ranked), MOST_PANELS))
    shown = [ranked[round(place)] for place in places]
    if len(shown) < len(ranked):
        notes.append(
            f"These are {len(shown)} of {len(ranked):,} concepts, evenly spaced from the fastest "
            "to the slowest. Choose others with --only."
        )
    plot, grid = _sheet("Forgetting by concept", notes, len(shown))
    curves = _left(rates[ranked])
    for axes, concept in zip(grid, shown, strict=True):
        for edge in (curves.min(1), curves.max(1)) if len(ranked) > 1 else ():
            axes.plot(_DAYS, edge, ":", color=UNSUPPORTED, label="Fastest and slowest concept")
        _draw(axes, rates[concept])
        if ends is not None:
            _draw_band(axes, ends[concept], "80% interval")
        axes.set_title(names.title(concept), size=10, loc="left", **names.style)
    return with_key(plot)


def _as_one(rates: Floats, ends: Floats | None, notes: list[str]) -> Plot:
    said = f"The data do not tell the rates of the {len(rates):,} concepts apart."
    plot, (axes,) = _sheet("Forgetting: one curve for all concepts", [said, *notes], 1)
    _draw(axes, float(np.median(rates)))
    if ends is not None:
        _draw_band(axes, ends, "Span of the concepts' 80% intervals")
    return with_key(plot)


def _unsupported(verdict: str, notes: list[str], rates: Floats | None = None) -> Plot:
    plot, (axes,) = _sheet(f"Forgetting: {verdict}", notes, 1)
    if rates is not None:
        _, distinct = np.unique(np.log(rates) // _SAME_CURVE, return_index=True)
        axes.plot(_DAYS, _left(rates[distinct]), "--", color=UNSUPPORTED, linewidth=0.8)
    stamp(axes, verdict.capitalize())
    return plot


def _sheet(title: str, notes: list[str], count: int) -> tuple[Plot, list[Axes]]:
    plot = sheet(title, notes, height_of(count))
    grid = panels(plot, count, "Days without practice", "Share of a gain left")
    for axes in grid:
        axes.set(xlim=(0, _DAYS[-1]), xticks=(0, _WEEK, _DAYS[-1]))
    return plot, grid


def _draw(axes: Axes, rate: float) -> None:
    curve = _left(np.array([rate]))[:, 0]
    after_week = float(np.interp(_WEEK, _DAYS, curve))
    axes.plot(_DAYS, curve, color=FOUND, linewidth=2, label="Fitted rate")
    axes.plot(_WEEK, after_week, "o", color=FOUND)
    axes.set_title(f"{after_week:.0%}", size=10, loc="right", color=FOUND)


def _draw_band(axes: Axes, ends: Floats, label: str) -> None:
    least, most = _left(np.array([ends.max(), ends.min()])).T
    axes.fill_between(_DAYS, least, most, color=FOUND, alpha=0.18, lw=0, label=label)


def _left(rates: Floats) -> Floats:
    """Give the share that is left at these steady rates, as [days, rates]."""
    return np.asarray(np.exp(-np.outer(_DAYS, rates)))
