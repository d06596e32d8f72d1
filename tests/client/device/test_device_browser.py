import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

import ebbtrace
from devices import (
    ARCHITECTURES,
    DAY,
    MARKUP,
    NODE_MODULES,
    answers_to_undo,
    assert_gradient_close,
    device_answers,
    device_forecasts,
    device_model,
    learner_after,
    package_forecasts,
    package_mastery,
    unavailable,
)
from ebbtrace.names import as_listed
from ebbtrace_client.device.parity import PERSONAL, autograd_gradient, varied_answers
from ebbtrace_client.device.runtime.ebbtrace_device import Bundle, Learner
from ebbtrace_client.device.shipping import shipped_files
from ebbtrace_simulations.bench.device_learners import invented_learner
from guarantees import CONCEPTS, personal_trial, trial, wild_model
from stored_samples import FORMAT_1, FORMAT_2, reported
from tutoring import CHAIN, chain, sittings, tutored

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
UNDO = """async (count) => {
  const chances = [];
  while (chances.length < count) {
    const { item, concepts } = await learner.undo();
    chances.push(await learner.predict(item, concepts));
  }
  return chances;
}"""
READ = """async ([cases, names]) => {
  const figures = [];
  for (const [answers, moment] of cases) {
    const own = await device.Learner.open(bundle);
    for (const [item, concepts, correct, time, intensity] of answers) {
      await own.record(item, concepts, correct, { time, intensity });
    }
    const outlook = await own.outlook({ time: moment });
    figures.push(names.map((name) => outlook.get(name)).map((s) => [s.chance, s.mastery, s.stuck]));
  }
  return figures;
}"""
BOUNDED = f"""async ([state, answers, questions, time]) => {{
  window.learner = await device.Learner.open(bundle, state);
  const forecasts = await ({FORECAST})(answers);
  window.learner = await device.Learner.fromBytes(bundle, await learner.toBytes());
  const read = async () => [
    await learner.predictMany(questions, {{ time }}),
    Object.fromEntries(await learner.chances({{ time }})),
  ];
  const own = await read();
  await learner.usePersonal({{}});
  return [forecasts, own, await read()];
}}"""
TUTOR = """async ([answers, questions]) => {
  const [learner, asked] = [await device.Learner.open(bundle), []];
  for (const [time, score] of answers) {
    asked.push(await learner.nextQuestion({ time, questions }));
    await learner.record(...asked.at(-1), score, { time });
  }
  return asked;
}"""
TYPED_APP = """import { Bundle, Learner } from "./ebbtrace_device.mjs";
import { contribute, newest } from "./ebbtrace_contribute.mjs";
declare const ort: { InferenceSession: object; Tensor: object };
const bundle = await Bundle.load(ort, ".");
const learner = await Learner.fromBytes(bundle, await (await Learner.open(bundle)).toBytes());
const [item, [next]] = await learner.nextQuestion({ time: 1, questions: bundle.questions });
const text: string | undefined = bundle.wording(item)?.text;
const day: string | null | undefined = (await learner.outlook()).get(next)?.reviewOn;
const chances: number[] = await learner.predictMany([["q17", [next]]], { time: 1 });
// @ts-expect-error
await learner.record("q17", [next], 1, { timestamp: 1 });
declare const libraries: { prio3: { Prio3SumVec: object }; hpke: { CipherSuite: object } };
const helper = await contribute(async () => learner, {
  ticket: "", libraries, store: "ada", onStatus: ({ hasNewModel }) => hasNewModel,
});
const spent: number = (await helper.step()).spent;
await Learner.open(await newest(learner.bundle, "ada"));
// @ts-expect-error
await contribute(learner, { ticket: "", libraries });
"""


