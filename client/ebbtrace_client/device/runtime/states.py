"""A learner as bytes: their answers, and a snapshot that spares replaying them."""

import base64
from array import array
from collections.abc import Mapping
from typing import Any

import numpy as np

from .arguments import Answer, checked_answer, concept_set
from .bookmarks import BOOKMARKS_STORED, Bookmark
from .bundle import Bundle, Values
from .clock import Clock, doubted_turns
from .memory import Memory
from .own import Run
from .sealing import InputError, seal, unseal

STATE_REMEDY = "Restore a copy, or start a learner without it."


def state_of(memory: Memory) -> bytes:
    history, count = memory.history, len(memory.item_times)
    names = memory.bundle.manifest["tuning"]["widths"]
    snapshot = {
        "bundle": memory.bundle.id,
        "concepts": list(history.places)[history.spare :],
        "clock": memory.clock[1:],
        "doubted": memory.doubted,
        "items": list(memory.item_rows),
        "item_times": memory.item_times,
        "item_state": _packed({name: rows[:count] for name, rows in memory.item_state.items()}),
        "state": _packed(memory.state),
        "history": _packed({"gaps": np.array(history.gaps)}),
        "bookmarks": [
            mark._asdict() | {"clock": mark.clock[1:], "state": _packed(mark.state)}
            for mark in memory.bookmarks[-BOOKMARKS_STORED:]
        ],
    }
    if memory.own.is_tuned:
        run, earlier = memory.own.caught_up(), memory.own.runs[-BOOKMARKS_STORED - 1 : -1]
        marks = [(each.answers, _packed(each.state)) for each in earlier]
        state = _packed(run.state)
        snapshot["own"] = {"forgetting": run.forgetting, "state": state, "bookmarks": marks}
    personal = dict(zip(names, memory.personal.tolist(), strict=True))
    return seal("state", {"personal": personal, "answers": history.answers, "snapshot": snapshot})


def memory_in(bundle: Bundle, data: bytes, name: object) -> Memory:
    saved = unseal("state", data, name, STATE_REMEDY)
    try:
        names = bundle.manifest["tuning"]["widths"]
        personal = np.array([saved["personal"].get(each, 0) for each in names], np.float64)
        if saved.get("snapshot", {}).get("bundle") == bundle.id:
            return _restored(Memory(bundle, personal), saved["answers"], saved["snapshot"])
        answers = [checked_answer(*answer) for answer in saved["answers"]]
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{name} is damaged. {STATE_REMEDY}") from error
    # Replaying by name is what carries a state over to a newer bundle.
    return Memory(bundle, personal).replayed(answers, doubted_turns([a.time for a in answers]))


def _restored(memory: Memory, answers: list[Any], snapshot: Mapping[str, Any]) -> Memory:
    history = memory.history
    history.answers = [
        Answer(item, concept_set(*concepts), correct, time, intensity)
        for item, concepts, correct, time, intensity in answers
    ]
    history.gaps = array("f", _unpacked(snapshot["history"])["gaps"].tobytes())
    history.places = history.places_with(snapshot["concepts"])
    memory.clock = Clock(memory.clock.kind, *snapshot["clock"])
    history.doubted = snapshot["doubted"]
    memory.item_rows = {item: row for row, item in enumerate(snapshot["items"], 1)}
    memory.item_times, memory.item_state = snapshot["item_times"], _unpacked(snapshot["item_state"])
    memory.state = _unpacked(snapshot["state"])
    for mark in snapshot.get("bookmarks", ()):
        clock, state = Clock(memory.clock.kind, *mark["clock"]), _unpacked(mark["state"])
        memory.bookmarks.append(Bookmark(**mark | {"clock": clock, "state": state}))
    if own := snapshot.get("own"):
        runs = [*own.get("bookmarks", ()), (len(answers), own["state"])]
        memory.own.runs = [Run(turn, own["forgetting"], _unpacked(state)) for turn, state in runs]
    return memory


def _packed(values: Values) -> dict[str, object]:
    return {
        name: [value.shape, base64.b64encode(value.astype("<f4").tobytes()).decode()]
        for name, value in values.items()
    }


def _unpacked(packed: Mapping[str, Any]) -> Values:
    return {
        name: np.frombuffer(base64.b64decode(text), "<f4").astype(np.float32).reshape(shape)
        for name, (shape, text) in packed.items()
    }
