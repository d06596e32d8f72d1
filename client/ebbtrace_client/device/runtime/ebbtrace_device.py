"""Follow one learner's mastery on their own device. Needs only numpy and onnxruntime.

    learner = Learner("bundle")  # Learner("bundle", "ada.state") restores one
    chance = learner.predict("q17", ["fractions"], time=now)
    learner.record("q17", ["fractions"], 1, time=now)
    learner.mastery(time=now)
    learner.tune()
    learner.save("ada.state")

The model's equations are in the bundle's graphs. ebbtrace_device.mjs mirrors this file.
"""

import hashlib
import json
import math
import os
import re
import tempfile
import unicodedata
from array import array
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# onnxruntime reads this when it is imported, and would otherwise report its use.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

VERSIONS = {"bundle": 2, "state": 2}
STUDY = "study"
"""This takes the place of a score for practice without an answer."""

_SEAL = b'{"sha256":"%s","content":%s}'
_HOUR, _DAY, _PAPER_GRID = 3600, 86400, 0.25
_LAST_TIME = 1e11
"""This is the year 5138 in seconds but 1973 in milliseconds, so milliseconds are refused."""
_MOST_INTENSITY = 1e30
_STUDY_IN_GRAPHS = -1
_CACHED_ACTIVITIES = 1024
_STRAIGHT = str.maketrans("‘’“”–—", "''\"\"--")
_OFF = -20.0
"""As the log of a multiplier, this stops all forgetting."""

PathLike = str | os.PathLike[str]
Values = dict[str, NDArray[Any]]
Vector = NDArray[np.float64]


class InputError(ValueError):
    """A mistake in what was given. The message names the cause and the fix."""


class Answer(NamedTuple):
    item: str | None
    concepts: tuple[str, ...]
    correct: float | str
    time: float | None
    intensity: float


def seal(kind: str, content: Mapping[str, object]) -> bytes:
    """Write JSON that carries its format, its version and the checksum of its own bytes."""
    labelled = {"format": f"ebbtrace-{kind}", "version": VERSIONS[kind], **content}
    body = json.dumps(labelled, separators=(",", ":"), allow_nan=False).encode()
    return _SEAL % (checksum(body).encode(), body)


def unseal(kind: str, path: Path, remedy: str) -> dict[str, Any]:
    sealed = _read(path, remedy).strip()
    body = sealed.partition(b'"content":')[2][:-1]
    content: dict[str, Any] = {}
    if sealed == _SEAL % (checksum(body).encode(), body):
        content = json.loads(body)
    if content.get("format") != f"ebbtrace-{kind}":
        raise InputError(f"{path} is damaged, or is not from an ebbtrace {kind}. {remedy}")
    if content["version"] > VERSIONS[kind]:
        raise InputError(
            f"{path} has format version {content['version']}, and this runtime reads up to "
            f"{VERSIONS[kind]}. Use the runtime from the newest bundle."
        )
    return content


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _read(path: Path, remedy: str) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}). {remedy}") from error


def _state_of_format_1(manifest: Mapping[str, Any]) -> list[object]:
    kinds = ("learner", "concept", "item") if manifest["bound"] else ()
    return [
        {"name": "mastery", "per": "concept", "start": "start"},
        *({"name": name, "per": "learner", "start": None} for name in ("ability", "answers")),
        *({"name": f"{k}_counters", "per": k, "zeros": manifest["counters"]} for k in kinds),
    ]


def _item_key(name: str) -> str:
    return re.sub(r"^([0-9]+)\.0$", r"\1", " ".join(unicodedata.normalize("NFC", name).split()))


def _name_key(name: str) -> str:
    """Reduce a concept's name to what its spellings share, as ebbtrace does for a log."""
    name = _item_key(name)
    is_typed = " " in name or name in (name.lower(), name.upper(), name.title())
    if not ((is_typed or "@" in name) and re.search(r"[^\W\d_]{3}", name)):
        return name
    narrow = re.sub("[！-～]+", lambda wide: unicodedata.normalize("NFKC", wide[0]), name)
    return narrow.translate(_STRAIGHT).casefold().removesuffix(".")


def _matcher(listed: Collection[str], key: Callable[[str], str]) -> Callable[[str], str]:
    """Give a function that spells a name as it is `listed`, if it resembles just one that is."""
    exact, alike = set(listed), dict[str, str | None]()

    def named(name: str) -> str:
        if name in exact:
            return name
        if not alike:
            found = dict[str, str | None]()
            for each in listed:
                found[key(each)] = None if key(each) in found else each
            alike.update(found)
        return alike.get(key(name)) or name

    return named


