"""First paper, section 7.1: the graph and rates of five concepts, from right and wrong answers."""

from typing import Any, get_args

import numpy as np
from matplotlib.figure import Figure

from ebbtrace.analysis.inspection import inspect
from ebbtrace.analysis.prediction import evaluate
from ebbtrace.arrays import Flags
from ebbtrace.choices import Preset
from ebbtrace.progress import track
from ebbtrace.training.fitting import fit
from ebbtrace.training.metrics import auc
from ebbtrace_simulations.cohorts.generator import Cohort, generate_cohort
from ebbtrace_simulations.reproductions.result import PRESET_STYLES, Estimate, Reproduction, Row

_CONCEPTS, _ANSWERS = 5, 80
_PAPER_F1, _PAPER_AUC, _PAPER_CEILING = 1.0, 0.717, 0.720


def run(seed: int = 0, learners: int = 3000, seeds: int = 5) -> Reproduction:
    test = np.arange(learners * _ANSWERS) >= learners * 4 // 5 * _ANSWERS
    cohorts = []
    fitted: dict[Preset, list[dict[str, Any]]] = {preset: [] for preset in get_args(Preset)}
    for number in track(range(seed, seed + seeds), "Fitting cohorts", seeds):
        cohorts.append(generate_cohort(learners, _CONCEPTS, _ANSWERS, seed=number, kind="plain"))
        for preset, fits in fitted.items():
            fits.append(_fit(cohorts[-1], test, preset, number))

    rows = []
    for preset, fits in fitted.items():
        f1, area, error = (
            Estimate.over_seeds(one[name] for one in fits) for name in ("f1", "auc", "rate_error")
        )
        paper = preset == "paper"
        rows += [
            Row(f"Graph F1, {preset} preset", f1, _PAPER_F1 if paper else None),
            Row(f"AUC, {preset} preset", area, _PAPER_AUC if paper else None),
            Row(f"Median error in Λ, {preset} preset", error, style=".1%"),
        ]
    ceilings = [auc(c.log["correct"].to_numpy(float)[test], c.chance[test]) for c in cohorts]
    rows.append(Row("AUC of the true chances", Estimate.over_seeds(ceilings), _PAPER_CEILING))
    notes = [
        f"Mean ± sd over {seeds} designed cohorts of {learners:,} learners and {_ANSWERS} answers "
        "each, with a fifth held out. The graph is `inspect`'s edges, not told how many there are.",
        "The paper does not give its generator. Our learners differ in ability and speed, which "
        "the true chances know and a model must infer. They lose nothing during practice, whereas "
        "the paper preset, here on the clock of days, decays at Λ in practice too.",
    ]

    def draw(figure: Figure) -> None:
        titles = {"transfer": "Transfer A φ(1)", "forgetting": "Forgetting Λ, per day"}
        for axes, (name, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
            truth = np.ravel([getattr(cohort, name) for cohort in cohorts])
            for preset, fits in fitted.items():
                found = np.ravel([one[name] for one in fits])
                axes.plot(truth, found, **PRESET_STYLES[preset])
            axes.axline((0, 0), slope=1, color="0.5", linewidth=1, label="Exact")
            axes.set(title=title, xlabel="True", ylabel="Fitted")

    return Reproduction("First paper, section 7.1: recovery from answers", rows, notes, draw)


def _fit(cohort: Cohort, test: Flags, preset: Preset, seed: int) -> dict[str, Any]:
    """Fit the cohort, and return what `inspect` finds with its `f1`, `rate_error` and `auc`."""
    model = fit(cohort.log[~test], preset=preset, clock="days", seed=seed)
    found, area = inspect(model), evaluate(model, cohort.log[test])["auc"]
    return {**found, **cohort.recovery(found)._asdict(), "auc": area}
