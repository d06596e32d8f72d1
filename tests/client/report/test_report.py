import re
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect

import ebbtrace
import school_exports as made
from devices import unavailable

MARKUP = "</script><script>alert(1)</script><img src=x onerror=alert(1)>"
FORMULA = "=1+1"
START = pd.Timestamp("2026-03-02 09:00")
AXE = Path(__file__).parents[3] / "node_modules" / "axe-core" / "axe.min.js"
LONG = [f"Adding and subtracting fractions with unlike denominators, part {n}" for n in range(40)]


def answers(learner, concept, scores, day=0):
    times = START + pd.to_timedelta([1440 * day + turn for turn in range(len(scores))], unit="min")
    return pd.DataFrame({"learner": learner, "concept": concept, "correct": scores, "time": times})


def on_paper(page):
    page.set_viewport_size({"width": 688, "height": 1000})
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")


def listed(page, row, key, member):
    """Give the visible pairs of each row's `key` and its `member`s."""
    script = """(rows, [key, member]) => rows.flatMap((row) => [...row.querySelectorAll(member)]
        .filter((each) => each.checkVisibility())
        .map((each) => [row.querySelector(key).textContent, each.textContent]))"""
    return {*map(tuple, page.locator(row).evaluate_all(script, [key, member]))}


def pairs(table, *columns):
    return set(table[list(columns)].itertuples(index=False, name=None))


def find(page, name):
    page.fill("#find", name)
    page.press("#find", "Enter")


def test_the_page_shows_the_figures_of_mastery(visit, forgetful, cohort):
    page, table = visit(forgetful, cohort.log), ebbtrace.mastery(forgetful, cohort.log)
    page.select_option("#order", "name")
    shown = page.locator("#heat td").all_text_contents()
    expect(page.locator("#shown")).to_have_text("Learners 1 to 40 of 60.")
    page.click("#next")
    shown += page.locator("#heat td").all_text_contents()
    slips = table["review"] & (table["chance"] >= 0.7)
    assert slips.any()
    right = cohort.log.groupby(["learner", "concept"])["correct"].sum()
    assert shown == [
        f"{int(100 * row.chance)}%{'?' * row.tentative}{'↓' * slip} "
        f"{right[row.learner, row.concept]:g}/{row.answers}"
        if row.answers
        else "·"
        for row, slip in zip(table.itertuples(), slips.tolist(), strict=True)
    ]

    name = table["learner"].iloc[-1]
    find(page, name)
    own = table.query("learner == @name and answers > 0").sort_values("chance")
    expect(page.locator("figure h3")).to_have_text(own["concept"].tolist())
    ends = [chart.get_attribute("aria-label") for chart in page.locator("figure svg").all()]
    assert [end.split()[-1] for end in ends] == [f"{int(100 * p)}%" for p in own["chance"]]
    then = cohort.log["time"].max() - pd.Timedelta(days=7)
    before = ebbtrace.mastery(forgetful, cohort.log, at=then).set_index(["learner", "concept"])
    for row, story in zip(own.itertuples(), page.locator("figure small").all(), strict=True):
        change = int(100 * row.chance) - int(100 * before["chance"][name, row.concept])
        since = f"{change:+} since".replace("-", "−") if change else "as last week"
        expect(story).to_contain_text(f"likely {int(100 * row.low)} to {int(100 * row.high) + 1}%")
        expect(story).to_contain_text(since)
    assert page.locator("#transfer .edge").count() == len(ebbtrace.inspect(forgetful)["edges"]) > 0


def test_a_real_class_is_listed_whole_on_screen_on_paper_and_in_the_table(visit, forget_se):
    model = ebbtrace.fit(forget_se, epochs=20)
    page, table = visit(model, forget_se), ebbtrace.mastery(model, forget_se)

    def check():
        stuck = listed(page, "#stuck .person", "a", ".chips bdi")
        assert stuck == pairs(table[table["stuck"]], "learner", "concept")
        due = listed(page, "#review li", "b", ".chips bdi")
        assert due == pairs(table[table["review"]], "concept", "learner")
        assert len(due) > len(stuck) > 60

    on_paper(page)
    check()
    assert page.locator("#printed-heat td:visible").count() == len(table)
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    page.emulate_media(media="screen")
    page.locator("details").evaluate_all("(all) => all.forEach((each) => (each.open = true))")
    check()

    page.evaluate("window.print = () => {}")
    page.click("#print-slips")
    page.emulate_media(media="print")
    stuck = table[table["stuck"]].sort_values("chance").groupby("learner").head(4)
    assert listed(page, "#slips article", "h2", "b") >= pairs(stuck, "learner", "concept")
    assert page.locator("#slips article:visible").count() == table["learner"].nunique()
    expect(page.locator("main")).to_be_hidden()


