"""First paper, Figure 2: how well fitted transfer ranks the true edges, against random graphs."""

from typing import get_args

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import rankdata

from ebbtrace.arrays import Flags, Floats
from ebbtrace.choices import Preset
from ebbtrace.logs.reader import read_log
from ebbtrace.model.architecture import choose_architecture
from ebbtrace.model.transfer import unit_transfer
from ebbtrace.progress import track
from ebbtrace.training.fitting import curriculum_for, fit_log
from ebbtrace_simulations.reproductions.observational import CONCEPTS, stand_in, stand_in_note
from ebbtrace_simulations.reproductions.result import (
    PRESET_STYLES,
    THEIRS,
    Estimate,
    Reproduction,
    Row,
)

_PAPER = Estimate(0.570, 0.026)
_RANDOM_GRAPHS = 2000


def edge_auc(transfer: Floats, graphs: Flags) -> Floats:
    """For each row of `graphs`, the chance that an edge has more transfer than a non-edge."""
    edges, pairs = graphs.sum(-1), len(transfer)
    return np.asarray(
        (graphs @ rankdata(transfer) - edges * (edges + 1) / 2) / (edges * (pairs - edges))
    )


def run(
    seed: int = 0, learners: int = 2000, concepts: int = CONCEPTS, seeds: int = 5
) -> Reproduction:
    rng, cross = np.random.default_rng(seed), ~np.eye(concepts, dtype=bool)
    found: dict[Preset, list[float]] = {preset: [] for preset in get_args(Preset)}
    chance: dict[Preset, list[Floats]] = {preset: [] for preset in found}
    for number in track(range(seed, seed + seeds), "Fitting cohorts", seeds):
        cohort = stand_in(learners, concepts, number)
        log, graph = read_log(cohort.log), cohort.transfer[cross] > 0
        random_graphs = rng.permuted(np.tile(graph, (_RANDOM_GRAPHS, 1)), axis=1)
        for preset in found:
            model = fit_log(log, curriculum_for(log), choose_architecture(True, preset), number)
            transfer = unit_transfer(model).numpy()[cross]
            found[preset].append(float(edge_auc(transfer, graph)))
            chance[preset].append(edge_auc(transfer, random_graphs))

    null = np.ravel(list(chance.values()))
    low, high = np.quantile(null, [0.025, 0.975]).tolist()
    rows = [
        Row("Edge-AUC, paper preset", Estimate.over_seeds(found["paper"]), _PAPER),
        Row("Edge-AUC, default preset", Estimate.over_seeds(found["default"])),
        Row("Edge-AUC of random graphs", Estimate(float(null.mean()), interval=(low, high))),
    ]
    notes = [
        stand_in_note(learners, concepts, seeds),
        "Our graph is the one that made the answers; theirs is an expert's. Random graphs have as "
        "many edges as the true one, and the brackets hold 95% of them.",
    ]

    def draw(figure: Figure) -> None:
        above, below = figure.subplots(2, sharex=True)
        above.errorbar(_PAPER.value, 0, xerr=_PAPER.sd, **THEIRS)
        for place, (preset, areas) in enumerate(found.items(), start=1):
            above.plot(areas, [place] * seeds, **PRESET_STYLES[preset])
        above.axvspan(low, high, color="0.9", zorder=0, label="95% of our random graphs")
        above.set(yticks=[], ylim=(-0.5, len(found) + 0.5))
        below.hist(null, bins=40, color="0.6")
        below.set(xlabel="Edge-AUC", ylabel="Random graphs")

    return Reproduction("First paper, Figure 2: edges from observational logs", rows, notes, draw)
