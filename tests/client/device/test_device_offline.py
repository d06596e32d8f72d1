"""Which files the example page runs from, in Chromium at a phone's size.

The server is Python's own, which says "not modified" of any file that is no newer.
"""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from ebbtrace_client.device.runtime.sealing import seal
from ebbtrace_client.device.web_runtime import FILES
from sites import Site
from stored_samples import FORMAT_2
from tutor_page import PHONE, answer, in_sight, opened, ready

SCRIPT, WASM = FILES
LAST_YEAR = 1.7e9
ANOTHER_WORKER = """new Promise((resolve) => {
    const worker = new Worker("example-worker.mjs", { type: "module" });
    worker.onmessage = worker.onerror = ({ type }) => (worker.terminate(), resolve(type));
    worker.postMessage({});
})"""
REPLACED = """async () => {
    const own = (await fetch("index.html")).headers.get("X-Stored-Set");
    for (let tries = 0; tries < 300; tries++) {
        if ((await (await caches.match("current")).json()).id !== own) return;
        await new Promise((resolve) => setTimeout(resolve, 200));
    }
}"""


def put(folder, name, content, date=None):
    # A new file, as the old one may be a link into node_modules.
    (folder / name).unlink(missing_ok=True)
    (folder / name).write_bytes(content)
    if date:
        os.utime(folder / name, (date, date))


def deploy(site, bundle, date=None):
    for file in bundle.iterdir():
        put(site.folder, file.name, file.read_bytes(), date)
    site.publish()


def update_checksums(folder, *added):
    command = [sys.executable, "-S", "update_checksums.py", *added]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def retitle(folder, title):
    """Make a page whose title tells which index.html and which example.mjs it ran from."""
    page, script = ((folder / name).read_bytes() for name in ("index.html", "example.mjs"))
    put(folder, "index.html", page.replace(b"<title>", f"<title>{title} ".encode()))
    put(folder, "example.mjs", script + f"document.title += ' {title}';".encode())


def expect_title(page, title=""):
    expect(page).to_have_title(f"{title} Practice with ebbtrace {title}".strip())


def come_back(page):
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def workers(page):
    return page.evaluate("""navigator.serviceWorker.getRegistration().then((found) =>
        [found.active, found.waiting].map((worker) => worker?.scriptURL.split("/").pop()))""")


@contextmanager
def visiting(browser, folder):
    folder.mkdir()
    site, errors = Site(folder), []
    try:
        with browser.new_context(**PHONE) as context:
            context.on("weberror", lambda event: errors.append(event.error))
            yield context, site
    finally:
        site.stop()
    assert errors == []


@pytest.fixture(scope="module")
def newer(folder, tmp_path_factory):
    newer = shutil.copytree(folder, tmp_path_factory.mktemp("newer"), dirs_exist_ok=True)
    retitle(newer, "Newer")
    assert update_checksums(newer).returncode == 0
    return newer


@pytest.fixture(scope="module")
def returning(browser, folder, tmp_path_factory):
    with visiting(browser, tmp_path_factory.mktemp("returning") / "site") as (context, site):
        deploy(site, folder)
        answer(page := opened(context, site), "#wrong")
        yield page, site


@pytest.fixture
def stored(returning, folder):
    """A page that has stored the bundle and one answer. Tests share it, as opening one is slow."""
    page, site = returning
    yield page, site
    for name in FILES:
        if not (site.folder / name).is_symlink():
            (site.folder / name).unlink(missing_ok=True)
    deploy(site, folder)
    come_back(page)
    expect_title(page)
    expect(ready(page, 1).locator("#stored")).to_be_hidden()


def half(content):
    return content[: len(content) // 2]


def test_a_half_copied_script_or_wasm_leaves_the_page_on_its_stored_copy(stored, newer):
    page, site = stored
    deploy(site, newer)
    for name in ("ebbtrace_device.mjs", WASM):
        put(site.folder, name, half((site.folder / name).read_bytes()))
    page.reload()
    in_sight(ready(page, 1), "#stored", "ebbtrace_device.mjs. The stored copy is in use")
    deploy(site, newer)
    come_back(page)
    in_sight(page, "#stored", f"does not start: {SCRIPT}, {WASM}. The stored copy is in use")
    expect_title(page)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        pytest.param("index.html", lambda _: b"", id="an empty page"),
        pytest.param("checksums.json", half, id="half the checksums"),
        pytest.param("service-worker.js", lambda whole: whole[:40], id="a worker's first line"),
        pytest.param(SCRIPT, lambda whole: whole[: whole.index(b"*/") + 2], id="a bare comment"),
    ],
)
def test_damage_is_named_and_nothing_of_that_bundle_is_taken(stored, newer, name, damage):
    page, site = stored
    deploy(site, newer)
    put(site.folder, name, damage((site.folder / name).read_bytes()))
    come_back(page)
    in_sight(page, "#stored", name)
    assert "Newer" not in page.evaluate("fetch('example.mjs').then((file) => file.text())")
    assert workers(page) == ["service-worker.js", None]


