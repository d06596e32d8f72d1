"""A device's own part of each kind of round, beside what a school adds for that learner."""

import base64
import json
import shutil
import subprocess
from dataclasses import replace
from importlib.resources import files
from types import SimpleNamespace

import numpy as np
import onnx
import pandas as pd
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

import ebbtrace
from devices import ARCHITECTURES, DAY, NODE_MODULES, NOW, as_log, learner_after
from ebbtrace import errors
from ebbtrace.federation.accounting import Budget
from ebbtrace.federation.device_model import device_model as passed_on
from ebbtrace.federation.device_model import labels_of
from ebbtrace.federation.gateway_file import Gateway
from ebbtrace.federation.rounds import schedule, steps
from ebbtrace.federation.rounds.calibrating import EXTRAS, Calibrating
from ebbtrace.federation.rounds.kind import LARGEST_PARAMETER, Kind
from ebbtrace.federation.rounds.progress import Setting
from ebbtrace.federation.terms import Terms
from ebbtrace.lessons.carried import item_values, learned_weights
from ebbtrace.logs.matching import spelt_as
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.curriculum import Curriculum, Stated
from ebbtrace.model.model import Model, Privacy
from ebbtrace.model.readout import Calibration
from ebbtrace.model.verdict import Support, Verdict
from ebbtrace.reports.signs import MOST_BITS
from ebbtrace_client.device.export import write_bundle
from ebbtrace_client.device.graphs import revision
from ebbtrace_client.device.graphs.rounds.tasks import kinds_of, setting_of
from ebbtrace_client.device.parity import measure_parity, varied_answers
from ebbtrace_client.device.part_parity import invented_request, school_draws, school_part
from ebbtrace_client.device.runtime import link
from ebbtrace_client.device.runtime.ebbtrace_device import (
    STUDY,
    Answer,
    Bundle,
    InputError,
    Learner,
)
from ebbtrace_client.device.runtime.parts import own_part
from ebbtrace_client.school.outgoing.release import School, within

CONCEPTS, ITEMS = (*(f"c{n}" for n in range(6)), "Ratio"), tuple(f"q{n}" for n in range(12))
CURRICULA = {
    # c0 has more questions than bands, c1 and c2 have fewer, and the others have none.
    "default": Curriculum(
        concepts=CONCEPTS,
        items=ITEMS,
        links=dict.fromkeys(ITEMS[:7], ("c0",)) | {"q7": ("c0", "c1"), "q8": ("c1", "c2")},
    ),
    "uncorrected": Curriculum(
        concepts=CONCEPTS[:4], items=ITEMS[:1], prerequisites=(("c1", "c0"), ("c3", "c1"))
    ),
    "paper": Curriculum(concepts=CONCEPTS[:2]),
}
# c2 and q1 are withdrawn, the rest are in another order, q2 has moved, and Ratio is respelt.
LATER = pd.DataFrame(
    [
        ("ratio", "q11", None, None),
        ("added", "new", "hard", "c0"),
        ("c3", "q2", "easy", "ratio"),
        *(("c0", item, None, "c1|c3") for item in ("q6", "q5", "q4", "q3", "q0")),
        ("c1", "q8", None, "c4|c5"),
        ("c1", "another", "easy", None),
        ("c4", "q9", "hard", None),
        ("c5", None, None, None),
        ("unasked", None, "hard", None),
    ],
    columns=["concept", "item", "difficulty", "prerequisites"],
)
RUN = "unused", "run 2"
IN_NODE = """
import fs from "node:fs";
import * as ort from "onnxruntime-web";
const { browser, folder, cases, model } = JSON.parse(fs.readFileSync(0));
const { Bundle } = await import(`${browser}/bundle.mjs`);
const { ownPart } = await import(`${browser}/parts.mjs`);
const [bundle, parts] = [await Bundle.load(ort, folder), []];
let turns = 0;
setInterval(() => turns++, 1).unref();
for (const { answers, task, request, draws } of cases) {
  const draw = (count) => draws.splice(0, count);
  const part = ownPart(bundle, answers, task, new Float32Array(request), draw);
  parts.push(await part.then(Array.from, (error) => error.name));
}
const { Learner } = await import(`${browser}/ebbtrace_device.mjs`);
const adopted = await bundle.withModel(new TextEncoder().encode(model));
const chances = [...(await (await Learner.open(adopted)).chances()).values()];
console.log(JSON.stringify({ parts, turns, chances, manifest: adopted.manifest }));
"""