def test_advice_begins_with_what_is_stuck_and_reviews_with_who_is_behind(visit, forgetful, cohort):
    page, table = visit(forgetful, cohort.log), ebbtrace.mastery(forgetful, cohort.log)
    for row in page.locator("#review li").all():
        slipping = ["slips by" in name for name in row.locator("a").all_text_contents()]
        assert slipping == sorted(slipping)
    assert "undefined" not in page.text_content("main")
    for name, own in list(table[table["stuck"]].groupby("learner"))[:5]:
        find(page, name)
        expect(page.locator("#name")).to_have_text(name)
        assert {*page.locator("#advice b").all_text_contents()[: len(own)]} == {*own["concept"]}


def test_one_who_has_forgotten_is_due_for_review_and_not_stuck(visit, forgetful, cohort):
    concept = cohort.concepts[0]
    log = pd.concat(
        [
            answers("forgot", concept, [0, 0, 0, 1, 1, 1]),
            answers("struggles", concept, [0] * 6, day=900),
            answers("began", concept, [0], day=900),
            answers("knows", concept, [1] * 20, day=900),
        ]
    )
    assert ebbtrace.mastery(forgetful, log).query("learner == 'forgot'")["chance"].iloc[0] < 0.5
    page = visit(forgetful, log, target=0.5)
    assert page.locator("#stuck a").all_text_contents() == ["struggles"]
    due = page.locator("#review bdi").all_text_contents()
    assert "forgot" in due
    assert "knows" not in due


def test_one_class_can_be_chosen_or_be_all_that_the_file_holds(visit, forgetful, cohort, tmp_path):
    log = cohort.log.assign(**{"class": "7" + cohort.log["learner"].str[-1]})
    whole = ebbtrace.mastery(forgetful, log)
    school = whole["school"].iloc[0]
    own = whole[(whole["class"] == "71") & (whole["school"] == school)].reset_index(drop=True)
    pd.testing.assert_frame_equal(ebbtrace.mastery(forgetful, log, class_="71", school=school), own)
    page = visit(forgetful, log)
    page.select_option("#group", f"{school}, 71")
    page.reload()
    expect(page.locator("#heat tbody th")).to_have_count(own["learner"].nunique())
    assert {*page.locator("#class a bdi").all_text_contents()} <= {*own["learner"]}

    visit(forgetful, log, class_="71", school=school)
    text = (tmp_path / "class.html").read_text(encoding="utf-8")
    assert {name for name in whole["learner"] if name in text} == {*own["learner"]}
    with pytest.raises(ebbtrace.InputError, match=r"no class '8'. Choose from '70'"):
        ebbtrace.mastery(forgetful, log, class_="8")


def test_find_back_and_reload(visit, forgetful, cohort):
    names = ["Zoë Ng", "D’Arcy Lee", "Søren Ng"]
    page = visit(forgetful, pd.concat(answers(name, cohort.concepts[0], [1]) for name in names))
    for typed, name in zip(["zoe", "lee d'arcy", "Soren"], names, strict=True):
        page.fill("#find", typed)
        expect(page.locator("#learner")).to_be_hidden()
        page.press("#find", "Enter")
        expect(page.locator("#name:visible")).to_have_text(name)
    page.reload()
    expect(page.locator("#name:visible")).to_have_text(names[2])
    find(page, names[2])
    page.go_back()
    expect(page.locator("#name:visible")).to_have_text(names[1])
    page.go_back()
    page.go_back()
    expect(page.locator("#stuck")).to_be_visible()
    find(page, "nobody")
    expect(page.locator("#found")).to_have_text("No learner has such a name.")


def test_names_stay_text(visit, forgetful, cohort):
    names = (MARKUP, FORMULA, *cohort.concepts[2:])
    curriculum = forgetful.curriculum.model_copy(update={"concepts": names})
    both = [MARKUP, FORMULA]
    log = pd.concat(answers(learner, concept, [0] * 8) for learner in both for concept in both)
    log = log.assign(item=log["concept"], **{"class": log["learner"]})
    page = visit(replace(forgetful, curriculum=curriculum), log, title=MARKUP)
    for place in ("#stuck bdi", "#review b", "#hardest small", ".edge td:first-child"):
        assert {*page.locator(place).all_text_contents()} == {*both}, place
    assert {*page.locator("#heat th").all_text_contents()} == {"Learner", *both}
    page.select_option("#group", MARKUP)
    expect(page.locator("#stuck a")).to_have_count(1)
    page.click("#stuck a")
    expect(page.locator("#name")).to_have_text(MARKUP)
    assert page.title() == MARKUP
    assert page.locator("script, img").count() == 2