def test_an_empty_service_worker_does_not_take_over(stored):
    page, site = stored
    put(site.folder, "service-worker.js", b"")
    # The browser does this by itself, after a page has opened.
    page.evaluate("navigator.serviceWorker.getRegistration().then((r) => r.update()).then(() => 0)")
    come_back(page)
    in_sight(page, "#stored", "service-worker.js")
    assert workers(page) == ["service-worker-spare.js", None]


def test_an_edit_is_explained_and_then_taken_and_so_is_a_rollback(stored, folder):
    page, site = stored
    retitle(site.folder, "Edited")
    put(site.folder, "a logo.svg", b"<svg/>")
    come_back(page)
    in_sight(page, "#stored", "edited: example.mjs, index.html")
    expect(page.locator("#stored")).to_contain_text("run update_checksums.py")
    assert "is not a file in" in update_checksums(site.folder, "logo.svg").stderr
    update_checksums(site.folder, "a logo.svg")
    come_back(page)
    expect_title(page, "Edited")
    (site.folder / "a logo.svg").unlink()
    assert page.evaluate("fetch('a logo.svg').then((file) => file.text())") == "<svg/>"

    deploy(site, folder, LAST_YEAR)
    come_back(page)
    expect_title(page)


def test_a_tab_keeps_its_own_files_and_a_broken_page_is_replaced(stored, folder):
    page, site = stored
    put(site.folder, "index.html", b"<title>No scripts</title>")
    put(site.folder, "ebbtrace_device.mjs", b"throw 0")
    update_checksums(site.folder)
    other = page.context.new_page()
    other.goto(site.origin)
    expect(other).to_have_title("No scripts")
    # Tuning starts a second worker, which must be of the set that its page is.
    tools = page.context.new_cdp_session(page)
    tools.send("ServiceWorker.enable")
    tools.send("ServiceWorker.stopAllWorkers")
    assert page.evaluate(ANOTHER_WORKER) == "message"

    deploy(site, folder)
    other.reload()
    other.evaluate(REPLACED)
    other.reload(wait_until="commit")
    expect_title(other)
    other.close()


def test_an_app_of_ones_own_loads_a_bundle_that_was_rolled_back(stored):
    page, site = stored
    app = page.context.new_page()
    app.goto(f"{site.origin}/manifest.json")
    load = """import("./ebbtrace_device.mjs").then(({ Bundle }) => Bundle.load(
        { InferenceSession: { create: async () => {} }, Tensor: {} }, ".",
    )).then((bundle) => bundle.manifest.target)"""
    sealed = json.loads((site.folder / "manifest.json").read_bytes())["content"]
    assert app.evaluate(load) == sealed["target"]
    put(site.folder, "manifest.json", seal("bundle", {**sealed, "target": 0.55}), LAST_YEAR)
    assert app.evaluate(load) == 0.55
    app.close()


def test_a_browser_moves_between_the_released_page_and_this_one(browser, folder, tmp_path):
    shutil.unpack_archive(FORMAT_2 / "bundle.zip", released := tmp_path / "released")
    with visiting(browser, tmp_path / "site") as (context, site):
        deploy(site, released, LAST_YEAR)
        page = context.new_page()
        page.goto(site.origin)
        expect(page.locator("#offline")).to_contain_text("works offline")
        page.click("#right")
        expect(page.locator("#count")).to_have_text("1")

        deploy(site, folder)
        come_back(page)
        ready(page, 1)
        assert "ebbtrace:/" not in page.evaluate("caches.keys()")

        deploy(site, released, LAST_YEAR)
        come_back(page)
        expect(page.get_by_text("Practise next")).to_be_attached()
