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
from ebbtrace.federation.messages import RefusedError
from ebbtrace.federation.roster import Roster
from ebbtrace_client.device.runtime import ebbtrace_device
from ebbtrace_client.school.folder import SchoolFolder
from ebbtrace_client.school.outgoing.trust import Trust
from ebbtrace_server.admin.folder import FederationFolder
from stored_samples import FORMAT_1, FORMAT_2, SCHOOLS, reported, revive, unpack

CHECKSUMS = {FORMAT_1: "5be7303321d1391a", FORMAT_2: "15f3b307f0829cec"}
STAGES = ("mid-run", "finished")
MODELS = [
    *(
        (samples, name)
        for samples in CHECKSUMS
        for name in ("default", "paper", "tuned", "private")
    ),
    (FORMAT_2, "small"),
]
STATES = [(FORMAT_1, "learner"), (FORMAT_2, "learner"), (FORMAT_2, "browser")]


def label(value):
    return getattr(value, "name", None)


each_format = pytest.mark.parametrize("samples", CHECKSUMS, ids=label)
each_model = pytest.mark.parametrize(("samples", "name"), MODELS, ids=label)
each_state = pytest.mark.parametrize(("samples", "name"), STATES, ids=label)


def log_of(samples):
    return pd.read_csv(samples / "forecasts.csv")[["learner", "concept", "item", "correct", "time"]]


def assert_forecasts(model, samples, column):
    expected = pd.read_csv(samples / "forecasts.csv")[column]
    np.testing.assert_allclose(ebbtrace.predict(model, log_of(samples))["p"], expected, atol=1e-5)


def assert_reports(found, expected):
    for name, value in expected.items():
        assert found[name] == (pytest.approx(value) if isinstance(value, float) else value), name


@each_format
def test_the_samples_have_not_been_remade(samples):
    files = {path.relative_to(samples).as_posix(): path for path in samples.rglob("*.*")}
    content = b"".join(name.encode() + files[name].read_bytes() for name in sorted(files))
    assert hashlib.sha256(content).hexdigest()[:16] == CHECKSUMS[samples]


@each_model
def test_a_model_gives_the_same_forecasts_and_findings(samples, name, run):
    path, expected = samples / "models" / f"{name}.ebb", reported(samples)[name]
    assert_forecasts(path, samples, name)
    found = run("inspect", path, "--json")
    for rates in ("transfer", "interference", *["forgetting"] * (name != "paper")):
        np.testing.assert_allclose(found[rates], expected.pop(rates), rtol=1e-5)
    assert_reports(found, expected)
    ebbtrace.save_model(ebbtrace.load_model(path), "again.ebb")
    assert_forecasts("again.ebb", samples, name)


def test_the_small_model_of_format_1_gives_the_same_forecasts():
    expected = pd.read_csv(FORMAT_1 / "small-forecasts.csv")
    found = ebbtrace.predict(FORMAT_1 / "models" / "small.ebb", expected.drop(columns="p"))
    np.testing.assert_allclose(found["p"], expected["p"], atol=1e-5)


@each_model
def test_a_model_can_be_tuned(samples, name):
    path, harder = samples / "models" / f"{name}.ebb", log_of(samples).assign(correct=0)
    tuned = ebbtrace.tune(path, harder)
    before, after = (ebbtrace.evaluate(model, harder)["log_loss"] for model in (path, tuned))
    assert after < before


@each_format
@pytest.mark.parametrize("stage", STAGES)
def test_folders_report_the_same_progress_and_epsilon(samples, stage, run):
    unpack(stage, samples)
    expected = reported(samples)[stage]
    model = {"model": expected["status"]["model"] and str(Path("fed/shared.ebb"))}
    assert_reports(run("server", "status", "fed", "--json"), expected["status"] | model)
    for name in SCHOOLS:
        ledger = run("school", "ledger", name, "--json")
        assert_reports(ledger, expected["ledgers"][name])
        stored = (samples / stage / name / "ledger.jsonl").read_text().splitlines()
        for entry, line in zip(ledger["entries"], stored, strict=True):
            assert_reports(entry, json.loads(line))


@pytest.mark.parametrize("stage", STAGES)
def test_a_stored_seal_still_shows_a_cut(stage, run):
    unpack(stage, FORMAT_2)
    ledger = Path("north/ledger.jsonl")
    ledger.write_bytes(b"".join(ledger.read_bytes().splitlines(keepends=True)[:-2]))
    assert "it has been cut" in run("school", "ledger", "north", status=2).err


