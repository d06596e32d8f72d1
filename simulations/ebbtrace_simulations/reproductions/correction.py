"""Second paper, Tables 1 and 2: the bounded correction over BKT, and the control."""

from collections.abc import Iterable, Sequence

import numpy as np
from matplotlib.figure import Figure

from ebbtrace.arrays import Floats
from ebbtrace.progress import track
from ebbtrace.training.metrics import log_losses, score
from ebbtrace_simulations.reproductions.ablations import VARIANTS, held_out_chances
from ebbtrace_simulations.reproductions.one_skill import CONTEXT_EFFECT, draw_sample, splits
from ebbtrace_simulations.reproductions.result import Estimate, Reproduction, Row, side_by_side

_RESAMPLES = 2000
# Mean and sd of log loss, Brier score and ECE.
_TABLE_1 = {
    "BKT": ((0.4594, 0.0054), (0.1456, 0.0021), (0.0093, 0.0042)),
    "MLP alone": ((0.4359, 0.0072), (0.1389, 0.0026), (0.0140, 0.0021)),
    "Linear": ((0.4429, 0.0055), (0.1410, 0.0020), (0.0243, 0.0039)),
    "Unbounded": ((0.4353, 0.0067), (0.1387, 0.0024), (0.0147, 0.0030)),
    "Bounded, no weight": ((0.4392, 0.0055), (0.1400, 0.0020), (0.0193, 0.0033)),
    "Proposed": ((0.4428, 0.0057), (0.1407, 0.0022), (0.0298, 0.0040)),
    "Exact filter": ((0.4320, 0.0064), (0.1375, 0.0022), (0.0088, 0.0018)),
}
_TABLE_2 = {
    11: Estimate(-0.0153, interval=(-0.0199, -0.0104)),
    22: Estimate(-0.0194, interval=(-0.0241, -0.0147)),
    33: Estimate(-0.0165, interval=(-0.0210, -0.0121)),
    44: Estimate(-0.0157, interval=(-0.0207, -0.0109)),
    55: Estimate(-0.0162, interval=(-0.0212, -0.0113)),
}
_CONTROL = {"BKT": 0.422763, "Proposed": 0.422765}


class _Trial:
    """The test answers and each model's forecasts, as [seeds, learners, answers]."""

    def __init__(
        self, seeds: Sequence[int], learners: int, epochs: int, models: Iterable[str], context: bool
    ) -> None:
        samples = [draw_sample(seed, learners, context=context) for seed in seeds]
        *_, test = splits(learners)
        self.correct = np.array([sample.correct[test] for sample in samples])
        self.chances: dict[str, Floats] = {
            "BKT": np.array([sample.bkt[test] for sample in samples]),
            "Exact filter": np.array([sample.exact[test] for sample in samples]),
        }
        for model in models:
            self.chances[model] = held_out_chances(VARIANTS[model], samples, epochs, seeds[0])

    def scores(self, model: str) -> list[Estimate | None]:
        """Estimate the model's log loss, Brier score and ECE over the seeds."""
        pairs = zip(self.correct, self.chances[model], strict=True)
        each = [score(correct.ravel(), chance.ravel()) for correct, chance in pairs]
        by_metric = np.transpose([(s["log_loss"], s["brier"], s["ece"]) for s in each])
        return [Estimate.over_seeds(values) for values in by_metric]

    def changes(self, rng: np.random.Generator) -> list[Estimate]:
        """Estimate each seed's log loss, proposed less BKT, with a bootstrap of learners."""
        ours, base = (log_losses(self.correct, self.chances[name]) for name in ("Proposed", "BKT"))
        changes = []
        for by_learner in (ours - base).mean(2):
            means = rng.choice(by_learner, (_RESAMPLES, len(by_learner))).mean(1)
            low, high = np.quantile(means, [0.025, 0.975]).tolist()
            changes.append(Estimate(float(by_learner.mean()), interval=(low, high)))
        return changes


def run(seed: int = 0, learners: int = 1000, epochs: int = 100) -> Reproduction:
    seeds, rng = [theirs + seed for theirs in _TABLE_2], np.random.default_rng(seed)
    trial = _Trial(seeds, learners, epochs, track(VARIANTS, "Training", len(VARIANTS)), True)
    control = _Trial(seeds, learners, epochs, ["Proposed"], False)
    scores = {model: trial.scores(model) for model in _TABLE_1}
    loss, brier, ece = (
        [
            Row(f"{metric}: {model}", scores[model][column], Estimate(*theirs[column]), ".4f")
            for model, theirs in _TABLE_1.items()
        ]
        for column, metric in enumerate(("Log loss", "Brier", "ECE"))
    )
    changes = [
        Row(f"Proposed − BKT, seed {number}", ours, theirs, ".4f")
        for number, ours, theirs in zip(seeds, trial.changes(rng), _TABLE_2.values(), strict=True)
    ]
    low, high = np.array([change.interval for change in control.changes(rng)]).T
    moved = np.abs(trial.chances["Proposed"] - trial.chances["BKT"]).max()
    others = [
        *(Row(f"No context: {m}", control.scores(m)[0], _CONTROL[m], ".4f") for m in _CONTROL),
        Row("No context: seeds better", np.sum(high < 0), 0, ".0f"),
        Row("No context: seeds worse", np.sum(low > 0), 0, ".0f"),
        Row("Largest |q − p|", moved, 0.1936, ".4f"),
    ]
    notes = [
        "Our copy of the paper lacks the generator's formulas. We take guess 0.2 and slip 0.1, "
        f"and shift both logits by v = {CONTEXT_EFFECT}, so only the pattern compares.",
        "± is the sd over five seeds. Brackets are 95% intervals from a paired bootstrap of "
        "learners. A seed counts as better or worse if its interval leaves out 0.",
    ]

    def draw(figure: Figure) -> None:
        left, middle, right = figure.subplots(1, 3)
        side_by_side(left, loss, "Log loss, ± sd", list(_TABLE_1))
        side_by_side(middle, ece, "ECE, ± sd", [""] * len(ece))
        side_by_side(right, changes, "Log loss, proposed − BKT, 95%", [f"Seed {n}" for n in seeds])
        right.axvline(0, color="0.5", linewidth=1)

    title = "Second paper, Tables 1 and 2: the bounded correction"
    return Reproduction(title, [*loss, *brier, *ece, *changes, *others], notes, draw)