class Bundle:
    """An exported model, checked and loaded. Learners can share one."""

    def __init__(self, folder: PathLike) -> None:
        remedy = "Copy the whole folder that `ebbtrace export` wrote."
        self.manifest = unseal("bundle", Path(folder, "manifest.json"), remedy)
        if self.manifest["version"] == 1:
            self.manifest["state"] = _state_of_format_1(self.manifest)
        self.concept_named = _matcher(self.manifest["concepts"], _name_key)
        self.item_named = _matcher(self.manifest["items"], _item_key)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._graphs = {}
        for name, expected in self.manifest["graphs"].items():
            path = Path(folder, f"{name}.onnx")
            if checksum(content := _read(path, remedy)) != expected:
                raise InputError(f"{path} is damaged, or is from another bundle. {remedy}")
            session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
            inputs = [value.name for value in session.get_inputs()]
            self._graphs[name] = session, inputs, [value.name for value in session.get_outputs()]

    def run(self, graph: str, values: Values) -> Values:
        session, inputs, outputs = self._graphs[graph]
        results = session.run(outputs, {name: values[name] for name in inputs})
        return dict(zip(outputs, results, strict=True))


class _Clock(NamedTuple):
    """Turns Unix seconds into the model's own time."""

    kind: str
    latest: float | None = None
    log_hours: float = 0.0
    reading: float = 0.0

    def days_to(self, time: float | None) -> float:
        return 0 if time is None or self.latest is None else max(time - self.latest, 0) / _DAY

    def at(self, time: float | None) -> "_Clock":
        if time is None or self.kind == "answers":
            return self
        if self.latest is None:
            return _Clock(self.kind, time)
        # A clock that has gone back gives no rest until it has caught up.
        seconds, latest = max(time - self.latest, 0), max(time, self.latest)
        if self.kind == "days":
            return _Clock(self.kind, latest, 0.0, self.reading + seconds / _DAY)
        log_hours = self.log_hours + math.log1p(seconds / _HOUR)
        on_grid = round(log_hours / _PAPER_GRID) * _PAPER_GRID
        return _Clock(self.kind, latest, log_hours, max(on_grid, self.reading + _PAPER_GRID))