@pytest.mark.usefixtures("run")
def test_a_stored_pin_still_accepts_its_roster_and_no_other():
    unpack("mid-run", FORMAT_2)
    keys = FederationFolder(Path("fed")).settings().enrolled
    trust = Trust(SchoolFolder(Path("north")).roster_file, SCHOOLS, keys["north"])
    with pytest.raises(RefusedError, match="a new key for south, east"):
        trust.seat_in(Roster(keys=keys | {"south": keys["east"], "east": keys["south"]}))
    trust.seat_in(Roster(keys=keys))
    assert trust.fingerprint == reported(FORMAT_2)["mid-run"]["status"]["roster_fingerprint"]


def run_to_the_end(district, *options):
    processes = [district.coordinator(*options), *map(district.school, SCHOOLS)]
    assert [process.wait(120) for process in processes] == [0] * 4


@each_format
def test_an_interrupted_run_is_resumed(samples, district, run):
    revive("mid-run", district, samples)
    run_to_the_end(district, "--new")
    finished = reported(samples)["finished"]
    for fact in ("state", "run", "rounds_done"):
        assert district.status()[fact] == finished["status"][fact]
    assert_forecasts("north/shared.ebb", samples, "checkpoint")
    epsilon = run("inspect", "north/shared.ebb", "--json")["privacy"]["epsilon"]
    if samples == FORMAT_1:
        # The rounds that were left share out the rest of the budget, so more of it is spent.
        assert finished["status"]["epsilon_spent"] < epsilon < 4
    else:
        assert epsilon == pytest.approx(finished["status"]["epsilon_spent"])
    spent = {"epsilon_this_period": epsilon, "epsilon_all_periods": epsilon}
    assert_reports(run("school", "ledger", "north", "--json"), finished["ledgers"]["north"] | spent)


@each_format
def test_a_finished_run_is_sent_again_and_a_new_term_follows(samples, district, run):
    revive("finished", district, samples)
    assert_forecasts("north/tuned.ebb", samples, "north_tuned")
    Path("north/shared.ebb").unlink()
    run_to_the_end(district)
    assert_forecasts("north/shared.ebb", samples, "private")
    found, expected = run("inspect", "north/shared.ebb", "--json"), reported(samples)["private"]
    assert_reports(found, {fact: expected[fact] for fact in ("privacy", "verdict")})
    renewed, spent = run("school", "renew", "north", "--json"), found["privacy"]["epsilon"]
    assert_reports(renewed, {"period": 2, "epsilon_this_period": 0, "epsilon_all_periods": spent})


@pytest.fixture
def bundle(samples, tmp_path):
    shutil.unpack_archive(samples / "bundle.zip", tmp_path / "bundle")
    return tmp_path / "bundle"


def stored_runtime(bundle):
    spec = importlib.util.spec_from_file_location("stored_runtime", bundle / "ebbtrace_device.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@each_state
@pytest.mark.parametrize("renewed", ["nothing", "the bundle"])
def test_a_learner_carries_on_from_a_stored_state(samples, name, renewed, bundle, tmp_path):
    expected = reported(samples)[name]
    runtime = stored_runtime(bundle) if renewed == "nothing" else ebbtrace_device
    if renewed == "the bundle":
        ebbtrace.export(samples / "models" / "default.ebb", bundle, force=True)
    learner = runtime.Learner(bundle, samples / f"{name}.state")
    newer = dict.fromkeys(learner.personal, 0)
    assert (len(learner), learner.personal) == (expected["answers"], newer | expected["personal"])
    for answer in expected["next"]:
        question, time = (answer["item"], answer["concepts"]), answer["time"]
        assert learner.predict(*question, time=time) == pytest.approx(answer["chance"], abs=1e-5)
        learner.record(*question, answer["correct"], time=time)
        learner.save(tmp_path / "later.state")
        learner = runtime.Learner(bundle, tmp_path / "later.state")


@each_state
def test_a_stored_state_gives_back_every_answer_in_order(samples, name, bundle):
    state = samples / f"{name}.state"
    ebbtrace.export(samples / "models" / "default.ebb", bundle, force=True)
    learner = ebbtrace_device.Learner(bundle, state)
    for item, concepts, *rest in reversed(json.loads(state.read_bytes())["content"]["answers"]):
        assert tuple(learner.undo()) == (item, tuple(concepts), *rest)
    assert len(learner) == 0


@each_state
def test_a_bundle_shows_the_same_with_its_own_runtime(samples, name, bundle):
    """What is shown may be redefined, so a new bundle of the same model need not agree."""
    expected = reported(samples)[name]
    learner = stored_runtime(bundle).Learner(bundle, samples / f"{name}.state")
    for shown in ("mastery", *["chances"] * (samples != FORMAT_1)):
        assert getattr(learner, shown)(expected["time"]) == pytest.approx(expected[shown], abs=1e-5)


@each_format
def test_todays_runtime_refuses_a_stored_bundle_and_says_what_to_do(bundle):
    with pytest.raises(
        ebbtrace_device.InputError, match="Use the runtime that came in that bundle"
    ):
        ebbtrace_device.Bundle(bundle)
