import json
import shutil
import subprocess
import sys
import venv
from dataclasses import replace
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import pytest

import ebbtrace
from devices import (
    ARCHITECTURES,
    NOW,
    assert_gradient_close,
    device_answers,
    device_forecasts,
    device_model,
    learner_after,
    package_forecasts,
    package_mastery,
)
from ebbtrace.errors import RunError
from ebbtrace.model.model import Privacy
from ebbtrace_client.device import export as exporting
from ebbtrace_client.device.parity import PERSONAL, autograd_gradient
from ebbtrace_client.device.runtime import sealing
from ebbtrace_client.device.runtime.ebbtrace_device import Bundle, InputError, Learner
from ebbtrace_simulations.bench.device import probe
from ebbtrace_simulations.bench.device_tuning import bundle_of

ON_A_BARE_DEVICE = """
import importlib.util, json, os, sys
assert not any(map(importlib.util.find_spec, ["torch", "onnx", "ebbtrace"]))
from ebbtrace_device import Learner
answers, personal = json.load(sys.stdin)
learner, chances = Learner("."), []
for item, concepts, correct, time, intensity in answers:
    chances.append(learner.predict(item, concepts, time, intensity))
    learner.record(item, concepts, correct, time, intensity)
gradient = learner.loss_and_gradient(personal)[1].tolist()
print(json.dumps([chances, gradient, os.environ["ORT_DISABLE_TELEMETRY"]]))
"""


@pytest.fixture(scope="module")
def bare_python(tmp_path_factory):
    """A new environment that holds the installed numpy and onnxruntime, and nothing else."""
    home = tmp_path_factory.mktemp("environment")
    venv.create(home, symlinks=True)
    (packages,) = home.glob("lib/*/site-packages")
    for package in map(distribution, ("numpy", "onnxruntime")):
        for name in {file.parts[0] for file in package.files} - {".."}:
            (packages / name).symlink_to(package.locate_file(name))
    return home / "bin" / "python"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_a_bare_device_matches_the_package_and_autograd(name, bare_python, tmp_path):
    model, answers = device_model(name), device_answers(name, 2000)
    ebbtrace.export(model, tmp_path)
    given = json.dumps([answers, PERSONAL.tolist()])
    command = [bare_python, "-c", ON_A_BARE_DEVICE]
    done = subprocess.run(
        command, input=given, cwd=tmp_path, env={}, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    chances, gradient, no_telemetry = json.loads(done.stdout)
    np.testing.assert_allclose(chances, package_forecasts(model, answers), rtol=0, atol=1e-5)
    assert_gradient_close(gradient, autograd_gradient(model.redacted(), answers))
    assert no_telemetry == "1"


def test_a_model_of_one_concept_and_no_items(tmp_path):
    log = ebbtrace.generate_cohort(learners=2, concepts=1, answers=6).log.drop(columns="item")
    facts = ebbtrace.export(ebbtrace.fit(log, curriculum=log[["concept"]], epochs=1), tmp_path)
    assert (facts["concepts"], facts["items"]) == (1, 0)
    assert list(Learner(tmp_path).mastery()) == ["concept 1"]


def test_answers_without_times_get_no_rest(bundle):
    answers = [answer._replace(time=None) for answer in device_answers("default", 50)]
    wanted = package_forecasts(device_model("default"), answers)
    np.testing.assert_allclose(device_forecasts(Learner(bundle), answers), wanted, atol=1e-5)


def test_study_is_recorded_and_restored(bundle, tmp_path):
    answers = device_answers("default", 200)
    assert any(answer.correct == "study" for answer in answers[:100])
    learner_after(bundle, answers[:100]).save(tmp_path / "ada.state")
    assert json.loads((tmp_path / "ada.state").read_text())["content"]["version"] == 3
    found = device_forecasts(Learner(bundle, tmp_path / "ada.state"), answers[100:])
    wanted = package_forecasts(device_model("default"), answers)[100:]
    np.testing.assert_allclose(found, wanted, rtol=0, atol=1e-5)
    assert learner_after(bundle, [("q0", ["c0"], "Study")] * 200).tune()["gain"] is None


@pytest.mark.parametrize("supported", [True, False])
def test_mastery_is_the_packages_whatever_the_verdict(supported, tmp_path):
    model = device_model("default") if supported else replace(device_model("default"), verdict=None)
    ebbtrace.export(model, tmp_path)
    learner, answers = Learner(tmp_path), device_answers("default", 200)
    for count in (3, 4, 90, 200):
        for answer in answers[len(learner) : count]:
            learner.record(*answer)
        now = answers[count - 1].time
        for time in (now, now + 40 * 86400):
            wanted = package_mastery(model, answers[:count], time)
            assert learner.mastery(time) == pytest.approx(wanted, abs=1e-5)
    assert (learner.mastery(now) != learner.mastery(now + 40 * 86400)) == supported


def test_mastery_fades_and_looking_changes_nothing(bundle):
    answers = [("q0", ["c0"], 1, NOW, 1)] * 10
    learner = learner_after(bundle, answers)
    learner.predict("new", ["new"], time=NOW + 1e6)
    today, month, decade = (learner.mastery(NOW + 86400 * days) for days in (0, 30, 3650))
    assert today["c0"] > Learner(bundle).mastery()["c0"]
    assert today["c0"] > month["c0"] > decade["c0"] > 0
    assert all(today[name] >= month[name] >= decade[name] for name in today)
    assert "new" not in today
    assert learner.mastery() == today == learner_after(bundle, answers).mastery()


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((17, ["c0"], 1), "item is 17"),
        (("q", "c0", 1), "list of names"),
        (("q", [], 1), "list of names"),
        (("q", ["c0"], 7), "from 0 to 1"),
        (("q", ["c0"], -1), "from 0 to 1"),
        (("q", ["c0"], "studied"), 'or "study"'),
        (("q", ["c0"], float("nan")), "from 0 to 1"),
        (("q", ["c0"], 1, 1000 * NOW), "Unix seconds"),
        (("q", ["c0"], 1, NOW, -1), "0 or more"),
    ],
)
def test_a_bad_answer_is_refused(bundle, answer, message):
    learner = Learner(bundle)
    with pytest.raises(InputError, match=message):
        learner.record(*answer)
    assert len(learner) == 0


