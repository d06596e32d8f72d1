"""A learner's answers, and the ODE's runs through them, forward and back."""

import math
from array import array
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from .arguments import STUDY, Answer
from .bundle import Bundle, Values, floats

Vector = NDArray[np.float64]
_STUDY_IN_GRAPHS = -1


class History:
    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self.answers: list[Answer] = []
        self.gaps = array("f")
        self.doubted: list[int] = []
        """The answers whose times are not believed."""
        self.counted: Sequence[bool] = ()
        """Whether each answer counts in a loss. Without these, all do but study."""
        self.corrections: Sequence[float] = ()
        """The network's output for each answer. Without them, a loss is the ODE's own."""
        # One spare place follows a concept that was never practised, for unknown ones to copy.
        self.places, self.spare = bundle.places, len(bundle.places)
        self._kinds = np.arange(self.spare + 1, dtype=np.int64)
        """The model's concept at each place up to the spare one."""
        fields = bundle.manifest["state"]
        self._starts = {field["name"]: field["start"] for field in fields if "start" in field}
        self._by_concept = [field["name"] for field in fields if field["per"] == "concept"]

    def until(self, answers: int, concepts: int) -> "History":
        """Copy the history of the first `answers`, which had so many `concepts`."""
        earlier = History(self.bundle)
        earlier.answers, earlier.gaps = self.answers[:answers], self.gaps[:answers]
        earlier.places = earlier.places_with(list(self.places)[self.spare : concepts])
        return earlier

    def narrowed(self) -> "History":
        """Copy the history with only the concepts that it practises. No other moves a forecast."""
        narrow = History(self.bundle)
        names = dict.fromkeys(name for answer in self.answers for name in answer.concepts)
        narrow.answers, narrow.gaps = self.answers, self.gaps
        narrow.places, narrow.spare = {name: n for n, name in enumerate(names)}, len(names)
        places = [*(self.places[name] for name in names), self.spare]
        narrow._kinds = self._kinds.take(places, mode="clip")
        return narrow

    def places_with(self, concepts: Iterable[str]) -> dict[str, int]:
        new = [name for name in concepts if name not in self.places]
        if not new:
            return self.places
        return self.places | {name: n for n, name in enumerate(new, len(self.places) + 1)}

    def grown(self, state: Values, places: dict[str, int]) -> Values:
        """Give `state` a copy of the spare place for each concept that it lacks."""
        had = state[self._by_concept[0]].shape[1]
        if had > len(places):
            return state
        copies = [*range(had), *[self.spare] * (len(places) + 1 - had)]
        return state | {name: state[name][:, copies] for name in self._by_concept if name in state}

    def shrunk(self, state: Values) -> Values:
        """Take from `state` the places of concepts that come after this history."""
        had = len(self.places) + 1
        return state | {name: state[name][:, :had] for name in self._by_concept if name in state}

    def learner(self, personal: Vector, places: dict[str, int]) -> Values:
        """Give the inputs from which a graph builds this learner's parameters."""
        kinds = self._kinds.take(np.arange(len(places) + 1), mode="clip")
        return {"personal": floats(*personal), "kinds": kinds}

    def activities(self, sets: Sequence[tuple[str, ...]], places: dict[str, int]) -> Values:
        columns: dict[str, int] = {}
        marked = [columns.setdefault(name, len(columns)) for names in sets for name in names]
        indicator = np.zeros((len(sets), max(len(columns), 1)), np.float32)
        indicator[np.arange(len(sets)).repeat(list(map(len, sets))), marked] = 1
        concepts = np.array([places[name] for name in columns] or [self.spare], np.int64)
        return {"concepts": concepts, "indicator": indicator}

    def tables(self, answers: list[Answer], personal: Vector, places: dict[str, int]) -> Values:
        given = self.learner(personal, places)
        given |= self.activities([answer.concepts for answer in answers], places)
        given["intensity"] = floats(*(answer.intensity for answer in answers))
        return given | self.bundle.run("tables", given)

    def start(self, personal: Vector) -> Values:
        rows = self.tables([Answer(None, (), 0, None, 0)], personal, self.places)
        return {name: rows[start] for name, start in self._starts.items()}

    def run_through(
        self, personal: Vector, state: Values | None = None, first: int = 0, end: int | None = None
    ) -> tuple[list[float], Values]:
        """Run the ODE from answer `first` to `end`, and give each one's loss and the last state."""
        losses, state = [], state or self.start(personal)
        for segment in segments_of(end or len(self.answers), first):
            values = self._sweep(segment, personal, state)
            state = carried(values, state)
            losses += values["loss"].tolist()
        return losses, state

    def loss_and_gradient(self, personal: Vector, count: int) -> tuple[float, Vector]:
        """Give the summed log loss on the first `count` answers, and its gradient.

        Only the state at each of √N checkpoints is kept. Each segment is then run again, last
        first, and the adjoint passes back through it.
        """
        segments, checkpoints = segments_of(count), [self.start(personal)]
        for segment in segments[:-1]:
            state = checkpoints[-1]
            checkpoints.append(carried(self._sweep(segment, personal, state), state))

        loss, gradient = 0.0, np.zeros_like(personal)
        adjoint = unmoved = {name: np.zeros_like(value) for name, value in checkpoints[0].items()}
        for segment in reversed(segments):
            state = checkpoints.pop()
            values = self._sweep(segment, personal, state)
            values |= {name: values[f"each_{name}"] for name in state}
            values |= {f"d_next_{name}": change for name, change in adjoint.items()}
            values |= self.bundle.run("sweep_reverse", values)
            adjoint = {name: values.get(f"d_{name}", unmoved[name]) for name in state}
            at_start = unmoved if checkpoints else adjoint
            values |= {f"d_{start}": at_start[name] for name, start in self._starts.items()}
            gradient += self.bundle.run("tables_reverse", values)["d_personal"]
            loss += float(values["loss"].sum(dtype=np.float64))
        return loss, gradient

    def inputs(self, segment: slice, personal: Vector) -> Values:
        """Give a segment's answers, and their rows of the tables."""
        answers = self.answers[segment]
        given = self.tables(answers, personal, self.places)
        given["item"] = self.bundle.item_values(answer.item for answer in answers)
        given["gap"] = floats(*self.gaps[segment])
        given["correct"] = floats(*map(score_in_graphs, answers))
        given["counted"] = floats(*self.counted[segment] or (a.correct != STUDY for a in answers))
        given["correction"] = floats(*self.corrections[segment] or [0] * len(answers))
        return given

    def _sweep(self, segment: slice, personal: Vector, state: Values) -> Values:
        """Run a segment forward from `state`. Gives what went in as well as what came out."""
        given = self.inputs(segment, personal) | state
        return given | self.bundle.run("sweep", given)


def score_in_graphs(answer: Answer) -> float:
    return _STUDY_IN_GRAPHS if answer.correct == STUDY else float(answer.correct)


def carried(values: Values, state: Values) -> Values:
    return {name: values["next_" + name] for name in state}


def segments_of(count: int, start: int = 0) -> list[slice]:
    # Below 64 answers a segment, the calls would cost more than the memory is worth.
    length = max(math.isqrt(count), 64)
    return [slice(first, min(first + length, count)) for first in range(start, count, length)]
