"""One learner's course: the chance that people are shown, beside the answers that it rests on."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ebbtrace.arrays import Floats, Integers
from ebbtrace.errors import InputError
from ebbtrace.lessons.cuts import lesson_starts
from ebbtrace.logs.log import DAY, Log
from ebbtrace.names import as_listed
from ebbtrace_client.mastery.cutoff import has_calendar
from ebbtrace_client.mastery.standing import Standing
from ebbtrace_client.plots.lettering import Lettering
from ebbtrace_client.plots.sheet import (
    ANSWERED,
    FOUND,
    MOST_PANELS,
    UNSUPPORTED,
    Plot,
    height_of,
    holds_data,
    panels,
    sheet,
    with_key,
)

_POINTS = 200
_Column = TypeVar("_Column", Floats, Integers)


class _Timeline(NamedTuple):
    """Where a learner's rows lie on the axis, and the points at which the chance is read."""

    unit: str
    rows: Floats
    lesson: Integers
    points: Floats
    done: Integers
    idle: Floats


def learner_in(log: Log, name: str) -> int:
    """Find a learner by their id, or else by what people call them."""
    ids = [*as_listed([name], log.learners).values()]
    ids = ids or [each for each in log.learners if as_listed([name], [log.names.get(each, each)])]
    if len(ids) != 1:
        raise InputError(
            f"The log has {len(ids) or 'no'} learners called {name!r}. "
            f"Give --learner an id from the log, such as {(ids or log.learners)[0]!r}."
        )
    return log.learners.index(ids[0])


def course(standing: Standing, learner: int, names: Lettering, only: Sequence[int]) -> Plot:
    log, (row, concept) = standing.log, standing.histories.entries()
    own = (log.learner[row] == learner) & log.is_answer[row]
    row, concept = row[own], concept[own]
    met, counts = np.unique(concept, return_counts=True)
    shown = np.array(only or met[np.argsort(-counts, kind="stable")], dtype=np.int64)
    shown = np.array(names.in_order(shown[np.isin(shown, met)][:MOST_PANELS]), np.int64)
    if not len(shown):
        raise InputError(
            f"{log.learners[learner]!r} has no answers{' on those concepts' * bool(only)}. "
            f"Choose another learner{', or leave out --only' * bool(only)}."
        )
    notes = _notes(standing)
    if len(shown) < len(met):
        which = "" if only else ", those with the most answers. Choose others with --only"
        notes.append(f"These are {len(shown)} of the learner's {len(met):,} concepts{which}.")
    who = Lettering([log.names.get(log.learners[learner], log.learners[learner])])
    plot = sheet(f"The course of {who.label(0, 50)}", notes, height_of(len(shown)), **who.style)
    plot.is_personal = True
    timeline, first = _timeline(standing, learner), standing.histories.offsets[learner]
    now = standing.figures(np.full(len(shown), learner), shown)
    grid = panels(plot, len(shown), timeline.unit, "Share right")
    for axes, each, chance, is_tentative in zip(
        grid, shown, now.chance, now.tentative, strict=True
    ):
        rows = row[concept == each]
        _draw_chance(axes, standing, learner, each, timeline, rows.min() - first)
        _draw_answers(axes, timeline, rows - first, log.correct[rows])
        _mark_axis(axes, timeline, standing)
        axes.set_title(names.title(each), size=10, loc="left", **names.style)
        axes.set_title(f"{chance:.0%}{'?' * bool(is_tentative)}", size=10, loc="right", color=FOUND)
    return with_key(plot)


def _notes(standing: Standing) -> list[str]:
    notes = [
        "The chance is the share of a concept's questions that the learner would get right at the "
        "next lesson. Each figure is the chance at the log's end, with ? if it is tentative."
    ]
    if not holds_data(standing.model):
        notes.append("This model holds nobody's data, so the questions' difficulties are assumed.")
    if not standing.dates.supported:
        notes.append(
            "Forgetting is not supported, so a level line is no sign that nothing is lost."
        )
    return notes


def _timeline(standing: Standing, learner: int) -> _Timeline:
    log = standing.log
    own = slice(*standing.histories.offsets[learner : learner + 2])
    lesson = lesson_starts(log)[own].cumsum()
    if log.time is None or standing.moment is None or not np.ptp(lesson):
        # On an axis of days, one sitting would be one point.
        turns = np.arange(1, len(lesson) + 1)
        done = _thinned(turns)
        return _Timeline(
            "Answer number", turns * 1.0, lesson, done * 1.0, done, np.zeros(len(done))
        )
    times = log.time[own]
    steps = _thinned(np.unique(times))
    rests = np.linspace(times[0], standing.moment, _POINTS)
    moments = np.unique(np.concatenate([rests, steps, steps[1:] - 0.001]).clip(min=times[0]))
    done = np.searchsorted(times, moments, side="right")
    unit = "Date" if has_calendar(log) else "Day"
    idle = (moments - times[done - 1]) / DAY
    return _Timeline(unit, times / DAY, lesson, moments / DAY, done, idle)


def _thinned(values: _Column) -> _Column:
    kept: Integers = np.linspace(0, len(values) - 1, 10 * _POINTS).round().astype(np.int64)
    return values[np.unique(kept)]


def _draw_chance(
    axes: Axes, standing: Standing, learner: int, concept: int, timeline: _Timeline, first: int
) -> None:
    begun = timeline.done > first
    points, done = timeline.points[begun], timeline.done[begun]
    pairs = np.full(len(done), learner), done, np.full(len(done), concept)
    shown = standing.chances.shown(standing.chances.outlook(standing.histories, *pairs))
    idle = torch.as_tensor(timeline.idle[begun])
    chance, (low, high) = shown.chance(idle).numpy(), (end.numpy() for end in shown.interval(idle))
    is_learnt = holds_data(standing.model) and standing.chances.is_known[concept]
    colour, line = (FOUND, "-") if is_learnt else (UNSUPPORTED, "--")
    label = "Chance" if is_learnt else "Chance (concept not fitted)"
    axes.plot(points, chance, line, color=colour, label=label)
    axes.vlines(points[-1], low[-1], high[-1], color=colour, alpha=0.5)
    axes.plot(points[-1], chance[-1], "o", color=colour, markersize=4)
    axes.fill_between(points, low, high, color=colour, alpha=0.18, lw=0, label="80% interval")


def _draw_answers(axes: Axes, timeline: _Timeline, rows: Integers, scores: Floats) -> None:
    places = timeline.rows[rows]
    axes.plot(places, scores, "|", color=ANSWERED, markersize=8, alpha=0.8, label="An answer")
    if timeline.unit != "Answer number":
        # A lesson's answers fall on one spot, where they cannot be counted.
        _, lesson, counts = np.unique(
            timeline.lesson[rows], return_inverse=True, return_counts=True
        )
        middle, share = (np.bincount(lesson, column) / counts for column in (places, scores))
        label = "A lesson's share right"
        axes.scatter(
            middle, share, 8 * counts.clip(max=12), "none", edgecolors=ANSWERED, label=label
        )


def _mark_axis(axes: Axes, timeline: _Timeline, standing: Standing) -> None:
    start, end = timeline.points[[0, -1]]
    margin = 0.04 * (end - start) or 1
    axes.set_xlim(start - margin, end + margin)
    if timeline.unit == "Date":
        form = "%d %b\n%H:%M" if end - start < 3 else "%d %b\n%Y"
        days = np.linspace(start, end, 7)[1::2]
        dates = (datetime.fromtimestamp(day * DAY, standing.zone) for day in days)
        axes.set_xticks(days, [date.strftime(form) for date in dates])
    else:
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
