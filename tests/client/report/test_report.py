import re
import shutil
from dataclasses import replace

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

import ebbtrace
from devices import unavailable
from ebbtrace.model.verdict import Support, Verdict

MARKUP = "</script><script>alert(1)</script><img src=x onerror=alert(1)>"
FORMULA = "=1+1"
START = pd.Timestamp("2026-03-02 09:00")


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        unavailable("There is no chromium on PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])


@pytest.fixture
def visit(browser, tmp_path):
    """Open a report from its file. Any further request, dialog or error fails the test."""
    path, events = tmp_path / "class.html", []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("request", lambda request: events.append(request.url))
        for kind in ("dialog", "pageerror", "console"):
            page.on(kind, lambda event: events.append(event))

        def open_report(model, log, **options):
            ebbtrace.report(model, log, path, **options)
            page.goto(path.as_uri())
            page.wait_for_selector("figure")
            return page

        yield open_report
    assert events == [path.as_uri()]


@pytest.fixture(scope="module")
def supported(model):
    """The shared model as if its data had supported everything, with marked transfer."""
    sure = Support(supported=True, reasons=["It beats its controls."])
    linked = replace(model, vector=model.vector.clone())
    linked.parameters["cross_transfer"].fill_(-3)
    return replace(linked, verdict=Verdict(forgetting=sure, transfer=sure))


def answers(learner, concept, scores, day=0):
    times = START + pd.to_timedelta([1440 * day + turn for turn in range(len(scores))], unit="min")
    return pd.DataFrame({"learner": learner, "concept": concept, "correct": scores, "time": times})


def test_the_page_shows_the_figures_of_mastery(visit, supported, cohort):
    page, table = visit(supported, cohort.log), ebbtrace.mastery(supported, cohort.log)
    page.select_option("#order", "name")
    shown = page.locator("#heat td").all_text_contents()
    expect(page.locator("#shown")).to_have_text("Learners 1 to 40 of 60.")
    page.click("#next")
    shown += page.locator("#heat td").all_text_contents()
    slips = (table["chance"] >= 0.7) & (table["review_in_days"] <= 7).fillna(False)
    assert slips.any()
    assert shown == [
        f"{int(100 * row.chance)}{'?' * row.tentative}{'↓' * slip}" if row.answers else "·"
        for row, slip in zip(table.itertuples(), slips.tolist(), strict=True)
    ]
    counts = re.findall(r"(\d+) about to slip", page.locator("#review").text_content())
    assert sum(map(int, counts)) == slips.sum()

    name = table["learner"].iloc[-1]
    page.select_option("#who", label=name)
    own = table.query("learner == @name and answers > 0").sort_values("chance")
    assert page.locator("figure h3").all_text_contents() == own["concept"].tolist()
    helpful = own.nlargest(3, "benefit")["concept"].tolist()
    assert page.locator("#helpful b").all_text_contents() == helpful
    ends = [chart.get_attribute("aria-label") for chart in page.locator("figure svg").all()]
    assert [end.split()[-1] for end in ends] == [f"{int(100 * p)}%" for p in own["chance"]]
    assert page.locator("#transfer .edge").count() == len(ebbtrace.inspect(supported)["edges"]) > 0


def test_one_who_has_forgotten_is_due_for_review_and_not_stuck(visit, supported, cohort):
    concept = cohort.concepts[0]
    log = pd.concat(
        [
            answers("forgot", concept, [0, 0, 0, 1, 1, 1]),
            answers("struggles", concept, [0] * 6, day=900),
            answers("began", concept, [0], day=900),
            answers("knows", concept, [1] * 20, day=900),
        ]
    )
    assert ebbtrace.mastery(supported, log).query("learner == 'forgot'")["chance"].iloc[0] < 0.5
    page = visit(supported, log, target=0.5)
    assert page.locator("#stuck bdi").all_text_contents() == ["struggles"]
    due = page.locator("#review bdi").all_text_contents()
    assert "forgot" in due
    assert "knows" not in due


def test_names_stay_text(visit, supported, cohort):
    names = (MARKUP, FORMULA, *cohort.concepts[2:])
    model = replace(
        supported, curriculum=supported.curriculum.model_copy(update={"concepts": names})
    )
    both = [MARKUP, FORMULA]
    log = pd.concat(answers(learner, concept, [0] * 8) for learner in both for concept in both)
    page = visit(model, log, title=MARKUP)
    for place in ("#stuck h3", "#stuck bdi", "#who option", "figure h3", ".graph span"):
        assert {*page.locator(place).all_text_contents()} == {*both}, place
    assert {*page.locator("#heat th").all_text_contents()} == {"Learner", *both}
    assert page.title() == MARKUP
    assert page.locator("script, img").count() == 2


def test_the_keyboard_reaches_a_learner(visit, supported, cohort):
    page = visit(supported, cohort.log)
    page.locator("#stuck a[data-learner]").first.press("Enter")
    expect(page.locator("#name")).to_have_text(page.locator("#stuck bdi").first.text_content())
    page.focus("#next")
    for key in ("Tab", "ArrowDown", "End", "ArrowRight", "ArrowLeft"):
        page.keyboard.press(key)
    second = page.locator("#heat tbody th").nth(1).text_content()
    expect(page.locator("#cell")).to_contain_text(f"{second}, {cohort.concepts[-2]}:")
    page.keyboard.press("Tab")
    expect(page.locator("#who")).to_be_focused()
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#name")).to_have_text(second)
    page.locator("#find").press_sequentially(second.upper())
    expect(page.locator("#heat tbody th")).to_have_text([second])


def test_many_concepts_fit_a_phone_and_paper(visit, supported):
    names = [f"A rather long name for concept {number}" for number in range(40)]
    page = visit(supported, pd.concat(answers("a" * 80, name, [0] * 5) for name in names))
    fits = "document.documentElement.scrollWidth <= innerWidth"
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate(fits)
    page.set_viewport_size({"width": 688, "height": 1000})
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.evaluate(fits)
    for place in ("td:visible[data-column]", "#stuck h3:visible"):
        assert page.locator(place).count() == len(names)


def test_what_is_unsupported_is_left_out_and_explained(visit, supported, cohort):
    page = visit(replace(supported, verdict=None), cohort.log.drop(columns="time"))
    for words in (
        "Review dates are not supported",
        "The log has no times.",
        "no verdict on transfer",
    ):
        expect(page.locator("#support")).to_contain_text(words)
    assert page.locator("#transfer .edge").count() == 0
    assert not re.search("slip|review now|review by", page.locator("main").inner_text())


def test_times_without_a_calendar_are_counted_in_days(visit, supported, cohort):
    log = answers("a", cohort.concepts[0], [1, 1]).assign(time=[4_000_000, 4_000_000 + 9 * 86_400])
    text = visit(supported, log).locator("body").inner_text()
    assert "As of day 10" in text
    assert not re.search("1970|Feb|Mar|undefined", text)


def test_the_command_on_one_answer(run, model, tmp_path):
    ebbtrace.save_model(model, "m.ebb")
    answers("a", "new", [1]).to_csv("log.csv", index=False)
    command = "report", "m.ebb", "log.csv", "--out", "class.html"
    assert run(*command, "--json")["learners"] == 1
    assert (tmp_path / "class.html").stat().st_mode & 0o777 == 0o600
    assert "Too few answers to check" in (tmp_path / "class.html").read_text(encoding="utf-8")
    assert "--force" in run(*command, status=2).err
    assert "does not know 1" in run(*command, "--force").err
