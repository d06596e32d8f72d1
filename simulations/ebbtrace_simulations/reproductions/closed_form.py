"""First paper, section 7.1: closed-form recovery without noise."""

import numpy as np
from matplotlib.figure import Figure

from ebbtrace_simulations.reproductions.excitation import observe, random_rates, relative_errors
from ebbtrace_simulations.reproductions.identification import recover
from ebbtrace_simulations.reproductions.result import OURS, THEIRS, Reproduction, Row

_PAPER = {2: 1e-15, 5: None, 50: None}


def run(seed: int = 0, draws: int = 20) -> Reproduction:
    rng = np.random.default_rng(seed)
    errors = {concepts: [_error(concepts, rng) for _ in range(draws)] for concepts in _PAPER}
    rows = []
    for concepts, found in errors.items():
        median = float(np.median(found))
        rows.append(Row(f"K = {concepts}, median draw", median, _PAPER[concepts], ".1e"))
        rows.append(Row(f"K = {concepts}, worst draw", max(found), None, ".1e"))
    notes = [
        f"The largest relative error in Λ, α and A, for {draws} draws of the true rates.",
        "The paper proves and tests K = 2, and leaves larger K as a conjecture.",
    ]

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        places = np.arange(len(errors))[:, None] + np.linspace(-0.2, 0.2, draws)
        axes.semilogy(places.ravel(), np.ravel(list(errors.values())), **OURS)
        axes.semilogy(0, _PAPER[2], **THEIRS)
        axes.set_xticks(range(len(errors)), [f"K = {concepts}" for concepts in errors])
        axes.set(ylabel="Largest relative error of each draw")

    return Reproduction("First paper, section 7.1: closed-form recovery", rows, notes, draw)


def _error(concepts: int, rng: np.random.Generator) -> float:
    truth = random_rates(concepts, rng)
    return max(relative_errors(recover(*observe(truth)), truth))