def test_the_adjoints_memory_grows_as_the_square_root(folder):
    short, long = probe(folder, device_answers("default", 100), [4096, 16384])["adjoint"]
    assert 1.5 < long["arrays_kib"] / short["arrays_kib"] < 2.5


def test_a_state_carries_over_to_a_grown_and_reordered_curriculum(bundle, tmp_path):
    answers = device_answers("default", 120)
    learner_after(bundle, answers[:100]).save(tmp_path / "ada.state")
    grown = device_model("default").including(("unknown concept", "geometry"), ("unknown item",))
    names = {"concepts": grown.curriculum.concepts[::-1], "items": grown.curriculum.items[::-1]}
    newer = replace(
        grown,
        curriculum=grown.curriculum.model_copy(update=names),
        common_items=frozenset(names["items"]),
    )
    found = device_forecasts(Learner(bundle_of(newer), tmp_path / "ada.state"), answers[100:])
    np.testing.assert_allclose(found, package_forecasts(newer, answers)[100:], atol=1e-5)


@pytest.mark.parametrize("name", ["ada.state", "manifest.json", "update.onnx"])
@pytest.mark.parametrize(
    "damage", [lambda b: b[:-9], lambda b: b"", lambda b: b[:-20] + b"7" + b[-19:]]
)
def test_a_damaged_file_is_named_and_left(folder, bundle, tmp_path, name, damage):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    learner_after(bundle, [("q0", ["c0"], 1)]).save(tmp_path / "ada.state")
    (tmp_path / name).write_bytes(damage((tmp_path / name).read_bytes()))
    before = contents(tmp_path)
    with pytest.raises(InputError, match=f"{name} is damaged"):
        Learner(tmp_path, tmp_path / "ada.state")
    assert contents(tmp_path) == before


