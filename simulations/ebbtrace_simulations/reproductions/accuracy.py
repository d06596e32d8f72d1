"""First paper, Table 2: the ODE alone, DKT and BKT on three ASSISTments benchmarks."""

from matplotlib.figure import Figure

from ebbtrace.choices import Benchmark
from ebbtrace.logs.reader import read_log
from ebbtrace.progress import logger
from ebbtrace.storage.outputs import PathLike
from ebbtrace_simulations.baselines.comparison import compare
from ebbtrace_simulations.cohorts.datasets import load_benchmark
from ebbtrace_simulations.reproductions.result import Reproduction, Row, side_by_side

_MODELS = {"ode-paper": "ODE, paper preset", "dkt": "DKT", "bkt": "BKT"}
_PAPER: dict[Benchmark, tuple[float, float, float]] = {
    "assist09": (0.682, 0.758, 0.717),
    "assist15": (0.695, 0.730, 0.691),
    "assist17": (0.607, 0.697, 0.627),
}


def run(data: PathLike, seed: int = 0) -> Reproduction:
    # All are read first, so that a missing one is found before any training.
    logs = {name: read_log(load_benchmark(name, data)) for name in _PAPER}
    rows = []
    for name, printed in _PAPER.items():
        logger.info("Comparing on %s", name)
        scores = compare(logs[name], models=list(_MODELS), seed=seed)["models"]
        rows += [
            Row(f"{name}: {label}", scores[model]["auc"], theirs)
            for (model, label), theirs in zip(_MODELS.items(), printed, strict=True)
        ]
    notes = [
        "AUC on each benchmark's usual test learners. The paper has its own folds and cleaning.",
        "Our ODE fits a slope and difficulty to each item, and our DKT may read items too.",
    ]

    def draw(figure: Figure) -> None:
        side_by_side(figure.subplots(), rows, "Test AUC")

    return Reproduction("First paper, Table 2: accuracy on ASSISTments", rows, notes, draw)
