import os
import shutil
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import ebbtrace
from devices import (
    ARCHITECTURES,
    assert_gradient_close,
    device_answers,
    device_forecasts,
    device_model,
    package_forecasts,
    package_mastery,
    unavailable,
)
from ebbtrace.names import as_listed
from ebbtrace_client.device import runtime
from ebbtrace_client.device.parity import PERSONAL, autograd_gradient
from ebbtrace_client.device.runtime.ebbtrace_device import Learner
from stored_samples import EXPECTED, FORMAT_1

NODE_MODULES = Path(os.environ.get("NODE_MODULES", Path(__file__).parents[3] / "node_modules"))
WEB_RUNTIME = ("ort.wasm.bundle.min.mjs", "ort-wasm-simd-threaded.wasm")
MARKUP = "<img src=x onerror=alert(1)> é"
PATIENCE = 60_000

OPEN = """async (state) => {
  const ort = await import("./ort.wasm.bundle.min.mjs");
  ort.env.wasm.numThreads = 1;
  window.device = await import("./ebbtrace_device.mjs");
  window.load = (source) => device.Bundle.load(ort, source);
  window.bundle = await load(".");
  window.learner = await device.Learner.open(bundle, state);
}"""
# Nothing is awaited until the end, so this also checks that calls keep their order.
FORECAST = """(answers) => Promise.all(answers.map(([item, concepts, correct, time, intensity]) => {
  const chance = learner.predict(item, concepts, { time, intensity });
  learner.record(item, concepts, correct, { time, intensity });
  return chance;
}))"""


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        unavailable("There is no chromium on PATH.")
    if not (NODE_MODULES / "onnxruntime-web").is_dir():
        unavailable("onnxruntime-web is missing: run `npm install --no-save onnxruntime-web`.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])


@pytest.fixture
def visit(browser, tmp_path):
    """Serve a model's bundle and open a page of it. None means the stored bundle of format 1."""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server, browser.new_context() as context:
        threading.Thread(target=server.serve_forever).start()

        def open_page(model, path="manifest.json"):
            if model is None:
                shutil.unpack_archive(FORMAT_1 / "bundle.zip", tmp_path)
                shutil.copy(files(runtime) / "ebbtrace_device.mjs", tmp_path)
            else:
                ebbtrace.export(model, tmp_path)
            for name in WEB_RUNTIME:
                (tmp_path / name).symlink_to(NODE_MODULES / "onnxruntime-web" / "dist" / name)
            page = context.new_page()
            page.goto(f"http://127.0.0.1:{server.server_port}/{path}")
            return page

        yield open_page
        server.shutdown()


def as_lists(answers):
    return [[item, list(concepts), *rest] for item, concepts, *rest in answers]


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_chromium_matches_the_package_and_autograd(visit, name):
    model, answers = device_model(name), device_answers(name, 2000)
    page = visit(model)
    page.evaluate(OPEN, None)
    chances = page.evaluate(FORECAST, as_lists(answers))
    np.testing.assert_allclose(chances, package_forecasts(model, answers), rtol=0, atol=1e-5)
    found = page.evaluate("(at) => learner.lossAndGradient(at)", PERSONAL.tolist())
    assert_gradient_close(found["gradient"], autograd_gradient(model.redacted(), answers))


@pytest.mark.parametrize("supported", [True, False])
def test_chromium_shows_the_packages_mastery(visit, supported):
    model = device_model("default") if supported else replace(device_model("default"), verdict=None)
    page, answers = visit(model), device_answers("default", 200)
    page.evaluate(OPEN, None)
    for first, last in (0, 100), (100, 200):
        page.evaluate(FORECAST, as_lists(answers[first:last]))
        time = answers[last - 1].time + 3 * 86400
        shown = page.evaluate("(time) => learner.mastery({ time }).then(Object.fromEntries)", time)
        assert shown == pytest.approx(package_mastery(model, answers[:last], time), abs=1e-5)


def test_a_stored_bundle_and_state_open_in_todays_runtime(visit):
    page, answers = visit(None), EXPECTED["learner"]["next"]
    page.evaluate(OPEN, (FORMAT_1 / "learner.state").read_text())
    given = [[a["item"], a["concepts"], a["correct"], a["time"], 1] for a in answers]
    wanted = [answer["chance"] for answer in answers]
    np.testing.assert_allclose(page.evaluate(FORECAST, given), wanted, rtol=0, atol=1e-5)


def test_both_languages_tune_alike_and_read_each_others_state(visit, tmp_path):
    answers = [
        answer._replace(correct=0, item="constructor" if turn % 2 else MARKUP)
        for turn, answer in enumerate(device_answers("default", 320))
    ]
    answers[5] = answers[5]._replace(time=0.0)
    page, state = visit(device_model("default")), tmp_path / "ada.state"
    learner = Learner(tmp_path)
    device_forecasts(learner, answers[:300])
    learner.save(state)
    page.evaluate(OPEN, state.read_text())
    found, wanted = page.evaluate("learner.tune()"), learner.tune()
    assert found["outcome"] == wanted["outcome"] == "tuned"
    assert found["personal"] == pytest.approx(wanted["personal"], abs=1e-2)

    state.write_text(page.evaluate("learner.save()"), encoding="utf-8")
    wanted = device_forecasts(Learner(tmp_path, state), answers[300:])
    np.testing.assert_allclose(page.evaluate(FORECAST, as_lists(answers[300:])), wanted, atol=1e-5)


def test_both_languages_match_names_as_the_package_does(visit, tmp_path):
    listed = ("Größe 1", "O'Neil's law", "CO", "aBcD", "7", "Fractions")
    model = device_model("default")
    curriculum = model.curriculum.model_copy(update={"concepts": listed})
    page = visit(replace(model, curriculum=curriculum))
    page.evaluate(OPEN, None)
    typed = [
        "GRÖSSE 1",
        "o’neil’s law.",
        "Co",
        "abcd",
        "7.0",
        " ＦＲＡＣＴＩＯＮＳ",
        "New one",
        "NEW ONE",
    ]
    learner = Learner(tmp_path)
    for name in typed:
        learner.record("q0 ", [name], 1)
        page.evaluate("(name) => learner.record('q0 ', [name], 1)", name)
    shown = page.evaluate("learner.mastery().then(Object.fromEntries)")
    assert shown == pytest.approx(learner.mastery(), abs=1e-5)
    assert set(shown) - set(listed) == {"Co", "abcd", "New one"}
    assert set(typed[:6]) - set(as_listed(typed, listed)) == {"Co", "abcd"}
    assert learner.predict("q0 ", ["7.0"]) == learner.predict("q0", ["7"])


def test_mistakes_are_named(visit, tmp_path):
    page = visit(device_model("default"))
    page.evaluate(OPEN, None)
    (tmp_path / "update.onnx").write_bytes(b"cut short")
    for call, message in {
        "learner.record('q', 'c0', 1)": "list of names",
        "learner.record('q', ['c0'], 7)": "from 0 to 1",
        "learner.record('q', ['c0'], 1, { time: Date.now() })": "Unix seconds",
        "learner.mastery(1.8e9)": "an object",
        "learner.save().then((s) => device.Learner.open(bundle, s.replace(':0', ':1')))": "damaged",
        "load('.')": "update.onnx is damaged",
        "load('elsewhere')": "manifest.json cannot be read",
    }.items():
        assert message in page.evaluate(f"{call}.then(() => '', (error) => error.message)")
    assert page.evaluate("learner.length") == 0


def test_the_example_page(visit):
    model = device_model("default")
    names = {"concepts": (MARKUP, *model.curriculum.concepts[1:])}
    page = visit(replace(model, curriculum=model.curriculum.model_copy(update=names)), "")
    expect(page.locator("#count")).to_have_text("0", timeout=PATIENCE)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    expect(page.locator("#bars .name").first).to_have_text(MARKUP)

    def mastery():
        return int(page.locator("#bars .share").first.inner_text().rstrip("%"))

    at_first = mastery()
    for _ in range(5):
        page.click("#right")
    expect(page.locator("#count")).to_have_text("5")
    practised = mastery()
    page.fill("#days", "60")
    expect(page.locator("#when")).to_have_text("in 60 days")
    assert practised > max(at_first, mastery())
    page.click("#tune")
    expect(page.locator("#personal")).to_contain_text("too few answers")
    assert requests == []

    page.reload()
    expect(page.locator("#count")).to_have_text("5", timeout=PATIENCE)
    assert abs(mastery() - practised) <= 1

    page.evaluate("localStorage.setItem(localStorage.key(0), 'cut short')")
    page.click("#right")
    expect(page.locator("#problem")).to_contain_text("damaged")
    assert page.evaluate("localStorage.getItem(localStorage.key(0))") == "cut short"