class Learner:
    """One learner's answers, mastery and personal parameters. Times are Unix seconds."""

    def __init__(self, bundle: Bundle | PathLike, state: PathLike | None = None) -> None:
        self._bundle = bundle if isinstance(bundle, Bundle) else Bundle(bundle)
        self._manifest = self._bundle.manifest
        saved: dict[str, Any] = {"personal": {}, "answers": []}
        if state is not None:
            saved = unseal("state", Path(state), "Restore a copy, or start a learner without it.")
        self._personal = np.array(
            [saved["personal"].get(name, 0.0) for name in self._manifest["tuning"]["widths"]]
        )
        self._answers: list[Answer] = []
        self._gaps = array("f")
        self._clock = _Clock(self._manifest["clock"])
        self._items: dict[str | None, tuple[Values, float]] = {}
        self._activities: dict[tuple[tuple[str, ...], float], Values] = {}

        # One spare place follows a concept that was never practised, for unknown ones to copy.
        self._places = {name: place for place, name in enumerate(self._manifest["concepts"])}
        self._spare = len(self._places)
        self._fields = self._manifest["state"]
        self._starts = {field["name"]: field["start"] for field in self._fields if "start" in field}
        self._state = self._start(self._personal)
        self._unfaded: tuple[Values, int] | None = None
        self._unseen_item: Values = {}
        for field in self._fields:
            if "zeros" in field:
                rows = [self._spare + 1] if field["per"] == "concept" else []
                home = self._unseen_item if field["per"] == "item" else self._state
                home[field["name"]] = np.zeros((1, *rows, field["zeros"]), np.float32)
        # Replaying by name is what carries a state over to a newer bundle.
        for item, concepts, correct, time, intensity in saved["answers"]:
            self.record(item, concepts, correct, time, intensity)

    def __len__(self) -> int:
        return len(self._answers)

    @property
    def personal(self) -> dict[str, float]:
        """Log multipliers on `forgetting` and `learning`, and an offset to logit `start`."""
        return dict(zip(self._manifest["tuning"]["widths"], self._personal.tolist(), strict=True))

    def predict(
        self,
        item: str | None,
        concepts: Iterable[str],
        time: float | None = None,
        intensity: float = 1,
    ) -> float:
        """Forecast the chance of a right answer, without changing the learner."""
        answer = self._respelt(_checked(item, concepts, 0, time, intensity))
        given, _ = self._inputs(answer, self._places_with(answer.concepts))
        return float(self._bundle.run("forecast", given)["chance"][0])

    def record(
        self,
        item: str | None,
        concepts: Iterable[str],
        correct: float | str,
        time: float | None = None,
        intensity: float = 1,
    ) -> None:
        """Take in an answer, scored from 0 to 1, or "study" for practice without an answer."""
        answer = self._respelt(_checked(item, concepts, correct, time, intensity))
        if answer.correct == STUDY and not self._manifest.get("takes_study"):
            raise InputError("This bundle is too old to take study. Export the model again.")
        places = self._places_with(answer.concepts)
        given, clock = self._inputs(answer, places)
        after = self._bundle.run("update", given)
        self._state = _carried(after, self._state)
        if item is not None:
            self._items[item] = _carried(after, self._unseen_item), clock.reading
        if places is not self._places:
            self._places, self._activities, self._unfaded = places, {}, None
        self._answers.append(answer)
        self._gaps.append(clock.reading - self._clock.reading)
        self._clock = clock

    def mastery(self, time: float | None = None) -> dict[str, float]:
        """Give each concept's chance at a lesson a week after `time`, or after the last answer."""
        given, _ = self._inputs(Answer(None, (), 0, _checked_time(time), 0), self._places)
        given["days"] = _floats(self._clock.days_to(time) + self._manifest.get("mastery_days", 0))
        if self._manifest.get("shown_without_forgetting"):
            given |= self._without_forgetting()
        rested = self._bundle.run("rest", given)["rested"][0].tolist()
        return {name: rested[place] for name, place in self._places.items()}

    def tune(self) -> dict[str, Any]:
        """Fit the personal parameters, if that helps on this learner's own latest answers."""
        settings, count = self._manifest["tuning"], len(self)
        shared = personal = np.zeros_like(self._personal)
        outcome, gain = "too few answers", None
        scored = [turn for turn, answer in enumerate(self._answers) if answer.correct != STUDY]
        if len(scored) >= settings["least_answers"]:
            earlier = scored[-math.ceil(len(scored) * settings["held_out"])]
            trial, curvature = self._fit(earlier, shared, np.eye(len(shared)))
            gain = self._run_through(shared, earlier)[0] - self._run_through(trial, earlier)[0]
            outcome = "no gain"
            if gain > settings["least_gain"]:
                outcome, (personal, _) = "tuned", self._fit(count, trial, curvature)
        _, state = self._run_through(personal)
        self._personal, self._activities, self._state = personal, {}, self._state | state
        self._unfaded = None
        return {"outcome": outcome, "gain": gain, "personal": self.personal}

    def loss_and_gradient(
        self, personal: Sequence[float] | Vector, answers: int | None = None
    ) -> tuple[float, Vector]:
        """The ODE's summed log loss on the first `answers`, and its gradient in `personal`.

        Only the state at each of √N checkpoints is kept. Each segment is then run again, last
        first, and the adjoint passes back through it.
        """
        at = np.asarray(personal, np.float64)
        segments = _segments(len(self) if answers is None else min(answers, len(self)))
        checkpoints = [self._start(at)]
        for segment in segments[:-1]:
            checkpoints.append(_carried(self._sweep(segment, at, checkpoints[-1]), checkpoints[0]))

        loss, gradient = 0.0, np.zeros_like(at)
        adjoint = unmoved = {name: np.zeros_like(value) for name, value in checkpoints[0].items()}
        for segment in reversed(segments):
            state = checkpoints.pop()
            values = self._sweep(segment, at, state)
            values |= {name: values[f"each_{name}"] for name in state}
            values |= {f"d_next_{name}": change for name, change in adjoint.items()}
            values |= self._bundle.run("sweep_reverse", values)
            adjoint = {name: values.get(f"d_{name}", unmoved[name]) for name in state}
            at_start = unmoved if checkpoints else adjoint
            values |= {f"d_{start}": at_start[name] for name, start in self._starts.items()}
            gradient += self._bundle.run("tables_reverse", values)["d_personal"]
            loss += float(values["loss"].sum(dtype=np.float64))
        return loss, gradient

    def save(self, path: PathLike) -> None:
        """Write the state atomically. It holds every answer, so only its owner may read it."""
        content = seal("state", {"personal": self.personal, "answers": self._answers})
        target = Path(path).resolve()
        if target.is_dir() or not target.parent.is_dir():
            raise InputError(f"{path} cannot be written. Name a file in a folder that exists.")
        handle, draft = tempfile.mkstemp(prefix=f".{target.name}.", dir=target.parent)
        try:
            with os.fdopen(handle, "wb") as file:
                file.write(content)
                file.flush()
                os.fsync(handle)
            Path(draft).replace(target)
        finally:
            Path(draft).unlink(missing_ok=True)

    def _without_forgetting(self) -> Values:
        """Give the state that the ODE would be in if nothing lasting ever faded."""
        personal = np.array(list((self.personal | {"forgetting": _OFF}).values()))
        state, done = self._unfaded or (self._start(personal), 0)
        for segment in _segments(len(self), done):
            state = _carried(self._sweep(segment, personal, state), state)
        self._unfaded = state, len(self)
        return state

    def _respelt(self, answer: Answer) -> Answer:
        """Spell names as the model does, and a concept that it lacks as this learner first did."""
        item, concepts = answer.item and self._bundle.item_named(answer.item), answer.concepts
        if not all(name in self._places for name in concepts):
            own = _matcher(list(self._places)[self._spare :], _name_key)
            concepts = _concept_set(*(own(self._bundle.concept_named(name)) for name in concepts))
        return Answer(item, concepts, *answer[2:])

    def _places_with(self, concepts: tuple[str, ...]) -> dict[str, int]:
        new = [name for name in concepts if name not in self._places]
        if not new:
            return self._places
        return self._places | {name: n for n, name in enumerate(new, len(self._places) + 1)}

    def _inputs(self, answer: Answer, places: dict[str, int]) -> tuple[Values, _Clock]:
        """Gather all that the graphs need for one answer, and the clock at that answer."""
        state, activity = self._state, (answer.concepts, answer.intensity)
        if places is not self._places:
            rows = self._tables([answer], self._personal, places)
            copies = [*range(len(self._places) + 1)]
            copies += [self._spare] * (len(places) - len(self._places))
            grown = (field["name"] for field in self._fields if field["per"] == "concept")
            state = state | {name: state[name][:, copies] for name in grown}
        elif activity in self._activities:
            rows = self._activities[activity]
        else:
            if len(self._activities) >= _CACHED_ACTIVITIES:
                self._activities.clear()
            rows = self._activities[activity] = self._tables([answer], self._personal, places)

        clock = self._clock.at(answer.time)
        of_item, last_seen = self._items.get(answer.item, (self._unseen_item, clock.reading))
        own = self._columns([answer], [clock.reading - self._clock.reading])
        own["item_gap"] = _floats(clock.reading - last_seen)
        return rows | state | of_item | own, clock

    def _columns(self, answers: list[Answer], gaps: Iterable[float]) -> Values:
        known, typical = self._manifest["items"], self._manifest["typical_item"]
        scores = (_STUDY_IN_GRAPHS if a.correct == STUDY else float(a.correct) for a in answers)
        return {
            "item": np.array([known.get(answer.item, typical) for answer in answers], np.float32),
            "gap": _floats(*gaps),
            "correct": _floats(*scores),
        }

    def _tables(self, answers: list[Answer], personal: Vector, places: dict[str, int]) -> Values:
        names = sorted({name for answer in answers for name in answer.concepts})
        columns = {name: column for column, name in enumerate(names)}
        indicator = np.zeros((len(answers), max(len(names), 1)), np.float32)
        for row, answer in enumerate(answers):
            for name in answer.concepts:
                indicator[row, columns[name]] = 1
        given = {
            "personal": _floats(*personal),
            "kinds": np.minimum(np.arange(len(places) + 1, dtype=np.int64), self._spare),
            "concepts": np.array([places[name] for name in names] or [self._spare], np.int64),
            "indicator": indicator,
            "intensity": _floats(*(answer.intensity for answer in answers)),
        }
        return given | self._bundle.run("tables", given)

    def _start(self, personal: Vector) -> Values:
        rows = self._tables([Answer(None, (), 0, None, 0)], personal, self._places)
        return {name: rows[start] if start else _floats(0) for name, start in self._starts.items()}

    def _sweep(self, segment: slice, personal: Vector, state: Values) -> Values:
        """Run a segment forward from `state`. Gives what went in as well as what came out."""
        answers = self._answers[segment]
        given = self._tables(answers, personal, self._places) | state
        given |= self._columns(answers, self._gaps[segment])
        return given | self._bundle.run("sweep", given)

    def _run_through(self, personal: Vector, first: int = 0) -> tuple[float, Values]:
        """The summed loss from answer `first` on, and the ODE's state after the last."""
        loss, state = 0.0, self._start(personal)
        for segment in _segments(len(self)):
            values = self._sweep(segment, personal, state)
            state = _carried(values, state)
            loss += sum(values["loss"][max(first - segment.start, 0) :].tolist())
        return loss, state

    def _fit(self, answers: int, personal: Vector, curvature: Vector) -> tuple[Vector, Vector]:
        """Find the likeliest values given the first `answers`, in units of the prior."""
        settings = self._manifest["tuning"]
        widths = np.array(list(settings["widths"].values()))

        def objective(point: Vector) -> tuple[float, Vector]:
            loss, gradient = self.loss_and_gradient(point * widths, answers)
            return loss + float(point @ point) / 2, gradient * widths + point

        point, curvature = _minimise(objective, personal / widths, curvature, settings)
        return point * widths, curvature


