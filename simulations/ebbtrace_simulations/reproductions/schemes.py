"""First paper, Table 1: the error of each scheme after thirty days of rest."""

import torch
from matplotlib.figure import Figure

from ebbtrace.model.schemes import SCHEMES
from ebbtrace_simulations.reproductions.result import OURS, THEIRS, Reproduction, Row

_START, _FORGETTING, _DAYS = (0.6, 0.55), (0.05, 2.0), 30
_STEPS = (0.25, 1, 2, 5, 30)
_PAPER = {
    "rk4": (4.1e-11, 1.1e-8, 1.7e10, 3.3e14, 2.8e5),
    "semi-implicit": (1.3e-3, 4.9e-3, 9.8e-3, 2.3e-2, 1.1e-1),
}


def run() -> Reproduction:
    start, forgetting = torch.tensor([_START, _FORGETTING], dtype=torch.float64)
    exact = start * torch.exp(-forgetting * _DAYS)
    rows, notes = [], [f"The paper gives no start. Ours is {_START}, chosen to fit its figures."]
    errors: dict[str, list[float]] = {name: [] for name in _PAPER}
    for name, printed in _PAPER.items():
        escapes = []
        for step, theirs in zip(_STEPS, printed, strict=True):
            keep, _ = SCHEMES[name].affine(0 * start, forgetting, step, round(_DAYS / step))
            mastery = keep * start
            errors[name].append(float((mastery - exact).abs().max()))
            rows.append(Row(f"Error of {name}, h = {step}", errors[name][-1], theirs, ".1e"))
            if ((mastery < 0) | (mastery > 1)).any():
                escapes.append(str(step))
        notes.append(f"Steps at which {name} leaves [0, 1]: {', '.join(escapes) or 'none'}.")
    notes.append("In the paper only rk4 does, at 2, 5 and 30.")

    def draw(figure: Figure) -> None:
        for axes, name in zip(figure.subplots(1, 2), _PAPER, strict=True):
            axes.loglog(_STEPS, errors[name], **OURS)
            axes.loglog(_STEPS, _PAPER[name], **THEIRS)
            axes.set_xticks(_STEPS, map(str, _STEPS))
            axes.set(title=name, xlabel="Step h, days", ylabel="Largest error in mastery")

    return Reproduction("First paper, Table 1: error after 30 days of rest", rows, notes, draw)
