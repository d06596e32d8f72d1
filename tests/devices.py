"""Exported models and the places where they run, shared by the device tests."""

import functools
import json
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import ebbtrace
from ebbtrace.analysis.prediction import chances
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.verdict import Support, Verdict
from ebbtrace_client.device.parity import varied_answers
from ebbtrace_client.device.runtime.ebbtrace_device import Learner
from problems import random_model

NODE_MODULES = Path(os.environ.get("NODE_MODULES", Path(__file__).parents[1] / "node_modules"))
NOW, DAY = 1.8e9, 86400
MARKUP = "<img src=x onerror=alert(1)> é"

# These three cover every scheme, preset and clock between them.
ARCHITECTURES = {
    "default": Architecture(),
    "uncorrected": Architecture(scheme="exact", clock="answers", bound=0),
    "paper": Architecture(preset="paper", scheme="rk4", clock="log-hours", bound=0),
}


@functools.cache
def device_model(name):
    """Its item q3 is a rare one."""
    model = random_model(ARCHITECTURES[name], dtype=torch.float32, spread=0.3)
    curriculum = model.curriculum
    if name == "uncorrected":
        curriculum = curriculum.model_copy(update={"prerequisites": (("c1", "c0"), ("c5", "c1"))})
    if name != "uncorrected":
        yes = Support(supported=True, reasons=[])
        model = replace(model, verdict=Verdict(forgetting=yes, transfer=yes))
    return replace(model, curriculum=curriculum, common_items=frozenset({"q0", "q1", "q2"}))


def device_answers(name, count):
    return varied_answers(device_model(name), count, seed=5)


def answers_to_undo():
    """Towards their end come a new concept, and an answer from next year."""
    answers = device_answers("default", 90)
    answers[83] = answers[83]._replace(concepts=("met late",))
    answers[85] = answers[85]._replace(time=answers[85].time + 365 * DAY)
    return answers


def snapshot_of(learner):
    """Give what a learner stores of the shared model's run, without its bookmarks."""
    snapshot = json.loads(learner.to_bytes())["content"]["snapshot"]
    return {name: part for name, part in snapshot.items() if name not in ("bookmarks", "own")}


def as_log(answers):
    # The order tells apart two answers to one item in the same second.
    log = pd.DataFrame(answers).assign(learner="ada", order=range(len(answers)))
    log["concept"] = log.pop("concepts").map("|".join)
    log["time"] = pd.to_datetime(log["time"], unit="s")
    return ebbtrace.read_log(log.dropna(axis=1, how="all"))


def package_table(model, answers, time, **options):
    table = ebbtrace.mastery(model.redacted(), as_log(answers), at=time, **options)
    return table.set_index("concept")


def package_mastery(model, answers, time):
    return package_table(model, answers, time)["mastery"].to_dict()


def learner_after(bundle, answers):
    learner = Learner(bundle)
    for answer in answers:
        learner.record(*answer)
    return learner


def package_forecasts(model, answers):
    log = as_log(answers)
    # A device forecasts before a study row too, for which `predict` gives nothing.
    forecasts = chances(model.redacted(), log)
    forecasts[log.is_answer] = ebbtrace.predict(model.redacted(), log)["p"]
    return forecasts


def device_forecasts(learner, answers):
    found = []
    for item, concepts, correct, time, intensity in answers:
        found.append(learner.predict(item, concepts, time, intensity))
        learner.record(item, concepts, correct, time, intensity)
    return np.array(found)


def assert_gradient_close(found, wanted):
    np.testing.assert_allclose(found, wanted, rtol=0, atol=1e-4 * np.abs(wanted).max())


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def accessibility_faults(page):
    axe = NODE_MODULES / "axe-core" / "axe.min.js"
    if not axe.exists():
        unavailable("Run `npm install --no-save axe-core`.")
    page.evaluate(axe.read_text(encoding="utf-8"))
    return page.evaluate("""async () => (await axe.run({ preload: false })).violations
        .map((fault) => `${fault.id}: ${fault.nodes[0].html}`)""")