def test_the_keyboard_reaches_a_learner(visit, forgetful, cohort):
    page = visit(forgetful, cohort.log)
    page.focus("#next")
    for key in ("Tab", "ArrowDown", "End", "ArrowRight", "ArrowLeft"):
        page.keyboard.press(key)
    second = page.locator("#heat tbody th").nth(1).text_content()
    expect(page.locator("#cell")).to_contain_text(f"{second}, {cohort.concepts[-2]}:")
    page.keyboard.press("Enter")
    expect(page.locator("#learner h2")).to_be_focused()
    expect(page.locator("#name")).to_have_text(second)


def test_long_names_are_whole_on_a_desk_a_phone_and_paper(visit, forgetful):
    learner = "Maximiliana Wolfeschlegelsteinhausenbergerdorff-Featherstonehaugh"
    page = visit(forgetful, pd.concat(answers(learner, name, [0] * 5) for name in LONG))
    cut = """() => [...document.querySelectorAll("main :is(th, th *, a, b, bdi)")].filter((each) =>
        each.clientWidth && (each.scrollWidth > each.clientWidth + 1
            || each.scrollHeight > each.clientHeight + 1)).length"""
    for width in (1280, 360, None):
        page.set_viewport_size({"width": width, "height": 700}) if width else on_paper(page)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert page.evaluate(cut) == 0
        assert {*page.locator(".heat th:visible").all_inner_texts()} == {"Learner", learner, *LONG}


@pytest.mark.parametrize("width", [1280, 360])
def test_an_accessibility_checker_finds_nothing(visit, forgetful, cohort, width):
    if not AXE.exists():
        unavailable("Run `npm install --no-save axe-core`.")
    page = visit(forgetful, cohort.log)
    page.set_viewport_size({"width": width, "height": 800})
    page.evaluate(AXE.read_text(encoding="utf-8"))
    faults = """async () => (await axe.run({ preload: false })).violations
        .map((fault) => `${fault.id}: ${fault.nodes[0].html}`)"""
    assert page.evaluate(faults) == []
    page.locator("#stuck a").first.click()
    expect(page.locator("#learner")).to_be_visible()
    assert page.evaluate(faults) == []


def test_the_page_claims_only_what_it_shows_and_in_plain_words(visit, forgetful, model, cohort):
    page = visit(replace(forgetful, verdict=None), cohort.log.drop(columns="time"))
    expect(page.locator("#support")).to_contain_text("The log has no times")
    assert not re.search("slip|review now|review by|last week", page.locator("main").inner_text())
    # The verdict supports links, but this class has met only one concept.
    one = cohort.log[cohort.log["concept"] == cohort.concepts[0]]
    for each, log in ((forgetful, one), (model, one)):
        page = visit(each, log)
        expect(page.locator("#support")).to_contain_text("No links between these concepts")
        assert not re.search("refit|standard error|held-out|help others", page.inner_text("body"))


def test_six_weekly_moodle_exports_become_a_report_in_two_commands(run, visit):
    Path("exports").mkdir()
    names = [f"Pupil {letter}" for letter in "ABCDEFGHIJKL"]
    for week in range(6):
        day = pd.Timestamp("2026-03-02") + pd.Timedelta(weeks=week)
        attempts = list(made.attempts(names, day, seed=week))
        if week == 3:
            attempts = [(name, time, [marks[0], 0, marks[2]]) for name, time, marks in attempts]
        Path(f"exports/Week {week + 1}.csv").write_text(made.exported("moodle", attempts), "utf-8")
    run("fit", "exports", "--out", "model.ebb")
    run("report", "model.ebb", "exports", "--out", "class.html")
    page = visit()
    assert sorted(page.locator("#heat tbody th").all_text_contents()) == names
    assert page.locator("#heat td").count() == 6 * len(names)
    expect(page.locator("#hardest tbody tr").first).to_have_text("Week 4: Q. 2Week 40 of 12")
    expect(page.locator("#changes tbody tr").first).to_contain_text(re.compile("Week 6.*new"))


def test_times_without_a_calendar_are_counted_in_days(visit, forgetful, cohort):
    log = answers("a", cohort.concepts[0], [1, 1]).assign(time=[4_000_000, 4_000_000 + 9 * 86_400])
    text = visit(forgetful, log).locator("body").inner_text()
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
