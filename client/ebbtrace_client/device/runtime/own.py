"""A second run of the ODE, under a learner's personal values, beside the shared one."""

from typing import NamedTuple

import numpy as np

from .bookmarks import BOOKMARK_EVERY, BOOKMARKS_HELD, bookmarked_turns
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
        self.runs: list[Run] = []
        """The latest run comes last. Those before it are bookmarks."""
        self._claims = Claims(settings, {})

    def rewound(self, history: History) -> "Own":
        """Follow `history`, which is the start of this one's, from the runs that are within it."""
        own, count = Own(history, self.personal), len(history.answers)
        within_it = (run for run in self.runs if run.answers <= count)
        own.runs = [run._replace(state=history.shrunk(run.state)) for run in within_it]
        return own

    def claims(self) -> Claims:
        self._claims = self._claims.after(self.history.answers, self.history.doubted)
        return self._claims

    def acting(self, personal: Vector) -> Vector:
        """Give the values that the ODE runs under, with no more `forgetting` than rests show."""
        acting, at, most = personal.copy(), self.forgetting_at, self.claims().most_forgetting
        acting[at] = most and min(max(-most, personal[at]), most)
        return acting

    def caught_up(self) -> Run:
        history, acting = self.history, self.acting(self.personal)
        count, forgetting = len(history.answers), float(acting[self.forgetting_at])
        runs = [run for run in self.runs if run.forgetting == forgetting]
        last = runs[-1] if runs else Run(0, forgetting, history.start(acting))
        for end in (*bookmarked_turns(count), count):
            if end > last.answers:
                state = history.grown(last.state, history.places)
                state = history.run_through(acting, state, last.answers, end)[1]
                runs.append(last := Run(end, forgetting, state))
        marks = [run for run in runs[:-1] if not run.answers % BOOKMARK_EVERY]
        self.runs = [*marks[-BOOKMARKS_HELD:], last]
        return last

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
