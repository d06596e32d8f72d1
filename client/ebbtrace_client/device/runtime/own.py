"""A second run of the ODE, under a learner's personal values, beside the shared one."""

from typing import NamedTuple

import numpy as np

from .bundle import Values
from .claims import Claims
from .history import History, Vector


class Run(NamedTuple):
    """The ODE's state after so many `answers`, with so much of `forgetting` acting."""

    answers: int
    forgetting: float
    state: Values


class Own:
    """It catches up with the history when it is read, so it costs `record` nothing."""

    def __init__(self, history: History, personal: Vector) -> None:
        settings = history.bundle.manifest["tuning"]
        self.history, self.personal = history, personal
        self.is_tuned = bool(personal.any())
        self.forgetting_at = list(settings["widths"]).index("forgetting")
        self.run: Run | None = None
        self._claims = Claims(settings, {})

    def claims(self) -> Claims:
        self._claims = self._claims.after(self.history.answers, self.history.doubted)
        return self._claims

    def acting(self, personal: Vector) -> Vector:
        """Give the values that the ODE runs under, with no more `forgetting` than rests show."""
        acting, at, most = personal.copy(), self.forgetting_at, self.claims().most_forgetting
        acting[at] = most and min(max(-most, personal[at]), most)
        return acting

    def caught_up(self) -> Run:
        history, run, acting = self.history, self.run, self.acting(self.personal)
        forgetting = float(acting[self.forgetting_at])
        if run is None or run.forgetting != forgetting:
            run = Run(0, forgetting, history.start(acting))
        state = history.grown(run.state, history.places)
        state = history.run_through(acting, state, run.answers)[1]
        self.run = Run(len(history.answers), forgetting, state)
        return self.run

    def inputs(self, places: dict[str, int]) -> Values:
        """Give the inputs that turn a graph's shared forecast into the learner's own."""
        state = self.history.grown(self.caught_up().state, places)
        return state | self.history.learner(self.acting(self.personal), places)

    def paces(self, places: dict[str, int]) -> Values:
        """Give the input `pace`, the multiplier on the Λ by which each concept's chance fades."""
        pace = np.ones(len(places) + 1, np.float32)
        if forgetting := float(self.personal[self.forgetting_at]):
            claims = self.claims()
            for name in claims.tallies:
                pace[places[name]] = claims.pace(forgetting, name)
        return {"pace": pace}
