"""All that follows from a learner's answers, under one bundle and their personal values."""

from collections.abc import Sequence
from copy import copy
from itertools import islice
from typing import Any

import numpy as np

from .arguments import Answer, concept_set
from .bookmarks import BOOKMARK_EVERY, BOOKMARKS_HELD, Bookmark
from .bundle import Bundle, Values, floats
from .clock import Clock
from .history import History, Vector, carried, score_in_graphs
from .naming import matcher, name_key
from .own import Own
from .questions import Pool
from .tallies import network_outputs

_CACHED_ACTIVITIES = 1024
_NO_TIME = -1


class Memory:
    def __init__(self, bundle: Bundle, personal: Vector) -> None:
        self.bundle, self.history, self.shared = bundle, History(bundle), np.zeros_like(personal)
        self.use_personal(personal)
        self.clock = Clock(bundle.manifest["clock"])
        self.state = self.history.start(self.shared)
        """No personal value reaches this. They act through `own`, within its claims."""
        # Row 0 stands for every item that the learner has not met.
        self.item_rows: dict[Any, int] = {}
        self.item_state: Values = {}
        self.item_times = [0.0]
        for field in bundle.manifest["state"]:
            if "zeros" in field:
                rows = [self.history.spare + 1] if field["per"] == "concept" else []
                home = self.item_state if field["per"] == "item" else self.state
                home[field["name"]] = np.zeros((1, *rows, field["zeros"]), np.float32)
        self.bookmarks: list[Bookmark] = []
        self._activities: dict[tuple[tuple[str, ...], float], Values] = {}

    def replayed(self, answers: Sequence[Answer], doubted: list[int]) -> "Memory":
        """Give the memory of `answers`, which are this one's as far as both go.

        It starts from the latest bookmark before which the same times were believed.
        """
        untimed = set(doubted)
        alike = min([len(answers), *untimed.symmetric_difference(self.doubted)])
        usable = sum(mark.answers <= alike for mark in self.bookmarks)
        memory = self._rewound(usable - 1) if usable else Memory(self.bundle, self.personal)
        for turn in range(len(memory.history.answers), len(answers)):
            memory.add(answers[turn], believed=turn not in untimed)
        memory.history.doubted = doubted
        return memory

    @property
    def doubted(self) -> list[int]:
        return self.history.doubted

    def is_settled(self) -> bool:
        """Say whether enough times have followed the doubted ones that none can count again."""
        if not self.doubted:
            return True
        gaps, is_timeless = self.history.gaps, self.clock.kind == "answers"
        later = (turn for turn in range(self.doubted[-1], len(gaps)) if gaps[turn] or is_timeless)
        return any(islice(later, len(self.doubted), None))

    def corrected_history(self) -> History:
        """Copy the history with its corrections, so that its loss is that of the forecasts."""
        history, width = self.history.narrowed(), self.state["learner_counters"].size
        if self.bundle.manifest["bound"]:
            history.corrections = network_outputs(history, self.shared, len(self.item_rows), width)
        return history

    def forecast(self, answer: Answer) -> float:
        answer = self._respelt(answer)
        places = self.history.places_with(answer.concepts)
        given = self._inputs(answer, places, answer.time)[0]
        # A known question is spared the reading of the marks.
        is_new = self.bundle.is_new(answer.item)
        graph, output = ("forecast_new", "tempered") if is_new else ("forecast", "chance")
        shared = float(self.bundle.run(graph, given)[output][0])
        if not self.own.is_tuned:
            return shared
        given |= self.own.inputs(places)
        own = self.bundle.run(graph, given | self.bundle.run("tables", given))[output][0]
        return self.own.claims().forecasts([shared], [float(own)], [answer.concepts], [0])[0]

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
            **history.grown(self.state, places),
            **history.learner(self.shared, places),
            **history.activities(sets, places),
            **{name: values[rows] for name, values in self.item_state.items()},
            "activity": np.array(activity, np.int64),
            "item": self.bundle.item_values(items),
            "gap": floats(clock.reading - self.clock.reading),
            "item_gap": item_gap.astype(np.float32),
        }
        shared: list[float] = self.bundle.run("questions", given)["chance"].tolist()
        if not self.own.is_tuned:
            return shared
        own = self.bundle.run("questions", given | self.own.inputs(places))["chance"].tolist()
        return self.own.claims().forecasts(shared, own, sets, activity)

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
            **history.grown(self.state, places),
            **history.learner(self.shared, places),
            **self.own.paces(places),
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
        if (turn := len(history.answers)) and not turn % BOOKMARK_EVERY:
            sizes = turn, len(history.places), len(self.item_times)
            self.bookmarks.append(Bookmark(*sizes, self.clock, self.state, []))
            del self.bookmarks[:-BOOKMARKS_HELD]
        self.state = carried(after, self.state)
        if answer.item is not None:
            row = self.item_rows.get(answer.item) or self._new_item_row(answer.item)
            if self.bookmarks and row < self.bookmarks[-1].items:
                was = {name: values[row].tolist() for name, values in self.item_state.items()}
                self.bookmarks[-1].overwritten.append((row, self.item_times[row], was))
            self.item_times[row] = clock.reading
            for name, values in self.item_state.items():
                values[row] = after["next_" + name]
        if places is not history.places:
            history.places, self._activities = places, {}
        history.answers.append(answer)
        history.gaps.append(clock.reading - self.clock.reading)
        self.clock = clock

    def use_personal(self, personal: Vector) -> None:
        self.personal, self.own = personal, Own(self.history, personal)

    def standing(self, graph: str, time: float | None, asked: Values) -> dict[str, list[Any]]:
        """Run a graph that reads every concept, and give each output in the order of `places`."""
        places = self.history.places
        given = self._inputs(Answer(None, (), 0, time, 0), places, time)[0]
        outputs = self.bundle.run(graph, given | self.own.paces(places) | asked)
        order = list(places.values())
        return {name: values.ravel()[order].tolist() for name, values in outputs.items()}

    def _rewound(self, held: int) -> "Memory":
        """Copy the memory as it was at the bookmark that follows the first `held`."""
        memory, mark = copy(self), self.bookmarks[held]
        memory.history = self.history.until(mark.answers, mark.concepts)
        memory.own = self.own.rewound(memory.history)
        memory.clock, memory.state, memory.bookmarks = mark.clock, mark.state, self.bookmarks[:held]
        memory.item_rows = dict(islice(self.item_rows.items(), mark.items - 1))
        memory.item_times = self.item_times[: mark.items]
        memory.item_state = {n: rows[: mark.items].copy() for n, rows in self.item_state.items()}
        changes = [change for later in self.bookmarks[held:] for change in later.overwritten]
        for row, time, was in reversed(changes):
            if row < mark.items:
                memory.item_times[row] = time
                for name, values in was.items():
                    memory.item_state[name][row] = values
        is_alike = mark.concepts == len(self.history.places)
        memory._activities = self._activities.copy() if is_alike else {}
        return memory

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

    def _inputs(
        self, answer: Answer, places: dict[str, int], time: float | None
    ) -> tuple[Values, Clock]:
        """Gather all that the graphs need for one answer, and the clock at that answer."""
        activity, is_usual = (answer.concepts, answer.intensity), places is self.history.places
        if not (is_usual and (rows := self._activities.get(activity))):
            rows = self.history.tables([answer], self.shared, places)
            if len(self._activities) >= _CACHED_ACTIVITIES:
                self._activities.clear()
            if is_usual:
                self._activities[activity] = rows
        clock, row = self.clock.at(time), self.item_rows.get(answer.item, 0)
        given = rows | self.history.grown(self.state, places)
        for name, values in self.item_state.items():
            given[name] = values[row : row + 1]
        given["item"] = self.bundle.item_values([answer.item])
        given["gap"] = floats(clock.reading - self.clock.reading)
        given["item_gap"] = floats(clock.reading - self.item_times[row] if row else 0)
        is_timed = time is not None and self.clock.latest is not None
        given["pause"] = floats(self.clock.days_to(time) if is_timed else _NO_TIME)
        given["correct"] = floats(score_in_graphs(answer))
        return given, clock