def gateway_for(curriculum, architecture):
    names = "url", "authority", "federation", "gateway", "signing_key", "sealing_key"
    return Gateway(
        **dict.fromkeys(names, "unused"),
        curriculum=curriculum,
        architecture=architecture,
        epsilon=4,
        delta=1e-5,
        period=60,
    )


def exported(name, folder):
    """The bundle's own model is of a later edition than the federation's, and built otherwise."""
    curriculum = CURRICULA[name]
    model = Model.untrained(curriculum, Architecture(clock="answers", bound=0), 0)
    model = replace(model, common_items=frozenset(curriculum.items))
    gateway = gateway_for(curriculum, ARCHITECTURES[name])
    later = ebbtrace.new_model(LATER).curriculum if name == "default" else curriculum
    own = replace(model.laid_out_as(later), common_items=frozenset(later.items), run="run 1")
    facts = write_bundle(own.redacted(), folder, gateway)
    setting = setting_of(gateway)
    return SimpleNamespace(
        **{"model": model, "folder": folder, "bundle": Bundle(folder), "facts": facts},
        **{"setting": setting, "kinds": kinds_of(setting)},
    )


def shared(model, has_edges=True, clock="days"):
    """Invent a run's model. No answer has moved its last three items."""
    names, yes = model.curriculum, Support(supported=True, reasons=[])
    scatter = np.random.default_rng(0).normal(0, 0.3, len(model.vector)).astype(np.float32)
    model = replace(
        model,
        vector=model.vector + torch.from_numpy(scatter),
        architecture=model.architecture.model_copy(update={"clock": clock}),
        privacy=Privacy(kind="private"),
        verdict=Verdict(forgetting=yes, transfer=yes),
        calibration=Calibration(ease=0.3 if has_edges else None, offset=0.1),
    )
    model.parameters["cross_transfer"].add_(4 * has_edges)
    model.parameters["item_difficulty"][-3:] = 0
    listed = Stated(concepts=names.concepts, items=names.items)
    return replace(model, curriculum=names.model_copy(update={"stated": listed}))


@pytest.fixture(scope="module")
def courses(tmp_path_factory):
    return {name: exported(name, tmp_path_factory.mktemp(name)) for name in CURRICULA}


@pytest.fixture(scope="module")
def course(courses):
    return courses["default"]


def parts_of(course, answers, bundle=None):
    requests = {task: invented_request(kind, course.setting) for task, kind in course.kinds.items()}
    each = (
        own_part(bundle or course.bundle, answers, task, request, school_draws(0))
        for task, request in requests.items()
    )
    return np.concatenate(list(each))


def assert_as_at_a_school(course, answers, seed=0):
    for task, kind in course.kinds.items():
        request = invented_request(kind, course.setting, seed)
        if isinstance(kind, Calibrating):
            # The seed's bits say which parts the verdict supports, and if the eases have a shift.
            request[-EXTRAS:-1] = [~seed >> bit & 1 for bit in range(EXTRAS - 1)]
        found = own_part(course.bundle, answers, task, request, school_draws(seed))
        wanted = school_part(kind, course.setting, answers, request, seed)
        assert found.dtype == np.float64
        np.testing.assert_allclose(found, wanted, rtol=0, atol=2e-5, err_msg=task)


@pytest.mark.parametrize("name", CURRICULA)
@settings(max_examples=5)
@given(count=st.integers(1, 60), seed=st.integers(0, 1000))
@example(count=200, seed=8)
def test_every_kind_of_part_is_the_one_that_a_school_adds(courses, name, count, seed):
    assert_as_at_a_school(courses[name], varied_answers(courses[name].model, count, seed), seed)


