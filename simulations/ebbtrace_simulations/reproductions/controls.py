"""First paper, Table 3: four controls on forgetting rates that seem to have been recovered."""

from matplotlib.figure import Figure

from ebbtrace.analysis.auditing import audit
from ebbtrace.logs.log import Log
from ebbtrace.progress import track
from ebbtrace_simulations.reproductions.observational import CONCEPTS, stand_in, stand_in_note
from ebbtrace_simulations.reproductions.result import (
    Cell,
    Estimate,
    Reproduction,
    Row,
    side_by_side,
)

# The keys are the audit's names for the correlations.
_PAPER: dict[str, tuple[str, Cell]] = {
    "rates_and_difficulty": ("Λ and difficulty", Estimate(0.83, 0.01)),
    "shuffled_rates_and_difficulty": ("C1: the same, answers shuffled", 0.829),
    "bkt_slip_and_difficulty": ("C2: BKT slip and difficulty", 0.795),
    "bkt_guess_and_difficulty": ("C2: BKT guess and difficulty", -0.699),
    "real_time_rates_and_slope": ("C3: Λ and forgetting slope", Estimate(0.49, 0.01)),
    "time_removed_rates_and_slope": ("C4: the same, time removed", 0.504),
}


def run(
    seed: int = 0,
    log: Log | None = None,
    learners: int = 2000,
    concepts: int = CONCEPTS,
    seeds: int = 5,
) -> Reproduction:
    found = [
        audit(stand_in(learners, concepts, number).log if log is None else log, seed=number)
        for number in track(range(seed, seed + seeds), "Auditing", seeds)
    ]
    rows = [
        Row(quantity, Estimate.over_seeds([one["controls"][name] for one in found]), theirs)
        for name, (quantity, theirs) in _PAPER.items()
    ]
    notes = [
        stand_in_note(learners, concepts, seeds)
        if log is None
        else f"The paper used Junyi. Ours is the mean ± sd over {seeds} fits to the given log, "
        f"which has {len(log.concepts)} concepts and {len(log):,} answers.",
        "Each is a Spearman correlation over concepts, with Λ from the paper preset. Difficulty is "
        "the error rate. The slope is the fall in score with log hours since the concept was met.",
    ]

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        side_by_side(axes, rows, "Spearman correlation, ± sd")
        axes.axvline(0, color="0.5", linewidth=1)
        axes.set(xlim=(-1, 1))

    return Reproduction("First paper, Table 3: the four controls", rows, notes, draw)