@pytest.fixture
def visit(browser, site):
    """Serve a model's bundle and open a page of it. None means the stored bundle of format 1."""
    with browser.new_context() as context:

        def open_page(model):
            if model is None:
                shutil.unpack_archive(FORMAT_1 / "bundle.zip", site.folder)
                (site.folder / "ebbtrace_device.mjs").write_bytes(
                    shipped_files()["ebbtrace_device.mjs"]
                )
            site.publish(model)
            page = context.new_page()
            page.goto(f"{site.origin}/manifest.json")
            return page

        yield open_page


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


def test_either_language_undoes_from_the_others_bookmarks(visit, site):
    page, answers = visit(device_model("default")), answers_to_undo()
    learner, wanted = Learner(bundle := Bundle(site.folder)), []
    learner.use_personal({"learning": 0.4, "forgetting": -0.2})
    for answer in answers:
        wanted.append(learner.predict(*answer[:2]))
        learner.record(*answer)
    page.evaluate(OPEN, learner.to_bytes().decode())
    np.testing.assert_allclose(page.evaluate(UNDO, 30), wanted[:-31:-1], atol=1e-5)
    page.evaluate(FORECAST, as_lists(answers[-30:]))
    learner = Learner.from_bytes(bundle, page.evaluate("learner.save()").encode())
    found = [learner.predict(*learner.undo()[:2]) for _ in range(30)]
    np.testing.assert_allclose(found, wanted[:-31:-1], atol=1e-5)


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


@pytest.mark.parametrize("seed", [2, 3, 4])
def test_the_guarantees_hold_in_chromium(visit, seed):
    page, tried = visit(wild_model(seed)), trial(seed, 6)
    page.evaluate(OPEN, None)
    cases = [[as_lists(answers), time] for answers, time in tried.cases]
    tried.check(page.evaluate(READ, [cases, list(CONCEPTS)]), rounding=2e-6)


def test_both_languages_bound_personal_values_alike(visit, site):
    page, questions = visit(wild_model(3)), [("q0", [name]) for name in CONCEPTS]
    questions.append((None, ["c1", "new"]))
    page.evaluate(OPEN, None)
    bundle = Bundle(site.folder)
    for answers, personal, time in personal_trial(seed=2, histories=12):
        learner, half = Learner(bundle), len(answers) // 2
        learner.use_personal(personal)
        device_forecasts(learner, answers[:half])
        given = [learner.to_bytes().decode(), as_lists(answers[half:]), questions, time]
        forecasts, own, shared = page.evaluate(BOUNDED, given)
        assert forecasts == pytest.approx(device_forecasts(learner, answers[half:]), abs=1e-5)
        chances = learner.chances(time)
        assert own[0] == pytest.approx(learner.predict_many(questions, time), abs=1e-5)
        assert own[1] == pytest.approx(chances, abs=1e-5)
        for place, name in enumerate(CONCEPTS):
            if not any(name in answer.concepts for answer in answers):
                assert (own[0][place], own[1].get(name)) == (shared[0][place], shared[1].get(name))


def test_chromium_forecasts_new_questions_as_the_package_does(visit, with_unanswered):
    page, answers = visit(with_unanswered), varied_answers(with_unanswered, 100)
    page.evaluate(OPEN, None)
    wanted = package_forecasts(with_unanswered, answers)
    np.testing.assert_allclose(page.evaluate(FORECAST, as_lists(answers)), wanted, atol=1e-5)


@pytest.mark.parametrize(
    ("samples", "name"), [(FORMAT_1, "learner"), (FORMAT_2, "learner"), (FORMAT_2, "browser")]
)
def test_a_stored_state_opens_under_a_new_bundle(visit, samples, name):
    page = visit(ebbtrace.load_model(samples / "models" / "default.ebb"))
    page.evaluate(OPEN, (samples / f"{name}.state").read_text())
    answers = reported(samples)[name]["next"]
    given = [[a["item"], a["concepts"], a["correct"], a["time"], 1] for a in answers]
    wanted = [answer["chance"] for answer in answers]
    np.testing.assert_allclose(page.evaluate(FORECAST, given), wanted, rtol=0, atol=1e-5)