def _minimise(
    objective: Callable[[Vector], tuple[float, Vector]],
    point: Vector,
    inverse_hessian: Vector,
    settings: Mapping[str, Any],
) -> tuple[Vector, Vector]:
    """Minimise `objective` by BFGS in a trust region, with one gradient a step."""
    (value, gradient), radius = objective(point), 1.0
    for _ in range(settings["most_steps"]):
        step = -inverse_hessian @ gradient
        if not -gradient @ step > settings["tolerance"]:
            break
        step *= min(1, radius / math.hypot(*step))
        new_value, new_gradient = objective(point + step)
        if (bend := step @ (change := new_gradient - gradient)) > 0:
            shear = np.eye(len(point)) - np.outer(step, change) / bend
            inverse_hessian = shear @ inverse_hessian @ shear.T + np.outer(step, step) / bend
        if new_value < value:
            point, value, gradient = point + step, new_value, new_gradient
        else:
            radius = math.hypot(*step) / 2
    return point, inverse_hessian


def _segments(count: int, start: int = 0) -> list[slice]:
    # Below 64 answers a segment, the calls would cost more than the memory is worth.
    length = max(math.isqrt(count), 64)
    return [slice(first, min(first + length, count)) for first in range(start, count, length)]


def _carried(values: Values, state: Values) -> Values:
    return {name: values[f"next_{name}"] for name in state}


