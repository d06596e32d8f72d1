import shutil

import pytest
from playwright.sync_api import sync_playwright

import ebbtrace
from devices import unavailable


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        unavailable("There is no chromium on PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])


@pytest.fixture
def visit(browser, tmp_path):
    """Open a report from its file. Any other request, and any dialog or error, fails the test."""
    path, events, opened = tmp_path / "class.html", [], set()
    with browser.new_context() as context:
        page = context.new_page()
        page.set_default_timeout(10_000)
        page.on("request", lambda request: events.append(request.url))
        for kind in ("dialog", "pageerror", "console"):
            page.on(kind, lambda event: events.append(event))

        def open_report(model=None, log=None, *, file=path, ready="#heat td", **options):
            if model:
                ebbtrace.report(model, log, file, force=True, **options)
            opened.add(file.as_uri())
            page.goto(file.as_uri())
            page.wait_for_selector(ready)
            return page

        yield open_report
    # A test that skips has opened nothing.
    assert set(events) == opened