def test_todays_runtime_refuses_a_stored_bundle_and_says_what_to_do(visit):
    with pytest.raises(Exception, match="Use the runtime that came in that bundle"):
        visit(None).evaluate(OPEN, None)


def test_both_languages_choose_alike(visit, site, fitted_model):
    extra = [["7", [CHAIN[1], "Unknown"]], ["constructor", ["unknown"]], [None, [CHAIN[0]]]]
    for model in (ebbtrace.new_model(chain()), fitted_model[1]):
        page = visit(model)
        page.evaluate(OPEN, None)
        bundle = Bundle(site.folder)
        for seed, (share, questions) in enumerate(
            [(0.9, None), (0.6, None), (0.25, None), (0.7, [*list(bundle.questions)[::2], *extra])]
        ):
            answers = sittings(share, seed)
            wanted = tutored(Learner(bundle), answers, questions)
            assert page.evaluate(TUTOR, [answers, questions]) == [list(pair) for pair in wanted]
    for questions, message in ([], "no question to"), (["x"], 'no question "x"'), ([7], "as pairs"):
        with pytest.raises(Exception, match=message):
            page.evaluate("(questions) => learner.nextQuestion({ questions })", questions)


def test_both_languages_tune_alike(visit, site, fitted_model):
    (cohort, model), rng = fitted_model, np.random.default_rng(0)
    page = visit(model)
    answers = invented_learner(cohort, 300, rng, 4, 0.3)
    learner = learner_after(site.folder, answers)
    page.evaluate(OPEN, learner.to_bytes().decode())
    for outcome in ("tuned", "kept"):
        found, wanted = page.evaluate("learner.tune()"), learner.tune()
        assert found["outcome"] == wanted["outcome"] == outcome
        assert found["personal"] == pytest.approx(wanted["personal"], abs=1e-2)

    restored = Learner.from_bytes(site.folder, page.evaluate("learner.save()").encode())
    later = [answer._replace(time=answers[-1].time + DAY) for answer in answers[:20]]
    wanted = device_forecasts(restored, later)
    np.testing.assert_allclose(page.evaluate(FORECAST, as_lists(later)), wanted, atol=1e-5)


@pytest.mark.parametrize("supported", [True, False])
def test_both_languages_advise_alike_and_read_each_others_state(visit, site, supported):
    model = device_model("default") if supported else replace(device_model("default"), verdict=None)
    answers = [
        answer._replace(item="constructor" if turn % 2 else MARKUP) if turn % 3 else answer
        for turn, answer in enumerate(device_answers("default", 120))
    ]
    for turn, days in {5: -9000, 30: 900, 70: 900, 71: 900, 98: 900}.items():
        answers[turn] = answers[turn]._replace(time=answers[turn].time + days * DAY)
    page, time = visit(model), answers[99].time
    learner = learner_after(site.folder, answers[:50])
    page.evaluate(OPEN, learner.to_bytes().decode())
    wanted = device_forecasts(learner, answers[50:99])
    np.testing.assert_allclose(
        page.evaluate(FORECAST, as_lists(answers[50:100]))[:-1], wanted, atol=1e-5
    )
    assert page.evaluate("learner.undo()")["time"] == time
    page.evaluate(
        "learner.toBytes().then(async (b) => (learner = await device.Learner.fromBytes(bundle, b)))"
    )

    asked, own = (
        {"time": time, "target": 0.4, "utcOffset": -3600},
        {"target": 0.4, "utc_offset": -3600},
    )
    shown = page.evaluate("(asked) => learner.outlook(asked).then(Object.fromEntries)", asked)
    for name, standing in learner.outlook(time, **own).items():
        assert shown[name] == pytest.approx({camel(k): v for k, v in standing.items()}, abs=1e-5)
    assert page.evaluate("(asked) => learner.practiseNext(asked)", asked) == learner.practise_next(
        time, **own
    )
    chances = page.evaluate("(time) => learner.chances({ time }).then(Object.fromEntries)", time)
    assert chances == pytest.approx(learner.chances(time), abs=1e-5)
    questions = [[item, list(concepts)] for item, concepts, *_ in answers] * 20
    many = page.evaluate(
        "([questions, time]) => learner.predictMany(questions, { time })", [questions, time]
    )
    np.testing.assert_allclose(many, learner.predict_many(questions, time), atol=1e-5)

    restored = Learner.from_bytes(site.folder, page.evaluate("learner.save()").encode())
    assert restored.chances(time) == pytest.approx(chances, abs=1e-5)
    found, wanted = (device_forecasts(one, answers[99:]) for one in (restored, learner))
    np.testing.assert_allclose(found, wanted, atol=1e-5)


