"""Calibration: of the answers that were forecast at 70%, were 70% right?"""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from ebbtrace.analysis.next_lesson import lessons_of
from ebbtrace.analysis.prediction import chances
from ebbtrace.arrays import Floats, Integers
from ebbtrace.logs.log import Log, refuse_only_study
from ebbtrace.logs.split import rows_to_score
from ebbtrace.model.model import COMMON, Model
from ebbtrace.training.metrics import calibration_bins, calibration_error, mean_gain
from ebbtrace_client.plots.sheet import (
    FOUND,
    UNSUPPORTED,
    Plot,
    holds_data,
    panels,
    sheet,
    stamp,
    with_key,
)


def calibration(model: Model, log: Log) -> Plot:
    refuse_only_study(log)
    is_test = rows_to_score(log)
    scored = log.is_answer if is_test is None else log.is_answer & is_test
    plot = sheet("Calibration", _notes(model, log), 5.4)
    plot.is_personal = len(np.unique(log.learner[scored])) < COMMON
    answers, lessons = panels(plot, 2, "Forecast", "Share right")
    forecasts = chances(model, log)
    _draw(answers, "Next answer", log.correct[scored], forecasts[scored], log.learner[scored])
    if found := lessons_of(model, log, is_test):
        _draw(lessons, "Chance at the next lesson", found.correct, found.chance, found.learner)
    else:
        lessons.set_title("Chance at the next lesson", size=10, loc="left")
        no_returns = "No lesson returns\nto an earlier concept"
        stamp(lessons, "The log has no times" if log.time is None else no_returns)
    for axes in (answers, lessons):
        axes.set(xlim=(-0.03, 1.03), ylim=(-0.09, 1.03), xticks=axes.get_yticks())
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    return with_key(plot)


def _notes(model: Model, log: Log) -> list[str]:
    notes = ["Below the diagonal the model expects too much. The bottom row counts the answers."]
    if has_test := log.is_test is not None and log.is_test.any():
        notes.append("Only the log's test rows are scored, with the earlier rows as history.")
    if not holds_data(model):
        notes.append("This model holds nobody's data, so it forecasts from assumed values.")
    elif not has_test:
        notes.append("Every row is scored. If the model was fitted to them, this flatters it.")
    if unknown := set(log.concepts).difference(model.curriculum.concepts):
        notes.append(f"The model does not know {len(unknown)} of {len(log.concepts)} concepts.")
    return notes


def _draw(axes: Axes, title: str, correct: Floats, chance: Floats, learner: Integers) -> None:
    error = calibration_error(correct, chance)
    axes.set_title(f"{title}: {len(correct):,} answers, ECE {error:.3f}", size=10, loc="left")
    axes.plot((0, 1), (0, 1), ":", color=UNSUPPORTED, label="Perfect calibration")
    bins = calibration_bins(chance)
    for inside in (bins == each for each in np.unique(bins)):
        forecast, right = float(chance[inside].mean()), mean_gain(correct[inside], learner[inside])
        # Answers that are all alike would give an interval of no width.
        if len(np.unique(learner[inside])) < COMMON or right.low == right.high:
            few = "Too few to judge"
            axes.plot(forecast, right.mean, "o", color=UNSUPPORTED, fillstyle="none", label=few)
        else:
            ends = max(right.low, 0), min(right.high, 1)
            axes.plot((forecast, forecast), ends, color=FOUND, label="95% interval")
            axes.plot(forecast, right.mean, "o", color=FOUND, label="Share right")
        count = f"{size:,}" if (size := inside.sum()) < 10_000 else f"{size / 1000:.0f}k"
        axes.text(forecast, -0.07, count, ha="center", size=7, color="0.35")