def _floats(*values: float) -> NDArray[np.float32]:
    return np.array(values, np.float32)


def _checked(
    item: str | None,
    concepts: Iterable[str],
    correct: float | str,
    time: float | None,
    intensity: float,
) -> Answer:
    if item is not None and not (isinstance(item, str) and item):
        raise InputError(f"The item is {item!r}. Give its name as text, or None.")
    names = [] if isinstance(concepts, str) or not hasattr(concepts, "__iter__") else [*concepts]
    if not names or not all(isinstance(name, str) and name for name in names):
        raise InputError(f'The concepts are {concepts!r}. Give a list of names: ["fractions"].')
    is_study = isinstance(correct, str) and correct.lower() == STUDY
    if not (is_study or _within(correct, 0, 1)):
        raise InputError(f'The score is {correct!r}. Give a number from 0 to 1, or "study".')
    if not _within(intensity, 0, _MOST_INTENSITY):
        raise InputError(f"The intensity is {intensity!r}. Give a number, 0 or more.")
    outcome = STUDY if is_study else float(correct)
    return Answer(item, _concept_set(*names), outcome, _checked_time(time), float(intensity))


@lru_cache(_CACHED_ACTIVITIES)
def _concept_set(*names: str) -> tuple[str, ...]:
    """Sort the names into a tuple, which is cached so that a long history holds it once."""
    return tuple(sorted(set(names)))


def _checked_time(time: float | None) -> float | None:
    if time is not None and not _within(time, -_LAST_TIME, _LAST_TIME):
        raise InputError(f"The time is {time!r}. Give Unix seconds, as time.time() does.")
    return None if time is None else float(time)


def _within(value: Any, least: float, most: float) -> bool:
    return isinstance(value, (float, int, Real, np.bool_)) and least <= float(value) <= most
