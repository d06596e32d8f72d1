"""Using the example page as a learner does, on a phone."""

import shutil

from playwright.sync_api import expect

PHONE = {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True}

expect.set_options(timeout=60_000)


def served(site, bundle):
    shutil.copytree(bundle, site.folder, dirs_exist_ok=True)
    site.publish()
    return site


def opened(context, site, count=0):
    page = context.new_page()
    page.goto(site.origin)
    return ready(page, count)


def ready(page, count):
    expect(page.locator("#offline")).to_contain_text("works offline")
    expect(page.locator("#question")).to_be_visible()
    expect(page.locator("#count")).to_have_text(str(count))
    return page


def in_sight(page, selector, text=""):
    """Wait until the element has `text`, is wholly on the screen, and has nothing over it."""
    element = page.locator(selector)
    expect(element).to_contain_text(text)
    expect(element).to_be_in_viewport(ratio=0.99)
    assert element.evaluate("""(element) => {
        const { x, y, width, height } = element.getBoundingClientRect();
        return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
    }""")


def next_question(page):
    page.click("#next")
    expect(page.locator("#mark")).to_be_empty()
    return page.inner_text("#question")


def answer(page, button, times=1):
    """Press `button` for so many questions, and move on from each."""
    for _ in range(times):
        count = int(page.inner_text("#count"))
        page.click(button)
        expect(page.locator("#count")).to_have_text(str(count + 1))
        next_question(page)


def pick(page, concept):
    page.select_option("#concept", concept)
    expect(page.locator("#topic")).to_have_text(concept)


def restore(page, data):
    page.set_input_files("#file", {"name": "a.state", "mimeType": "text/plain", "buffer": data})


def saved_copy(page):
    with page.expect_download() as download:
        page.click("#save")
    return download.value.path().read_bytes()