def test_a_newer_or_missing_state_is_refused(bundle, tmp_path):
    (tmp_path / "new").write_bytes(sealing.seal("state", {"version": 4}))
    with pytest.raises(InputError, match="format version 4"):
        Learner(bundle, tmp_path / "new")
    with pytest.raises(InputError, match="cannot be read"):
        Learner(bundle, tmp_path / "missing")


def test_a_failed_save_leaves_the_old_state(bundle, tmp_path, monkeypatch):
    learner = Learner(bundle)
    learner.save(tmp_path / "ada.state")
    before = contents(tmp_path)
    learner.record("q0", ["c0"], 1)

    def full_disk(_):
        raise OSError("no space")

    monkeypatch.setattr(sealing.os, "fsync", full_disk)
    with pytest.raises(OSError, match="no space"):
        learner.save(tmp_path / "ada.state")
    assert contents(tmp_path) == before


def test_a_bundle_holds_nothing_of_rare_items_or_of_this_machine(folder, tmp_path):
    model = device_model("default")
    altered = replace(model, vector=model.vector.clone())
    for name, block in altered.layout.blocks.items():
        if block.kind == "item":
            altered.parameters[name][3] += 1
    ebbtrace.export(altered, tmp_path)
    assert contents(tmp_path) == contents(folder)
    assert list(Bundle(folder).manifest["items"]) == ["q0", "q1", "q2"]
    for path in (sys.prefix, str(Path(ebbtrace.__file__).parent)):
        assert path.encode() not in b"".join(contents(folder).values())


def test_export_says_its_privacy_and_replaces_only_a_bundle(run):
    model = device_model("default")
    ebbtrace.save_model(model, "own.ebb")
    private = Privacy(kind="private", epsilon=4, delta=1e-6)
    ebbtrace.save_model(replace(model, privacy=private), "shared.ebb")
    assert "no privacy guarantee" in run("export", "own.ebb", "--out", "bundle").err
    assert "--force" in run("export", "shared.ebb", "--out", "bundle", status=2).err

    Learner("bundle").save("bundle/ada.state")
    facts = run("export", "shared.ebb", "--out", "bundle", "--force", "--json")
    assert facts["privacy"] == Bundle("bundle").manifest["privacy"] == private.model_dump()
    assert Path("bundle/ada.state").exists()

    Path("manifest.json").write_text("{}")
    assert "not a bundle" in run("export", "own.ebb", "--out", ".", "--force", status=2).err
    left = {path.name for path in Path().iterdir()}
    assert left == {"bundle", "own.ebb", "shared.ebb", "manifest.json"}


def test_a_bundle_that_fails_its_check_is_not_written(folder, tmp_path, monkeypatch):
    shutil.copytree(folder, tmp_path / "bundle")
    true_values = exporting.item_values
    monkeypatch.setattr(exporting, "item_values", lambda model: true_values(model) + 0.01)
    with pytest.raises(RunError, match="was not written"):
        ebbtrace.export(device_model("default"), tmp_path / "bundle", force=True)
    assert [path.name for path in tmp_path.iterdir()] == ["bundle"]
    assert contents(tmp_path / "bundle") == contents(folder)


def test_a_device_does_not_show_ten_wrong_answers_as_mastery(model, tmp_path):
    ebbtrace.export(model, tmp_path / "bundle")

    def after(concept, correct, count=10):
        learner = Learner(tmp_path / "bundle")
        for minute in range(count):
            learner.record(None, [concept], correct, time=1.8e9 + 60 * minute)
        return learner.mastery()[concept]

    for concept in model.curriculum.concepts:
        assert after(concept, 0) < 0.5 < after(concept, 1)
        assert after(concept, 0) <= after(concept, 0, count=1)
