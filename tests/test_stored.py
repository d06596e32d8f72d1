"""What users stored with a released version opens whole, and work carries on from it."""

import hashlib
import importlib.util
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ebbtrace
from ebbtrace_client.device.runtime import ebbtrace_device
from stored_samples import EXPECTED, FORMAT_1, SCHOOLS, revive, unpack

MODELS = ("default", "paper", "tuned", "private")
FORECASTS = pd.read_csv(FORMAT_1 / "forecasts.csv")
LOG = FORECASTS[["learner", "concept", "item", "correct", "time"]]


def assert_forecasts(model, column):
    np.testing.assert_allclose(ebbtrace.predict(model, LOG)["p"], FORECASTS[column], atol=1e-5)


def assert_reports(found, expected):
    for name, value in expected.items():
        assert found[name] == (pytest.approx(value) if isinstance(value, float) else value), name


def test_the_samples_have_not_been_remade():
    files = {path.relative_to(FORMAT_1).as_posix(): path for path in FORMAT_1.rglob("*.*")}
    content = b"".join(name.encode() + files[name].read_bytes() for name in sorted(files))
    assert hashlib.sha256(content).hexdigest()[:16] == "5be7303321d1391a"


@pytest.mark.parametrize("name", MODELS)
def test_a_model_gives_the_same_forecasts_and_findings(name, run):
    path, expected = FORMAT_1 / "models" / f"{name}.ebb", dict(EXPECTED[name])
    assert_forecasts(path, name)
    found = run("inspect", path, "--json")
    for rates in ("transfer", "interference", *["forgetting"] * (name != "paper")):
        np.testing.assert_allclose(found[rates], expected.pop(rates), rtol=1e-5)
    assert_reports(found, expected)
    ebbtrace.save_model(ebbtrace.load_model(path), "again.ebb")
    assert_forecasts("again.ebb", name)


def test_the_small_model_gives_the_same_forecasts():
    expected = pd.read_csv(FORMAT_1 / "small-forecasts.csv")
    found = ebbtrace.predict(FORMAT_1 / "models" / "small.ebb", expected.drop(columns="p"))
    np.testing.assert_allclose(found["p"], expected["p"], atol=1e-5)


@pytest.mark.parametrize("name", MODELS)
def test_a_model_can_be_tuned(name):
    path, harder = FORMAT_1 / "models" / f"{name}.ebb", LOG.assign(correct=0)
    tuned = ebbtrace.tune(path, harder)
    before, after = (ebbtrace.evaluate(model, harder)["log_loss"] for model in (path, tuned))
    assert after < before


@pytest.mark.parametrize("stage", ["mid-run", "finished"])
def test_folders_report_the_same_progress_and_epsilon(stage, run):
    unpack(stage)
    expected = EXPECTED[stage]["status"]
    model = {"model": expected["model"] and str(Path("fed/shared.ebb"))}
    assert_reports(run("server", "status", "fed", "--json"), expected | model)
    for name in SCHOOLS:
        ledger = run("school", "ledger", name, "--json")
        assert_reports(ledger, EXPECTED[stage]["ledgers"][name])
        stored = (FORMAT_1 / stage / name / "ledger.jsonl").read_text().splitlines()
        for entry, line in zip(ledger["entries"], stored, strict=True):
            assert_reports(entry, json.loads(line))


def test_an_interrupted_run_is_resumed(district, run):
    revive("mid-run", district)
    processes = [district.coordinator("--new"), *map(district.school, SCHOOLS)]
    assert [process.wait(120) for process in processes] == [0] * 4
    finished = EXPECTED["finished"]
    for fact in ("state", "run", "rounds_done"):
        assert district.status()[fact] == finished["status"][fact]
    assert_forecasts("north/shared.ebb", "checkpoint")
    # The rounds that were left share out the rest of the budget, so more of it is spent.
    label = run("inspect", "north/shared.ebb", "--json")["privacy"]["epsilon"]
    assert finished["status"]["epsilon_spent"] < label < 4
    spent = {"epsilon_this_period": label, "epsilon_all_periods": label}
    assert_reports(run("school", "ledger", "north", "--json"), finished["ledgers"]["north"] | spent)


def test_a_finished_run_is_sent_again_and_a_new_term_follows(district, run):
    revive("finished", district)
    assert_forecasts("north/tuned.ebb", "north_tuned")
    Path("north/shared.ebb").unlink()
    processes = [district.coordinator(), *map(district.school, SCHOOLS)]
    assert [process.wait(120) for process in processes] == [0] * 4
    assert_forecasts("north/shared.ebb", "private")
    found = run("inspect", "north/shared.ebb", "--json")
    assert_reports(found, {fact: EXPECTED["private"][fact] for fact in ("privacy", "verdict")})
    renewed, spent = run("school", "renew", "north", "--json"), found["privacy"]["epsilon"]
    assert_reports(renewed, {"period": 2, "epsilon_this_period": 0, "epsilon_all_periods": spent})


def stored_runtime(bundle):
    spec = importlib.util.spec_from_file_location("stored_runtime", bundle / "ebbtrace_device.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.mark.parametrize("renewed", ["nothing", "the runtime", "the bundle"])
def test_a_learner_carries_on_from_a_stored_state(renewed, tmp_path):
    bundle, expected = tmp_path / "bundle", EXPECTED["learner"]
    shutil.unpack_archive(FORMAT_1 / "bundle.zip", bundle)
    runtime = stored_runtime(bundle) if renewed == "nothing" else ebbtrace_device
    if renewed == "the bundle":
        ebbtrace.export(FORMAT_1 / "models" / "default.ebb", bundle, force=True)
    learner = runtime.Learner(bundle, FORMAT_1 / "learner.state")
    newer = dict.fromkeys(learner.personal, 0)
    assert (len(learner), learner.personal) == (expected["answers"], newer | expected["personal"])
    if renewed != "the bundle":  # A new bundle shows a chance, where the old one shows the level k.
        assert learner.mastery(expected["time"]) == pytest.approx(expected["mastery"], abs=1e-5)
    for answer in expected["next"]:
        question, time = (answer["item"], answer["concepts"]), answer["time"]
        assert learner.predict(*question, time=time) == pytest.approx(answer["chance"], abs=1e-5)
        learner.record(*question, answer["correct"], time=time)
        learner.save(tmp_path / "later.state")
        learner = runtime.Learner(bundle, tmp_path / "later.state")
