"""The example page, in real browsers, against a real web server."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

from devices import DAY, MARKUP, NODE_MODULES, NOW, device_model, learner_after
from ebbtrace_client.device.runtime.ebbtrace_device import Learner
from ebbtrace_simulations.bench.device_learners import invented_learner
from firefox import firefox
from problems import renamed
from stored_samples import EXPECTED, FORMAT_1

expect.set_options(timeout=60_000)


@pytest.fixture
def context(browser):
    with browser.new_context(timezone_id="UTC") as context:
        errors = []
        context.on("weberror", lambda event: errors.append(event.error))
        yield context
        assert errors == []


def opened(context, site, count=0):
    page = context.new_page()
    page.goto(site.origin)
    return ready(page, count)


def ready(page, count):
    expect(page.locator("#offline")).to_contain_text("works offline")
    expect(page.locator("#count")).to_have_text(str(count))
    return page


def answer(page, button, times=1):
    count = int(page.inner_text("#count"))
    for _ in range(times):
        page.click(button)
    expect(page.locator("#count")).to_have_text(str(count + times))


def restore(page, data):
    page.set_input_files("#file", {"name": "a.state", "mimeType": "text/plain", "buffer": data})


def saved_copy(page):
    with page.expect_download() as download:
        page.click("#save")
    return download.value.path().read_bytes()


def shares(page):
    names, shown = (page.locator(f"#bars .{part}").all_inner_texts() for part in ("name", "share"))
    return dict(zip(names, (int(share.rstrip("%")) / 100 for share in shown), strict=True))


def test_the_page_shows_the_runtimes_numbers_as_of_now(context, site, forgetful):
    site.publish(renamed(forgetful, MARKUP))
    context.clock.install(time=NOW)
    page, (*_, hard) = opened(context, site), forgetful.curriculum.concepts
    expect(page.locator("#next")).to_have_text(MARKUP)
    answer(page, "#right", 8)
    page.select_option("#concept", hard)
    answer(page, "#wrong", 4)
    expect(page.locator("#next")).to_have_text(hard)
    expect(page.locator("#why")).to_have_text("Often wrong lately")
    learner, today = Learner.from_bytes(site.folder, saved_copy(page)), shares(page)
    assert today == pytest.approx(learner.chances(NOW), abs=0.0051)

    page.clock.fast_forward(7 * DAY * 1000)
    expect(page.locator("#bars .share").first).not_to_have_text(f"{today[MARKUP]:.0%}")
    assert shares(page) == pytest.approx(learner.chances(NOW + 7 * DAY), abs=0.0051)
    page.fill("#days", "60")
    expect(page.locator("#when")).to_have_text("in 60 days")
    assert shares(page) == pytest.approx(learner.chances(NOW + 67 * DAY), abs=0.0051)

    page.dblclick("#right")
    page.click("#undo")
    page.click("#tune")
    expect(page.locator("#personal")).to_contain_text("too few answers")
    expect(page.locator("#count")).to_have_text("12")
    page.evaluate((NODE_MODULES / "axe-core" / "axe.min.js").read_text(encoding="utf-8"))
    assert (
        page.evaluate("axe.run({ preload: false }).then((r) => r.violations.map((v) => v.id))")
        == []
    )


def test_nothing_fades_without_a_verdict(context, site):
    site.publish(replace(device_model("default"), verdict=None))
    page = opened(context, site)
    answer(page, "#right")
    expect(page.locator("#fading")).to_contain_text("nothing fades")
    expect(page.locator("#days")).to_be_hidden()
    assert "Review" not in page.inner_text("main")


def test_it_installs_reloads_and_tunes_offline(context, site):
    site.publish(device_model("default"))
    page = opened(context, site)
    answer(page, "#right", 3)
    manifest = context.new_cdp_session(page).send("Page.getAppManifest")
    assert (manifest["errors"], manifest["manifest"]["display"]) == ([], "kStandalone")
    site.stop()
    page.reload()
    answer(ready(page, 3), "#wrong")
    page.click("#tune")
    expect(page.locator("#personal")).to_contain_text("too few answers")
    opened(context, site, 4)


def test_an_answer_that_full_storage_cannot_take_is_refused(context, site):
    site.publish(device_model("default"))
    page = context.new_page()
    tools = context.new_cdp_session(page)
    tools.send("Storage.overrideQuotaForOrigin", {"origin": site.origin, "quotaSize": 1})
    page.goto(site.origin)
    expect(page.locator("#offline")).to_contain_text("needs the network")
    for _ in range(3):
        page.click("#right")
    expect(page.locator("#problem")).to_contain_text(
        "3 answers were not saved. This browser's storage is full"
    )
    page.fill("#days", "5")
    expect(page.locator("#when")).to_have_text("in 5 days")
    expect(page.locator("#count")).to_have_text("0")

    tools.send("Storage.overrideQuotaForOrigin", {"origin": site.origin})
    answer(page, "#right")
    expect(page.locator("#problem")).to_be_visible()
    page.reload()
    ready(page, 1)


def test_two_busy_tabs_lose_no_answer(context, site):
    site.publish(device_model("default"))
    tabs = [opened(context, site), opened(context, site)]
    for tab in tabs:
        tab.evaluate("for (let n = 0; n < 40; n++) setTimeout(() => right.click(), 8 * n)")
    for tab in tabs:
        expect(tab.locator("#count")).to_have_text("80")
    opened(context, site, 80)


def test_a_new_bundle_is_picked_up_and_a_broken_one_is_not(context, site):
    site.publish(device_model("default"))
    page = opened(context, site)
    answer(page, "#wrong", 3)
    site.publish(renamed(device_model("default"), "Newer"))
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    expect(page.locator("#bars .name").first).to_have_text("Newer")
    # The concept that was practised, and is still due, is no longer in the bundle.
    expect(ready(page, 3).locator("#next")).to_have_text("Newer")

    site.publish(renamed(device_model("paper"), "Half copied"))
    (site.folder / "update.onnx").unlink()
    page.reload()
    expect(ready(page, 3).locator("#offline")).to_contain_text("the stored one is in use")
    site.stop()
    page.reload()
    expect(ready(page, 3).locator("#bars .name").first).to_have_text("Newer")


def test_a_second_tuning_keeps_the_first_and_answers_go_on_meanwhile(context, site, fitted_model):
    cohort, model = fitted_model
    site.publish(model)
    answers = invented_learner(cohort, 1500, np.random.default_rng(0), forgetting=4, learning=0.3)
    page = opened(context, site)
    restore(page, learner_after(site.folder, answers).to_bytes())
    expect(page.locator("#count")).to_have_text("1500")
    page.evaluate("tune.click(), wrong.click()")
    expect(page.locator("#count")).to_have_text("1501")
    expect(page.locator("#personal")).to_contain_text("now in use")
    first = Learner.from_bytes(site.folder, saved_copy(page))
    page.click("#tune")
    expect(page.locator("#personal")).to_contain_text("earlier ones are kept")
    page.reload()
    expect(ready(page, 1501).locator("#values")).to_contain_text("your own values")
    assert Learner.from_bytes(site.folder, saved_copy(page)).personal == first.personal


def test_a_released_state_is_taken_over_and_a_damaged_one_restored(context, site):
    site.publish(FORMAT_1 / "models" / "default.ebb")
    page, count = context.new_page(), EXPECTED["learner"]["answers"]
    page.goto(f"{site.origin}/manifest.json")
    page.evaluate(
        "(s) => localStorage.setItem('ebbtrace-state:/', s)",
        (FORMAT_1 / "learner.state").read_text(),
    )
    page.goto(site.origin)
    copy = saved_copy(ready(page, count))
    assert page.evaluate("localStorage.length") == 0

    page.evaluate(
        "(b) => import('./example-store.mjs').then((s) => s.writeStored(new Uint8Array(b)))",
        [*copy[:99]],
    )
    page.reload()
    expect(page.locator("#unreadable")).to_contain_text("Restore a copy")
    restore(page, b"a holiday photo")
    expect(page.locator("#problem")).to_contain_text("Nothing was restored")
    assert saved_copy(page) == copy[:99]
    restore(page, copy)
    ready(page, count).on("dialog", lambda dialog: dialog.accept())
    page.click("#forget")
    ready(page, 0).reload()
    ready(page, 0)


@pytest.mark.parametrize(
    ("missing", "message"),
    [
        ("ort-wasm-simd-threaded.wasm", "npm install onnxruntime-web"),
        ("sweep.onnx", "sweep.onnx cannot be read"),
        ("ebbtrace_device.mjs", "files is missing"),
    ],
)
def test_a_missing_file_is_explained(context, site, missing, message):
    site.publish(device_model("default"))
    (site.folder / missing).unlink()
    page = context.new_page()
    page.goto(site.origin)
    expect(page.locator("#unreadable")).to_contain_text(message)
    page.goto((site.folder / "index.html").as_uri())
    expect(page.get_by_text("cannot be opened from disk")).to_be_visible()


def test_blocked_storage_is_explained(playwright, browser, site, tmp_path):
    site.publish(device_model("default"))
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
        expect(page.locator("#right")).to_be_hidden()


def test_firefox_records_and_reloads_offline(site, forgetful, tmp_path):
    site.publish(forgetful)
    wanted = learner_after(site.folder, [(None, forgetful.curriculum.concepts[:1], 1, NOW)] * 3)
    with firefox(tmp_path / "profile") as page:
        page.goto(site.origin)
        page.wait_for("#offline", "works offline")
        # As in `wanted`, the three answers share a time.
        page.run("void (Date.now = ((now) => () => now)(Date.now()))")
        page.run("for (let n = 0; n < 3; n++) document.getElementById('right').click()")
        page.wait_for("#count", "3")
        site.stop()
        page.goto(site.origin)
        page.wait_for("#offline", "works offline")
        shown = page.run(
            "[...document.querySelectorAll('.share')].map((e) => parseInt(e.textContent)).join()"
        )
        assert [int(share) / 100 for share in shown.split(",")] == pytest.approx(
            [*wanted.chances().values()], abs=0.0051
        )
        page.run("document.getElementById('tune').click()")
        page.wait_for("#personal", "too few answers")
