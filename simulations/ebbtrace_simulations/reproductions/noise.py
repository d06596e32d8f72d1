"""First paper, Table 4: closed-form recovery of two concepts from noisy observations."""

import numpy as np
from matplotlib.figure import Figure

from ebbtrace.arrays import Floats
from ebbtrace_simulations.reproductions.excitation import observe, random_rates, relative_errors
from ebbtrace_simulations.reproductions.identification import NoGainError, recover
from ebbtrace_simulations.reproductions.result import OURS, THEIRS, Reproduction, Row

_PAPER = {0: 0.0, 0.005: 0.107, 0.01: 0.180, 0.02: 0.75, 0.05: 34.2, 0.1: 30.4}


def run(seed: int = 0, draws: int = 1000) -> Reproduction:
    rng = np.random.default_rng(seed)
    errors = np.array([[_error(noise, rng) for _ in range(draws)] for noise in _PAPER])
    medians, unsolved = np.nanmedian(errors, axis=1), np.isnan(errors).mean(1)
    rows = [
        Row(f"Relative error, ε = {noise}", median, theirs)
        for (noise, theirs), median in zip(_PAPER.items(), medians, strict=True)
    ] + [
        Row(f"No solution, ε = {noise}", share, style=".1%")
        for noise, share in zip(_PAPER, unsolved, strict=True)
    ]
    notes = [
        "The paper gives neither its true rates nor the form of its noise, so only the trend "
        "compares. Ours is uniform within ±ε, on every mastery and every derivative.",
        f"Each error is the largest in Λ, α and A, as the median of those of {draws:,} draws that "
        "have a solution. Where the ratio leaves (1, r), we give no estimate.",
    ]

    def draw(figure: Figure) -> None:
        left, right = figure.subplots(1, 2)
        noises = list(_PAPER)[1:]
        left.loglog(noises, medians[1:], **OURS)
        left.loglog(noises, list(_PAPER.values())[1:], **THEIRS)
        left.set(ylabel="Relative error")
        right.semilogx(noises, 100 * unsolved[1:], **OURS)
        right.set(ylabel="Draws with no solution, %")
        for axes in (left, right):
            axes.set_xticks(noises, map(str, noises))
            axes.set(xlabel="Noise ε")

    return Reproduction("First paper, Table 4: recovery under noise", rows, notes, draw)


def _error(noise: float, rng: np.random.Generator) -> float:
    """Return the largest relative error of one noisy recovery, or NaN if it has no solution."""

    def blurred(values: Floats) -> Floats:
        return values + rng.uniform(-noise, noise, values.shape)

    truth = random_rates(2, rng)
    rest, *practice = observe(truth)
    rest = rest._replace(before=blurred(rest.before), after=blurred(rest.after))
    light, heavy = (
        seen._replace(mastery=blurred(seen.mastery), velocity=blurred(seen.velocity))
        for seen in practice
    )
    try:
        return max(relative_errors(recover(rest, light, heavy), truth))
    except NoGainError:
        return np.nan
