"""What a bundle costs on a device, and how closely it follows the package."""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ebbtrace.logs.reader import read_log
from ebbtrace.model.architecture import choose_architecture
from ebbtrace.progress import logger
from ebbtrace.training.fitting import curriculum_for, fit_log
from ebbtrace_client.device.export import write_bundle
from ebbtrace_client.device.parity import measure_parity, varied_answers
from ebbtrace_client.device.runtime.ebbtrace_device import Answer, Bundle
from ebbtrace_simulations.bench import device_probe
from ebbtrace_simulations.bench.device_learners import invented_learner
from ebbtrace_simulations.cohorts.generator import generate_cohort

# These speeds are far from the shared model's, so that tuning has a long way to go.
_SPEEDS = {"forgetting": 0.4, "learning": 1.8}


def bench_device(
    concepts: int, answers: int, longest: int, bound: float | None, seed: int
) -> dict[str, Any]:
    cohort = generate_cohort(300, concepts, 200, seed=seed)
    log, architecture = read_log(cohort.log), choose_architecture(timed=True, bound=bound)
    model = fit_log(log, curriculum_for(log), architecture, seed, epochs=15, description="Fitting")
    history = invented_learner(cohort, answers, np.random.default_rng(seed), **_SPEEDS)
    # An item for each answer is the most that a state can hold.
    history = [answer._replace(item=f"new {turn}") for turn, answer in enumerate(history)]
    lengths = [max(longest // share, 1) for share in (16, 4, 1)]
    with TemporaryDirectory() as scratch:
        bundle, shipped = Path(scratch), model.redacted()
        size = write_bundle(shipped, bundle)["bytes"]
        parity = measure_parity(shipped, Bundle(bundle), varied_answers(model, answers))
        logger.info("Timing the bundle in a process of its own")
        measured = probe(bundle, history, lengths)
    memory = [point["arrays_kib"] for point in measured["adjoint"]]
    return {
        "bundle_bytes": size,
        "forecast_error": parity.forecast,
        "gradient_error": parity.gradient,
        **measured,
        "adjoint_memory_exponent": float(np.polyfit(np.log(lengths), np.log(memory), 1)[0]),
    }


def probe(bundle: Path, answers: list[Answer], lengths: list[int]) -> dict[str, Any]:
    with TemporaryDirectory() as scratch:
        file = Path(scratch, "answers.json")
        file.write_text(json.dumps(answers))
        arguments = map(str, (device_probe.__file__, bundle, file, *lengths))
        return dict(json.loads(subprocess.check_output([sys.executable, "-BP", *arguments])))