@pytest.mark.parametrize("seed", range(8))
def test_returns_are_weighed_alike_under_each_verdict(course, seed):
    """Lessons of four answers, in pairs that share a time. So few keep the arrow's angle free."""
    rng = np.random.default_rng(seed)
    answers = [
        answer._replace(
            concepts=tuple(sorted({*rng.choice(CONCEPTS[:3], 2).tolist()})),
            time=NOW + turn // 4 * DAY + turn // 2 * 60,
        )
        for turn, answer in enumerate(varied_answers(course.model, 24, seed))
    ]
    assert_as_at_a_school(course, answers, seed)
    assert np.hypot(*parts_of(course, answers)[-2:]) > 0.5


@pytest.mark.parametrize(
    "answers",
    [
        [Answer("q1", ("c0",), 1.0, NOW, 1.0)],
        [Answer(None, ("c0", "c1"), STUDY, NOW + day * DAY, 1.0) for day in range(3)],
        [Answer("q1", ("c0",), turn % 2.0, NOW, 1e30) for turn in range(5)],
    ],
    ids=["one answer", "only study", "retries at one time and a huge intensity"],
)
def test_the_least_histories_count_as_at_a_school(course, answers):
    assert_as_at_a_school(course, answers)


def test_no_answer_within_the_curriculum_gives_zeros(course):
    size = sum(kind.sizes(course.setting)[1] for kind in course.kinds.values())
    for answers in ([], [Answer("q1", ("c0", "elsewhere"), 1.0, NOW, 1.0)]):
        assert parts_of(course, answers).tolist() == [0] * size


