"""The example page, in real browsers at a phone's size, against a real web server."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import ebbtrace
from devices import DAY, MARKUP, NOW, accessibility_faults, learner_after
from ebbtrace_client.device.demo import EXAMPLE_COURSE
from ebbtrace_client.device.runtime.ebbtrace_device import Learner
from ebbtrace_simulations.bench.device_learners import invented_learner
from firefox import firefox
from problems import renamed
from stored_samples import EXPECTED, FORMAT_1
from tutor_page import (
    PHONE,
    answer,
    in_sight,
    next_question,
    opened,
    pick,
    ready,
    restore,
    saved_copy,
    served,
)

LONG = "Read this to its end. " * 40 + "What is 6 times 7?"
ODD_ONES = pd.DataFrame(
    [
        ("Markup", "markup", MARKUP, MARKUP),
        ("Long", "long", LONG, "42"),
        ("Aloud", "aloud", "Say the days of the week.", None),
        ("On paper", "sheet-3", None, None),
        ("No questions", None, None, None),
    ],
    columns=["concept", "item", "text", "answer"],
)
COURSE = pd.concat([pd.read_csv(EXAMPLE_COURSE, dtype=str), ODD_ONES], ignore_index=True)
BY_TEXT = COURSE.dropna(subset="text").set_index("text")
STORED = """(script) => new Promise((resolve) => {
    indexedDB.open("ebbtrace", 1).onsuccess = ({ target: { result: database } }) => {
        const transaction = database.transaction("learners", "readwrite");
        const request = script(transaction.objectStore("learners"));
        transaction.oncomplete = () => (database.close(), resolve(request.result));
    };
})"""


def exported(model, folders):
    ebbtrace.export(model, folder := folders.mktemp("bundle"))
    return folder


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    return exported(ebbtrace.new_model(COURSE), tmp_path_factory)


@pytest.fixture(scope="module")
def measured(tmp_path_factory, forgetful):
    """A model that was fitted to a log, and so has no wording."""
    return exported(renamed(forgetful, MARKUP), tmp_path_factory)


@pytest.fixture
def context(browser):
    with browser.new_context(timezone_id="UTC", locale="en-GB", **PHONE) as context:
        errors = []
        context.on("weberror", lambda event: errors.append(event.error))
        yield context
        assert errors == []


def key(page):
    return BY_TEXT.answer[page.inner_text("#question")].split("|")[0]


def enter(page, text, mark):
    page.fill("#typed", text)
    page.press("#typed", "Enter")
    in_sight(page, "#mark", mark)


def answers_in(page):
    """Give the item and the score of each stored answer."""
    return [(a[0], a[2]) for a in json.loads(saved_copy(page))["content"]["answers"]]


def in_storage(page, request):
    return page.evaluate(f"({STORED})((table) => table.{request})")


def come_back(page):
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def statuses(page):
    names, shown = (page.locator(f"#bars .{part}").all_inner_texts() for part in ("name", "status"))
    return dict(zip(names, shown, strict=True))


def shares(page):
    names, shown = (page.locator(f"#bars .{part}").all_inner_texts() for part in ("name", "share"))
    return dict(zip(names, (int(share.rstrip("%")) / 100 for share in shown), strict=True))


def test_it_asks_what_the_runtime_chooses_and_marks_it(context, site, course):
    context.clock.set_fixed_time(NOW)
    page, learner = opened(context, served(site, course)), Learner(course)
    for turn, correct in enumerate([1, 0, 1, 1]):
        item, concepts = learner.next_question(time=NOW)
        in_sight(page, "#question", COURSE.set_index("item").text[item])
        in_sight(page, "#figure", "at your next lesson")
        mark = "Right" if correct else f"The answer is {key(page)}"
        enter(page, f" {key(page)} " if correct else "-1", mark)
        expect(page.locator("#count")).to_have_text(str(turn + 1))
        learner.record(item, concepts, correct, NOW)
        next_question(page)
    page.tap("#check")
    in_sight(page, "#note", "Type your answer first")

    pick(page, "Markup")
    expect(page.locator("#question")).to_have_text(MARKUP)
    page.tap("#unsure")
    in_sight(page, "#mark", f"The answer is {MARKUP}")
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert accessibility_faults(page) == []
    for concept, text in [("Aloud", "Say the"), ("On paper", "sheet-3"), ("No questions", "any")]:
        pick(page, concept)
        in_sight(page, "#question", text)
        expect(page.locator("#typed")).to_be_hidden()
        answer(page, "#right")
    assert answers_in(page)[4:] == [("markup", 0), ("aloud", 1), ("sheet-3", 1), (None, 1)]
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360

    # Nothing fades without a verdict, but reviews fall due.
    outlook = Learner.from_bytes(course, saved_copy(page)).outlook(NOW, utc_offset=0)
    days = outlook["Aloud"]["review_in_days"]
    assert statuses(page)["Aloud"].startswith(f"Review in {days} day")
    expect(page.locator("#assumed")).to_be_visible()
    expect(page.locator("#days")).to_be_hidden()
    today = shares(page)
    context.clock.set_fixed_time(NOW + (days + 1) * DAY)
    come_back(page)
    expect(page.locator("#bars li", has_text="Aloud")).to_contain_text("Due now")
    assert shares(page) == today


def test_the_page_shows_the_runtimes_numbers_as_of_now(context, site, measured, forgetful):
    context.clock.set_fixed_time(NOW)
    page, (*_, hard) = opened(context, served(site, measured)), forgetful.curriculum.concepts
    marks = [(None, [MARKUP], 1, NOW)] * 8 + [(None, [hard], 0, NOW)] * 4
    learner = learner_after(measured, marks)
    restore(page, learner.to_bytes())
    today = shares(ready(page, 12))
    assert today == pytest.approx(learner.chances(NOW), abs=0.0051)
    assert statuses(page)[hard].startswith("Often wrong lately")
    assert "assumed" not in page.inner_text("main")

    context.clock.set_fixed_time(NOW + 7 * DAY)
    come_back(page)
    expect(page.locator("#bars .share").first).not_to_have_text(f"{today[MARKUP]:.0%}")
    assert shares(page) == pytest.approx(learner.chances(NOW + 7 * DAY), abs=0.0051)
    page.fill("#days", "60")
    expect(page.locator("#when")).to_have_text("a lesson in 60 days")
    assert shares(page) == pytest.approx(learner.chances(NOW + 67 * DAY), abs=0.0051)
    assert accessibility_faults(page) == []


def test_quick_presses_are_answered_and_undo_says_what_it_took(context, site, course):
    context.clock.install(time=NOW)
    page = opened(context, served(site, course))
    pick(page, "Aloud")
    right, wrong, onward, undo = (
        page.locator(f"#{name}").bounding_box() for name in ("right", "wrong", "next", "undo")
    )
    assert max(b["x"] + b["width"] for b in (right, wrong)) < min(onward["x"], undo["x"])
    page.dblclick("#right")
    in_sight(page, "#note", "that press was not counted")
    in_sight(page, "#mark", "Counted as right")

    context.clock.pause_at(NOW + 600)
    next_question(page)
    page.tap("#wrong", force=True)
    in_sight(page, "#note", "The question was changing, so that press was not counted")
    page.tap("#next", force=True)
    in_sight(page, "#note", "Answer this question first")
    context.clock.resume()
    answer(page, "#wrong")

    pick(page, "Decimals")
    asked = page.inner_text("#question")
    enter(page, key(page), "Right")
    assert next_question(page) != asked
    page.tap("#undo")
    in_sight(page, "#note", f"Took back your right answer to “{asked}”")
    in_sight(page, "#question", asked)
    assert answers_in(page) == [("aloud", 1), ("aloud", 0)]
    page.dblclick("#undo")
    in_sight(page, "#note", "Took back 3 answers, as far as your right answer to “Say the days")
    assert answers_in(page) == []


def test_the_question_in_hand_outlasts_a_reload_and_another_tab(context, site, course):
    page = opened(context, served(site, course))
    pick(page, "Percentages")
    asked = page.inner_text("#question")
    page.fill("#typed", "half a thou")
    manifest = context.new_cdp_session(page).send("Page.getAppManifest")
    assert (manifest["errors"], manifest["manifest"]["display"]) == ([], "kStandalone")
    site.stop()
    page.reload()
    other = opened(context, site)
    for tab in (ready(page, 0), other):
        in_sight(tab, "#question", asked)
        expect(tab.locator("#typed")).to_have_value("half a thou")

    expect(page.locator("#offline")).to_contain_text("cannot be reached. The stored copy is in use")

    # One asking counts once, even if both tabs answer before either hears of the other.
    for tab in (page, other):
        tab.evaluate("""void new BroadcastChannel("go").addEventListener(
            "message", () => document.getElementById("check").click())""")
    go = "new BroadcastChannel('go').postMessage(0)"
    page.evaluate(go)
    for tab in (page, other):
        in_sight(tab, "#mark", "answer")
    assert answers_in(page) == [(BY_TEXT["item"][asked], 0)]

    # Two questions count twice, and each tab keeps its own.
    pick(page, "Decimals")
    pick(other, "Long")
    asked = page.inner_text("#question")
    for tab in (page, other):
        tab.fill("#typed", key(tab))
    page.evaluate(go)
    for tab, text in [(page, asked), (other, LONG)]:
        in_sight(ready(tab, 3), "#mark", "Right")
        expect(tab.locator("#question")).to_have_text(text)
    assert set(answers_in(page)[1:]) == {(BY_TEXT["item"][asked], 1), ("long", 1)}
    page.click("#tune")
    expect(page.locator("#personal")).to_contain_text("too few answers")


def test_the_question_in_hand_outlasts_a_new_bundle(context, site, course, tmp_path_factory):
    page = opened(context, served(site, course))
    pick(page, "Long")
    page.fill("#typed", "42")
    newer = pd.DataFrame([("Newer", "long", "What is 2 + 2?", "4")], columns=ODD_ONES.columns)
    served(site, exported(ebbtrace.new_model(newer), tmp_path_factory))
    come_back(page)
    expect(page.locator("#bars .name").first).to_have_text("Newer")
    expect(ready(page, 0).locator("#question")).to_have_text(LONG)
    page.tap("#check")
    in_sight(page, "#mark", "Right")
    # Its name now belongs to another question, which the answer must not land on.
    assert answers_in(page) == [(None, 1)]
    next_question(page)
    in_sight(page, "#question", "What is 2 + 2?")


def test_a_refusal_to_save_is_in_sight_and_keeps_the_question(context, site, course):
    page = context.new_page()
    tools = context.new_cdp_session(page)
    tools.send("Storage.overrideQuotaForOrigin", {"origin": site.origin, "quotaSize": 1})
    page.goto(served(site, course).origin)
    expect(page.locator("#offline")).to_contain_text("needs the network")
    pick(page, "Long")
    page.fill("#typed", "42")
    page.tap("#check")
    in_sight(page, "#problem", "Your answer was not saved. This browser's storage is full")
    assert page.evaluate("scrollY") > 0
    assert accessibility_faults(page) == []
    expect(page.locator("#count")).to_have_text("0")
    expect(page.locator("#mark")).to_be_empty()

    tools.send("Storage.overrideQuotaForOrigin", {"origin": site.origin})
    page.tap("#check")
    in_sight(page, "#mark", "Right")
    expect(page.locator("#problem")).to_be_hidden()
    assert answers_in(page) == [("long", 1)]
    page.on("dialog", lambda dialog: dialog.accept())
    restore(page, b"a holiday photo")
    in_sight(page, "#problem", "Nothing was restored")
    page.tap("#dismiss")
    expect(page.locator("#problem")).to_be_hidden()


def test_a_junk_record_is_said_and_left_alone(context, site, course):
    page = opened(context, served(site, course))
    empty = "{ revision: 'r', data: null }"
    shapes = ["'junk'", "7", "0", "null", "undefined", "[]", "{ a: 1 }", "{ revision: 'r' }"]
    for junk in [*shapes, "{ data: null }", "{ revision: 'r', data: 'text' }"]:
        in_storage(page, f"put({empty}, '/')")
        come_back(page)
        page.fill("#typed", "1")
        in_storage(page, f"put({junk}, '/')")
        page.evaluate("document.getElementById('check').click()")
        in_sight(page, "#unreadable", "The answers in this browser are damaged")
        in_sight(page, "#problem", "Your answer was not saved")
        assert in_storage(page, "getAll('/')") == page.evaluate(f"[{junk}]")

    in_storage(page, "put('', '/')")
    page.evaluate("localStorage.setItem('ebbtrace-state:/', 'older')")
    page.evaluate("sessionStorage.setItem('ebbtrace-question:/', '{\"id\": 3}')")
    page.reload()
    in_sight(page, "#unreadable", "Restore a copy")
    assert in_storage(page, "getAll('/')") == [""]
    in_storage(page, "put({ a: 1 }, '/')")
    assert saved_copy(page) == b'{"a":1}'
    page.on("dialog", lambda dialog: dialog.accept())
    page.tap("#forget")
    enter(ready(page, 0), "-1", "Not quite")


def test_a_second_tuning_keeps_the_first_and_answers_go_on_meanwhile(context, site, fitted_model):
    cohort, model = fitted_model
    site.publish(model)
    answers = invented_learner(cohort, 800, np.random.default_rng(0), forgetting=4, learning=0.3)
    page = opened(context, site)
    restore(page, learner_after(site.folder, answers).to_bytes())
    expect(page.locator("#count")).to_have_text("800")
    expect(page.locator("#wrong")).to_be_enabled()
    page.evaluate("tune.click(), wrong.click()")
    expect(page.locator("#count")).to_have_text("801")
    expect(page.locator("#personal")).to_contain_text("now in use")
    first = Learner.from_bytes(site.folder, saved_copy(page))
    page.click("#tune")
    expect(page.locator("#personal")).to_contain_text("earlier ones are kept")
    expect(page.locator("#values")).to_contain_text("your own values")
    assert Learner.from_bytes(site.folder, saved_copy(page)).personal == first.personal


def test_what_released_pages_stored_opens(context, site, measured):
    page, count = context.new_page(), EXPECTED["learner"]["answers"]
    state = (FORMAT_1 / "learner.state").read_bytes()
    page.goto(f"{served(site, measured).origin}/manifest.json")
    page.evaluate("(s) => localStorage.setItem('ebbtrace-state:/', s)", state.decode())
    page.goto(site.origin)
    assert saved_copy(ready(page, count)) == state
    assert page.evaluate("localStorage.getItem('ebbtrace-state:/')") is None

    def store(revision, data):
        in_storage(page, f"put({{ revision: '{revision}', data: new Uint8Array({[*data]}) }}, '/')")
        come_back(page)

    store("cut short", state[:99])
    in_sight(page, "#unreadable", "Restore a copy")
    assert saved_copy(page) == state[:99]
    page.on("dialog", lambda dialog: dialog.accept())
    restore(page, state)
    ready(page, count)
    page.tap("#forget")
    ready(page, 0)
    second = (FORMAT_1.with_name("format-2") / "browser.state").read_bytes()
    store("of format 2", second)
    answer(ready(page, len(json.loads(second)["content"]["answers"])), "#right")


def test_marking_forgives_the_way_of_typing_and_nothing_else(context, site, course):
    right = {
        "Paris": [" paris ", "PARIS.", "Ｐａｒｉｓ"],
        "it's a café": ["It’s  a cafe\u0301"],
        "0.5": [".5", "0,5", "0.50", "+0.5", "٠٫٥"],
        "-3": ["−3", "- 3", "-3.0", "-03"],
        "0": ["-0", "0.0"],
        "0.05": [",05"],
        "1250": ["1,250", "1 250", "1'250", "1,250.00", "1.250,0"],
        "1,250": ["1250"],
        "1234567": ["1,234,567", "1.234.567", "12,34,567"],
        "0.375": ["0,375"],
        "1 1/2": ["1½", "1  1 / 2"],
        "0.5 kg": ["0,50KG"],
        "$5": ["$ 5.00"],
        "x + 1": ["X+1"],
        "2, 3": ["2,3"],
    }
    wrong = {
        "1/2": ["2/4", "0.5", "12"],
        "0.5": ["1/2", "5", "-0.5", "0.5 kg", "0.51"],
        "1": ["1,000", "1 000", "1e0", "0x1", "1!", "1..", "1.0.0"],
        "1250": ["1.250", "12,50", "1 2 5 0", "125"],
        "1.25": ["1,250"],
        "0": [".", "-", "zero"],
        "11/2": ["1 1/2", "1½"],
        "22": ["2²", "2 2"],
        "007": ["7"],
        "50%": ["50", "0.5"],
        "2, 3": ["2.3", "23"],
        "9007199254740993": ["9007199254740992"],
        "apart": ["a part"],
        "café": ["cafe"],
    }
    cases = [(a, typed, "en", True) for a in right for typed in right[a]]
    cases += [(a, typed, "en", False) for a in wrong for typed in wrong[a]]
    cases += [("1250", "1.250", "de", True), ("1250", "1,250", "de", False)]
    cases += [("1.125", "1,125", "de", True), ("1.125", "1125", "de", False)]
    page = context.new_page()
    page.goto(f"{served(site, course).origin}/manifest.json")
    mismarked = """async (cases) => {
        const { isRight } = await import("./example-marking.mjs");
        return cases.filter(([a, typed, locale, is]) => isRight(typed, ["no", a], locale) !== is);
    }"""
    assert page.evaluate(mismarked, [list(case) for case in cases]) == []


@pytest.mark.parametrize(
    ("missing", "message"),
    [
        ("ort-wasm-simd-threaded.wasm", "npm install onnxruntime-web"),
        ("sweep.onnx", "sweep.onnx cannot be read"),
        ("ebbtrace_device.mjs", "files is missing"),
    ],
)
def test_a_missing_file_is_explained(context, site, course, missing, message):
    served(site, course)
    (site.folder / missing).unlink()
    page = context.new_page()
    page.goto(site.origin)
    expect(page.locator("#unreadable")).to_contain_text(message)
    page.goto((site.folder / "index.html").as_uri())
    expect(page.get_by_text("cannot be opened from disk")).to_be_visible()


def test_blocked_storage_is_explained(playwright, browser, site, course, tmp_path):
    served(site, course)
    (tmp_path / "profile" / "Default").mkdir(parents=True)
    blocked = '{"profile": {"default_content_setting_values": {"cookies": 2}}}'
    (tmp_path / "profile" / "Default" / "Preferences").write_text(blocked)
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    with playwright.chromium.launch_persistent_context(
        tmp_path / "profile", executable_path=program
    ) as context:
        page = context.new_page()
        page.goto(site.origin)
        expect(page.locator("#unreadable")).to_contain_text("Allow this site to keep data")
        expect(page.locator("#question")).to_be_hidden()


def test_firefox_records_and_reloads_offline(site, measured, tmp_path):
    with firefox(tmp_path / "profile") as page:
        page.goto(served(site, measured).origin)
        page.wait_for("#offline", "works offline")
        page.run("""new Promise((resolve) => setInterval(() => {
            if (document.getElementById("right").ariaDisabled === "false") resolve();
        }, 50)).then(() => document.getElementById("right").click())""")
        page.wait_for("#mark", "Counted as right")
        state = page.run("""import("./example-store.mjs").then((store) => store.readStored())
            .then(({ data }) => new TextDecoder().decode(data))""")
        site.stop()
        page.goto(site.origin)
        page.wait_for("#count", "1")
        shown = page.run(
            "[...document.querySelectorAll('.share')].map((e) => parseInt(e.textContent)).join()"
        )
        assert [int(share) / 100 for share in shown.split(",")] == pytest.approx(
            [*Learner.from_bytes(measured, state.encode()).chances().values()], abs=0.0051
        )
        page.run("document.getElementById('tune').click()")
        page.wait_for("#personal", "too few answers")
