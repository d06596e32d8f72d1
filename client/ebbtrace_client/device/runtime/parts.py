"""A learner's own part of a federation's round. The manifest lists the graphs for each task."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arguments import Answer
from .bundle import Bundle, Values, floats
from .coding import Coded, coded, concept_places, segment_values
from .history import History, Vector, segments_of
from .sealing import InputError

Draw = Callable[[int], Vector]


def own_part(
    bundle: Bundle,
    answers: Sequence[Answer],
    task: str,
    parameters: NDArray[np.floating[Any]],
    draw: Draw | None = None,
) -> Vector:
    """Give what a school would add for this learner, in a round with these `parameters`.

    `draw` gives so many uniform random numbers, by which the judge's controls are shuffled.
    """
    program, request = _program(bundle, task), np.array(parameters, np.float32)
    if request.shape != (program["parameters"],):
        raise InputError(
            f"The round has {request.size} parameters, and this bundle takes "
            f"{program['parameters']} for {task!r}. Export the federation's model again."
        )
    if not (own := coded(bundle, answers)):
        return np.zeros(program["size"])
    work, draw = _Work(bundle, request), draw or np.random.default_rng().random
    for run in program["runs"]:
        work.values |= {name: floats(*value) for name, value in run["given"].items()}
        work.run_through(program, _shuffled(own, run["shuffles"], draw) if run["shuffles"] else own)
    work.values |= {name: total.astype(np.float32) for name, total in work.sums.items()}
    work.follow(program["end"])
    return work.values["part"].astype(np.float64)


def _program(bundle: Bundle, task: str) -> dict[str, Any]:
    if "parts" not in bundle.manifest:
        raise InputError("This bundle cannot join rounds. Export it with --gateway.")
    if task not in (tasks := bundle.manifest["parts"]["tasks"]):
        raise InputError(f"This bundle has no task {task!r}. Export the federation's model again.")
    return dict(tasks[task])


def _shuffled(own: list[Coded], what: str, draw: Draw) -> list[Coded]:
    """Shuffle either the "answers" or the "gaps", and leave the others where they are."""
    # The gap before the first answer is no rest, so it stays where it is.
    fixed = int(what == "gaps")
    order = np.argsort(draw(len(own) - fixed), kind="stable")
    moved = [*own[:fixed], *(own[fixed + turn] for turn in order)]
    answers, gaps = (own, moved) if what == "gaps" else (moved, own)
    return [each._replace(waited=gap.waited) for each, gap in zip(answers, gaps, strict=True)]


class _Work:
    """The values that pass from graph to graph by name, and the sums so far."""

    def __init__(self, bundle: Bundle, request: NDArray[np.float32]) -> None:
        self._bundle = bundle
        self._values_of = partial(segment_values, History(bundle), concept_places(bundle))
        self.values: Values = {"parameters": request}
        self.sums: dict[str, Vector] = {}

    def run_through(self, program: dict[str, Any], own: list[Coded]) -> None:
        """Run forward, keeping the state at √N checkpoints, and then back from each of those."""
        parts, checkpoints = self._bundle.manifest["parts"], []
        rows = 1 + max(max(each.tallied.rows) for each in own)
        self.values["tallies"] = np.zeros((rows, parts["tally"]), np.float32)
        self.follow(program["start"])
        for segment in segments_of(len(own)):
            if program["reverse"]:
                state = {name: self.values[name] for name in parts["checkpointed"]}
                checkpoints.append((segment, state))
            self.values |= self._values_of(own[segment])
            self.follow(program["forward"])
        for segment, state in reversed(checkpoints):
            self.values |= self._values_of(own[segment]) | state
            self.follow(program["reverse"])

    def follow(self, graphs: list[str]) -> None:
        onward = {}
        for graph in graphs:
            for name, value in self._bundle.run(graph, self.values).items():
                self.values[name] = value
                if name.startswith("next_"):
                    onward[name.removeprefix("next_")] = value
                elif name.startswith("sum_"):
                    with np.errstate(invalid="ignore"):
                        self.sums[name] = self.sums.get(name, 0) + value.astype(np.float64)
        self.values |= onward