@pytest.mark.parametrize("is_timed", [True, False])
def test_a_live_learners_part_is_a_schools_update_from_their_log(course, is_timed):
    answers = [
        answer._replace(
            item=answer.item and f"{answer.item} ", time=answer.time if is_timed else None
        )
        for answer in varied_answers(course.model, 40)
    ]
    curriculum, terms = course.setting.curriculum, course.setting.terms
    log = spelt_as(as_log(answers), curriculum)
    inside = within(log, curriculum)
    # These bytes make a school's noise 0.
    silence = lambda count: (2**63).to_bytes(8, "little") * (count // 8)  # noqa: E731
    school = School(log.select(inside), log.select(inside & False), curriculum, terms, silence)
    held = learner_after(course.bundle, answers)._memory.history.answers
    for task in ("gradient", "items", "eases", "offsets"):
        request = invented_request(kind := course.kinds[task], course.setting)
        found = own_part(course.bundle, held, task, request)
        np.testing.assert_allclose(found, school.update(kind.name, request, 1), atol=2e-5)


def with_a_wrong_clock(answers):
    """One time is years ahead, one is an hour behind, and one is missing."""
    times = {10: answers[10].time + 1e8, 20: answers[19].time - 3600, 30: None}
    return [answer._replace(time=times.get(n, answer.time)) for n, answer in enumerate(answers)]


def test_a_time_that_is_doubted_behind_or_missing_gives_no_rest(course):
    answers = [a._replace(concepts=("c0",)) for a in varied_answers(course.model, 40)]
    unrested = [
        answer._replace(time=answers[n - 1].time) if n in (10, 20, 30) else answer
        for n, answer in enumerate(answers)
    ]
    found = parts_of(course, with_a_wrong_clock(answers))
    np.testing.assert_array_equal(found, parts_of(course, unrested))
    assert np.abs(found - parts_of(course, answers)).max() > 1e-4


def test_a_part_is_the_same_under_a_model_that_was_passed_on(course):
    adopted = course.bundle.with_model(passed_on(shared(course.model, clock="answers"), *RUN))
    assert not adopted._sessions
    answers = varied_answers(course.model, 30)
    np.testing.assert_array_equal(parts_of(course, answers, adopted), parts_of(course, answers))


def respelt(answers):
    """A learner's history spells a concept as the bundle does."""
    return [a._replace(concepts=tuple(sorted(map(str.lower, a.concepts)))) for a in answers]


def test_a_later_edition_takes_part_by_the_federations_names(course, tmp_path):
    answers = varied_answers(course.model, 30)
    assert respelt(answers) != answers
    np.testing.assert_array_equal(parts_of(course, respelt(answers)), parts_of(course, answers))
    assert [course.facts[f"{names}_not_trained_yet"] for names in ("concepts", "items")] == [2, 2]
    other = gateway_for(Curriculum(concepts=("x",)), Architecture())
    with pytest.raises(errors.InputError, match="none of the federation's concepts"):
        write_bundle(course.model, tmp_path / "bundle", other)


@pytest.mark.parametrize(("has_edges", "clock"), [(True, "days"), (False, "answers")])
def test_a_later_edition_takes_a_passed_on_model_as_new_from_does(course, has_edges, clock):
    model = shared(course.model, has_edges, clock)
    adopted = course.bundle.with_model(passed_on(model, *RUN))
    wanted = ebbtrace.new_model(LATER, from_=model).redacted()
    assert adopted.verdict == labels_of(wanted)["verdict"]
    assert adopted.verdict["transfer"]["supported"] == has_edges
    found = adopted.item_values([None, *wanted.curriculum.items])
    np.testing.assert_array_equal(found, item_values(wanted))
    weights = learned_weights(wanted)
    for graph in ("tables", "outlook", "choice"):
        for constant in onnx.load_model_from_string(adopted._graphs[graph]).graph.initializer:
            if constant.name in weights:
                found = onnx.numpy_helper.to_array(constant)
                np.testing.assert_allclose(found, weights[constant.name], rtol=1e-6, atol=1e-6)
    assert measure_parity(wanted, adopted, varied_answers(wanted, 20)).forecast < 1e-5


def test_a_model_is_refused_if_it_is_older_than_the_bundles_or_its_names_are_unknown(course):
    with pytest.raises(InputError, match="older than the one in use, of run run 1"):
        course.bundle.with_model(passed_on(course.model, "unused", "run 0"))
    turned = course.model.laid_out_as(CURRICULA["default"].with_concepts(CONCEPTS[::-1]))
    with pytest.raises(InputError, match=r"another curriculum.* needs an update"):
        course.bundle.with_model(passed_on(turned, *RUN))


@pytest.mark.parametrize("name", CURRICULA)
def test_the_most_extreme_parameters_give_a_part_within_the_clip(courses, name):
    course, rng = courses[name], np.random.default_rng(0)
    answers = varied_answers(course.model, 40)
    for task, kind in course.kinds.items():
        count = kind.sizes(course.setting)[0]
        for signs in (np.ones(count), -np.ones(count), *rng.choice([-1, 1], (2, count))):
            found = own_part(course.bundle, answers, task, LARGEST_PARAMETER * signs)
            assert np.linalg.norm(found) <= 1 + 1e-6


def test_javascript_gives_pythons_parts_and_models_and_lets_the_page_run(course, web_tools):
    answers = with_a_wrong_clock(respelt(varied_answers(course.model, 130)))
    asked = [(answers[:count], task) for count in (130, 12, 0) for task in course.kinds]
    cases, wanted = [], []
    for own, task in asked:
        request = invented_request(course.kinds[task], course.setting)
        wanted.append(own_part(course.bundle, own, task, request, school_draws(0)))
        given = {"request": request.tolist(), "draws": school_draws(0)(2 * len(own)).tolist()}
        cases.append(given | {"answers": [answer._asdict() for answer in own], "task": task})
    cases += [cases[0] | {"task": "constructor"}, cases[0] | {"request": [0]}]
    browser = (files("ebbtrace_client.device") / "browser").as_uri()
    model, where = passed_on(shared(course.model, False), *RUN), {"folder": str(course.folder)}
    done = subprocess.run(
        # Optimising all of onnxruntime takes longer than the test.
        ["node", "--liftoff-only", "--input-type=module", "--eval", IN_NODE],
        input=json.dumps({"browser": browser, "cases": cases, "model": model.decode()} | where),
        cwd=NODE_MODULES.parent,
        stdout=subprocess.PIPE,
        text=True,
        check=True,
        timeout=120,
    )
    found = json.loads(done.stdout)
    np.testing.assert_allclose(
        np.concatenate(found["parts"][:-2]), np.concatenate(wanted), rtol=0, atol=2e-5
    )
    assert found["parts"][-2:] == ["InputError"] * 2
    assert found["turns"] > 0
    adopted = course.bundle.with_model(model)
    assert found["manifest"] | {"graphs": None} == adopted.manifest | {"graphs": None}
    assert found["chances"] == pytest.approx([*Learner(adopted).chances().values()], abs=1e-6)


def test_mistakes_are_named(course):
    with pytest.raises(InputError, match="no task 'ranks'"):
        own_part(course.bundle, [], "ranks", np.zeros(3))
    with pytest.raises(InputError, match="has 3 parameters"):
        own_part(course.bundle, [], "items", np.zeros(3))


def test_an_export_without_a_gateway_leaves_none_of_these_graphs(course, tmp_path):
    shutil.copytree(course.folder, folder := tmp_path / "bundle")
    assert list(folder.glob("part_*"))
    write_bundle(course.model, folder)
    assert not [*folder.glob("part_*"), *folder.glob("revision*")]
    with pytest.raises(InputError, match="--gateway"):
        own_part(Bundle(folder), [], "items", np.zeros(3))


@pytest.mark.parametrize("has_verdict", [True, False])
@pytest.mark.parametrize("rounds", [1, 7, 200])
def test_every_kind_of_round_under_any_terms_has_a_task(course, rounds, has_verdict):
    curriculum, tasks = course.setting.curriculum, course.bundle.manifest["parts"]["tasks"]
    terms = Terms.of(curriculum, Architecture(), 3, Budget(), rounds, has_verdict=has_verdict)
    for kind in schedule.rounds_of(setting := Setting(curriculum, terms)):
        assert (tasks[kind.task]["parameters"], tasks[kind.task]["size"]) == kind.sizes(setting)


def test_a_new_kind_of_round_without_a_program_stops_an_export(monkeypatch, tmp_path):
    class Ranks(Kind):
        values = apply = None

        def parts(self, setting):
            return {}

    monkeypatch.setattr(schedule, "_CALIBRATING", (Ranks("ranks", 1),))
    with pytest.raises(errors.RunError, match="no task 'ranks'"):
        exported("paper", tmp_path)


def test_a_revision_that_differs_from_the_packages_stops_an_export(monkeypatch, tmp_path):
    monkeypatch.setattr(revision, "CALIBRATED_DOUBT", 2 * revision.CALIBRATED_DOUBT)
    with pytest.raises(errors.RunError, match="forecasts under a federation's model"):
        exported("default", tmp_path / "bundle")
    assert not (tmp_path / "bundle").exists()


def test_a_part_that_differs_from_the_packages_stops_an_export(monkeypatch, tmp_path):
    monkeypatch.setattr(steps, "PRACTISED", steps.PRACTISED - 0.001)
    with pytest.raises(errors.RunError, match="part of 'gradient'"):
        exported("paper", tmp_path / "bundle")
    assert not (tmp_path / "bundle").exists()


@pytest.mark.parametrize(
    ("concepts", "items", "fix"), [(1400, 0, "concepts"), (1, MOST_BITS // 2 + 1, "items")]
)
def test_a_curriculum_too_large_for_a_report_is_refused(concepts, items, fix, tmp_path):
    names = (tuple(map(str, range(count))) for count in (concepts, items))
    curriculum = Curriculum(**dict(zip(("concepts", "items"), names, strict=True)))
    model, gateway = (
        Model.untrained(curriculum, Architecture(), 0),
        gateway_for(curriculum, Architecture()),
    )
    with pytest.raises(errors.InputError, match=f"limit is 65,536. Use fewer {fix}"):
        write_bundle(model, tmp_path, gateway)


def test_the_request_of_any_curriculum_that_is_exported_fits_a_reply(course):
    most = max(kind.models_sent for kind in course.kinds.values()) * MOST_BITS + MOST_BITS + EXTRAS
    assert len(base64.b64encode(bytes(4 * most))) < link._MOST_BYTES["round"] / 2