def camel(name):
    return re.sub("_(.)", lambda found: found[1].upper(), name)


def test_the_declarations_check_a_program_and_name_every_method(visit, site):
    if not (NODE_MODULES / "typescript").is_dir():
        unavailable("Run `npm install --no-save typescript`.")
    page = visit(device_model("default"))
    page.evaluate(OPEN, None)
    methods = page.evaluate("Object.getOwnPropertyNames(device.Learner.prototype).slice(1)")
    in_python = {camel(name) for name in dir(Learner) if name[0] != "_"}
    assert set(methods) ^ in_python == {"fromBytes", "length"}
    every = ", ".join(f"{name}: 1" for name in methods)
    (site.folder / "app.mts").write_text(
        f"{TYPED_APP}const every: Record<keyof Learner, 1> = {{{every}}};"
    )
    command = [
        NODE_MODULES / ".bin" / "tsc",
        "--noEmit",
        "--strict",
        "--module",
        "nodenext",
        "app.mts",
    ]
    done = subprocess.run(command, cwd=site.folder, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


def test_both_languages_match_names_as_the_package_does(visit, site):
    listed = ("Größe 1", "O'Neil's law", "CO", "aBcD", "7", "Fractions", *"vwxyz")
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
    learner = Learner(site.folder)
    for name in typed:
        learner.record("q0 ", [name], 1)
        page.evaluate("(name) => learner.record('q0 ', [name], 1)", name)
    shown = page.evaluate("learner.mastery().then(Object.fromEntries)")
    assert shown == pytest.approx(learner.mastery(), abs=1e-5)
    assert set(shown) - set(listed) == {"Co", "abcd", "New one"}
    assert set(typed[:6]) - set(as_listed(typed, listed)) == {"Co", "abcd"}
    assert learner.predict("q0 ", ["7.0"]) == learner.predict("q0", ["7"])


def test_mistakes_are_named(visit, site):
    page = visit(device_model("default"))
    page.evaluate(OPEN, None)
    (site.folder / "update.onnx").write_bytes(b"cut short")
    for call, message in {
        "learner.record('q', 'c0', 1)": "list of names",
        "learner.record('q', ['c0'], 7)": "from 0 to 1",
        "learner.record('q', ['c0'], 1, { time: Date.now() })": "Unix seconds",
        "learner.record('q', ['c0'], 1, { timestamp: 5 })": 'no option "timestamp"',
        "learner.chances({ target: 0.5 })": 'no option "target"',
        "learner.practiseNext({ target: 70 })": "target is 70",
        "learner.predictMany(['q0'])": "as pairs",
        "learner.undo()": "no answer to undo",
        "learner.usePersonal({ speed: 1 })": "from tune",
        "device.Learner.fromBytes(bundle, 'text')": "not bytes",
        "learner.mastery(1.8e9)": "an object",
        "learner.save().then((s) => device.Learner.open(bundle, s.replace(':0', ':1')))": "damaged",
        "load('.')": "update.onnx is damaged",
        "load('elsewhere')": "manifest.json cannot be read",
    }.items():
        assert message in page.evaluate(f"{call}.then(() => '', (error) => error.message)")
    assert page.evaluate("learner.length") == 0
