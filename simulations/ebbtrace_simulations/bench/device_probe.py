"""Timing a bundle as a device runs it. A script, so that no torch counts towards its memory.

Arguments: the bundle, a JSON file of answers, and the lengths at which to weigh the adjoint.
"""

import json
import statistics
import sys
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from importlib import import_module
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import psutil

_QUESTIONS = 5000


def main(folder: str, answers_file: str, *lengths: str) -> dict[str, Any]:
    sys.path.insert(0, folder)
    device = import_module("ebbtrace_device")
    bundle, answers = device.Bundle(folder), json.loads(Path(answers_file).read_text())

    learner, predicting, recording = device.Learner(bundle), [], []
    for item, concepts, correct, when, _ in answers:
        predicting.append(_seconds(partial(learner.predict, item, concepts, when)))
        recording.append(_seconds(partial(learner.record, item, concepts, correct, when)))
    zero, data = [0.0] * len(learner.personal), learner.to_bytes()
    names = bundle.manifest["concepts"]
    questions = [(f"new {n}", [names[n % len(names)]]) for n in range(_QUESTIONS)]
    reopen = partial(device.Learner.from_bytes, bundle, data)
    changing = ([*questions[turn:], *questions[:turn]] for turn in range(1, _QUESTIONS))
    quick = {
        "questions": partial(learner.predict_many, questions, when),
        "next_question": partial(learner.next_question, when, questions),
        "next_question_of_a_new_list": lambda: learner.next_question(when, next(changing)),
        "chances": partial(learner.chances, when),
        "outlook": partial(learner.outlook, when),
        "to_bytes": learner.to_bytes,
        "from_bytes": reopen,
    }
    result = {
        "predict_microseconds": 1e6 * statistics.median(predicting),
        "record_microseconds": 1e6 * statistics.median(recording),
        **{f"{name}_milliseconds": 1e3 * _median_seconds(work, 21) for name, work in quick.items()},
        "gradient_seconds": _median_seconds(partial(learner.loss_and_gradient, zero)),
        "tuning_seconds": _median_seconds(lambda: reopen().tune()),
        "undo_milliseconds": 1e3 * statistics.median(_undoing(reopen(), 1)[0] for _ in range(21)),
        "slowest_of_nine_undos_milliseconds": 1e3 * max(_undoing(reopen(), min(len(answers), 9))),
        "state_bytes": len(data),
        "peak_mib": _peak_mib(),
    }

    adjoint, span = [], answers[-1][3] - answers[0][3]
    learner, endless = device.Learner(bundle), enumerate(cycle(answers))
    for length in map(int, lengths):
        for turn, (item, concepts, correct, when, _) in islice(endless, length - len(learner)):
            learner.record(item, concepts, correct, when + span * (turn // len(answers)))
        seconds = _seconds(partial(learner.loss_and_gradient, zero), time.process_time)
        peak = _peak_mib()
        adjoint.append(
            {
                "answers": length,
                "seconds": seconds,
                "arrays_kib": _arrays_kib(bundle, partial(learner.loss_and_gradient, zero)),
                "process_peak_mib": peak,
            }
        )
    return {**result, "adjoint": adjoint}


def _seconds(work: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> float:
    began = clock()
    work()
    return clock() - began


def _median_seconds(work: Callable[[], object], runs: int = 3) -> float:
    """Measure CPU time, since the runtime has one thread and other programs should not count."""
    return statistics.median(_seconds(work, time.process_time) for _ in range(runs))


def _undoing(learner: Any, answers: int) -> list[float]:
    return [_seconds(learner.undo, time.process_time) for _ in range(answers)]


def _arrays_kib(bundle: Any, work: Callable[[], object]) -> float:
    """Measure the most memory that `work` holds at once between runs of the ONNX graphs."""
    run = bundle.run
    # tracemalloc cannot see onnxruntime's buffers, but it can see numpy's copies of them.
    bundle.run = lambda *given: {name: array.copy() for name, array in run(*given).items()}
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] / 2**10
    finally:
        tracemalloc.stop()
        bundle.run = run


def _peak_mib() -> float:
    """Return the process's peak memory or, where the system keeps no peak, its present size."""
    status = Path("/proc/self/status")
    if status.exists():
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 2**10
    memory = psutil.Process().memory_info()
    return float(getattr(memory, "peak_wset", memory.rss)) / 2**20


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
