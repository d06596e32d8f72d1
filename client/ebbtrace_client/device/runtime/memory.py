"""All that follows from a learner's answers, under one bundle and their personal values."""

from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from typing import Any

import numpy as np

from .arguments import Answer, concept_set
from .bundle import Bundle, Values, floats
from .clock import Clock
from .history import History, Vector, carried, score_in_graphs
from .naming import matcher, name_key
from .questions import Pool

_CACHED_ACTIVITIES = 1024
_NO_TIME = -1


class Memory:
    def __init__(self, bundle: Bundle, personal: Vector) -> None:
        self.bundle, self.personal, self.history = bundle, personal, History(bundle)
        self.clock = Clock(bundle.manifest["clock"])
        self.doubted: list[int] = []
        """The answers whose times are not believed."""
        self.state = self.history.start(personal)
        # Row 0 stands for every item that the learner has not met.
        self.item_rows: dict[Any, int] = {}
        self.item_state: Values = {}
        self.item_times = [0.0]
        for field in bundle.manifest["state"]:
            if "zeros" in field:
                rows = [self.history.spare + 1] if field["per"] == "concept" else []
                home = self.item_state if field["per"] == "item" else self.state
                home[field["name"]] = np.zeros((1, *rows, field["zeros"]), np.float32)
        self._activities: dict[tuple[tuple[str, ...], float], Values] = {}

    @classmethod
    def replayed(
        cls, bundle: Bundle, personal: Vector, answers: Iterable[Answer], doubted: list[int]
    ) -> "Memory":
        memory, untimed = cls(bundle, personal), set(doubted)
        for turn, answer in enumerate(answers):
            memory.add(answer, believed=turn not in untimed)
        memory.doubted = doubted
        return memory

    def is_settled(self) -> bool:
        """Say whether enough times have followed the doubted ones that none can count again."""
        if not self.doubted:
            return True
        gaps, is_timeless = self.history.gaps, self.clock.kind == "answers"
        later = (turn for turn in range(self.doubted[-1], len(gaps)) if gaps[turn] or is_timeless)
        return any(islice(later, len(self.doubted), None))

    def corrected_history(self) -> History:
        """Give the history with its corrections, so that its loss is that of the forecasts."""
        if not self.bundle.manifest["bound"]:
            return self.history
        again, untimed, outputs = Memory(self.bundle, self.personal), set(self.doubted), []
        for turn, answer in enumerate(self.history.answers):
            believed = answer._replace(time=None) if turn in untimed else answer
            outputs.append(again.forecast(believed, "network"))
            again.add(believed)
        again.history.corrections = outputs
        return again.history

    def forecast(self, answer: Answer, output: str = "chance") -> float:
        answer = self._respelt(answer)
        given = self._inputs(answer, self.history.places_with(answer.concepts), answer.time)[0]
        # A known question is spared the reading of the marks.
        if output == "chance" and self.bundle.is_new(answer.item):
            return float(self.bundle.run("forecast_new", given)["tempered"][0])
        return float(self.bundle.run("forecast", given)[output][0])

    def forecast_many(
        self, items: Sequence[str | None], sets: Sequence[tuple[str, ...]], time: float | None
    ) -> list[float]:
        history, clock, named = self.history, self.clock.at(time), self.bundle.item_named
        distinct: dict[tuple[str, ...], int] = {}
        activity = [distinct.setdefault(names, len(distinct)) for names in sets]
        sets = [self._respelt_concepts(names) for names in distinct]
        places = history.places_with(dict.fromkeys(name for names in sets for name in names))
        items = [item and named(item) for item in items]
        rows = np.array([self.item_rows.get(item, 0) for item in items])
        item_gap = (clock.reading - np.array(self.item_times)[rows]) * (rows > 0)
        given = {
            **self._grown(self.state, places),
            **history.learner(self.personal, places),
            **history.activities(sets, places),
            **{name: values[rows] for name, values in self.item_state.items()},
            "activity": np.array(activity, np.int64),
            "item": self.bundle.item_values(items),
            "gap": floats(clock.reading - self.clock.reading),
            "item_gap": item_gap.astype(np.float32),
        }
        return list(self.bundle.run("questions", given)["chance"].tolist())

    def choice(self, pool: Pool, time: float | None, target: float) -> int:
        """Give the number of the question to ask next."""
        history, known = self.history, self.history.places
        names = [n if n in known else self._respelt_concepts((n,))[0] for n in pool.concepts]
        places = history.places_with(dict.fromkeys(names))
        rows = np.array([self.item_rows.get(item, 0) for item in pool.items])
        # This counts study, which the counters do not.
        latest = history.answers[-self.bundle.manifest["longest_wait"] :]
        ago = np.full(len(self.item_times), np.inf, np.float32)
        for turn, answer in enumerate(latest):
            if answer.item is not None:
                ago[self.item_rows[answer.item]] = len(latest) - turn
        given = {
            **self._grown(self.state, places),
            **history.learner(self.personal, places),
            **{name: values.take(rows, 0) for name, values in self.item_state.items()},
            **pool.values,
            "concepts": np.array([places[name] for name in names], np.int64),
            "ago": ago[rows],
            "days": floats(self.clock.days_to(time)),
            "target": floats(target),
        }
        return int(self.bundle.run("choice", given)["question"][0])

    def add(self, answer: Answer, *, believed: bool = True) -> None:
        answer, history = self._respelt(answer), self.history
        places = history.places_with(answer.concepts)
        given, clock = self._inputs(answer, places, answer.time if believed else None)
        after = self.bundle.run("update", given)
        self.state = carried(after, self.state)
        if answer.item is not None:
            row = self.item_rows.get(answer.item) or self._new_item_row(answer.item)
            self.item_times[row] = clock.reading
            for name, values in self.item_state.items():
                values[row] = after["next_" + name]
        if places is not history.places:
            history.places, self._activities = places, {}
        history.answers.append(answer)
        history.gaps.append(clock.reading - self.clock.reading)
        self.clock = clock

    def use_personal(self, personal: Vector) -> None:
        # The counters and the marks do not depend on the personal values.
        self.state = self.state | self.history.run_through(personal)[1]
        self.personal, self._activities = personal, {}

    def standing(self, graph: str, time: float | None, asked: Values) -> dict[str, list[Any]]:
        """Run a graph that reads every concept, and give each output in the order of `places`."""
        places = self.history.places
        given = self._inputs(Answer(None, (), 0, time, 0), places, time)[0]
        outputs = self.bundle.run(graph, given | asked)
        order = list(places.values())
        return {name: values.ravel()[order].tolist() for name, values in outputs.items()}

    def _new_item_row(self, item: str) -> int:
        row = self.item_rows[item] = len(self.item_times)
        self.item_times.append(0.0)
        for name, values in self.item_state.items():
            if row == len(values):
                self.item_state[name] = np.concatenate([values, np.zeros_like(values)])
        return row

    def _respelt(self, answer: Answer) -> Answer:
        item = answer.item and self.bundle.item_named(answer.item)
        return Answer(item, self._respelt_concepts(answer.concepts), *answer[2:])

    def _respelt_concepts(self, concepts: tuple[str, ...]) -> tuple[str, ...]:
        """Spell names as the model does, and a concept that it lacks as this learner first did."""
        places = self.history.places
        if all(map(places.__contains__, concepts)):
            return concepts
        own = matcher(list(places)[self.history.spare :], name_key)
        return concept_set(*(own(self.bundle.concept_named(name)) for name in concepts))

    def _grown(self, state: Values, places: Collection[str]) -> Values:
        known = len(self.history.places)
        if len(places) == known:
            return state
        copies = [*range(known + 1), *[self.history.spare] * (len(places) - known)]
        grown = {f["name"] for f in self.bundle.manifest["state"] if f["per"] == "concept"}
        return {name: part[:, copies] if name in grown else part for name, part in state.items()}

    def _inputs(
        self, answer: Answer, places: dict[str, int], time: float | None
    ) -> tuple[Values, Clock]:
        """Gather all that the graphs need for one answer, and the clock at that answer."""
        activity, is_usual = (answer.concepts, answer.intensity), places is self.history.places
        if not (is_usual and (rows := self._activities.get(activity))):
            rows = self.history.tables([answer], self.personal, places)
            if len(self._activities) >= _CACHED_ACTIVITIES:
                self._activities.clear()
            if is_usual:
                self._activities[activity] = rows
        clock, row = self.clock.at(time), self.item_rows.get(answer.item, 0)
        given = rows | self._grown(self.state, places)
        for name, values in self.item_state.items():
            given[name] = values[row : row + 1]
        given["item"] = self.bundle.item_values([answer.item])
        given["gap"] = floats(clock.reading - self.clock.reading)
        given["item_gap"] = floats(clock.reading - self.item_times[row] if row else 0)
        is_timed = time is not None and self.clock.latest is not None
        given["pause"] = floats(self.clock.days_to(time) if is_timed else _NO_TIME)
        given["correct"] = floats(score_in_graphs(answer))
        return given, clock
