import re
from dataclasses import replace
from datetime import UTC
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect

import ebbtrace
import school_exports as made
from devices import accessibility_faults
from ebbtrace_client.report.last_week import moment_before
from problems import renamed
from weekly_classes import listed as help_list
from weekly_classes import weekly

MARKUP = "</script><script>alert(1)</script><img src=x onerror=alert(1)>"
FORMULA = "=SUM(1)"
START = pd.Timestamp("2026-03-02 09:00")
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
    log = ebbtrace.read_log(cohort.log)
    then = moment_before(log, log.time.max(), UTC)
    before = ebbtrace.mastery(forgetful, cohort.log, at=then).set_index(["learner", "concept"])
    for row, story in zip(own.itertuples(), page.locator("figure small").all(), strict=True):
        was = f"was {int(100 * before['chance'][name, row.concept])}% on"
        expect(story).to_contain_text(f"likely {int(100 * row.low)} to {int(100 * row.high) + 1}%")
        expect(story).to_contain_text(was)
    assert page.locator("#transfer .edge").count() == len(ebbtrace.inspect(forgetful)["edges"]) > 0


def test_a_real_class_is_listed_whole_on_screen_on_paper_and_in_the_table(visit, forget_se):
    model = ebbtrace.fit(forget_se, epochs=20)
    page, table = visit(model, forget_se), ebbtrace.mastery(model, forget_se)

    table["concept"] = "Concept " + table["concept"]
    behind = table[table["learner"].isin(help_list(forget_se)) & (table["answers"] > 0)]
    assert 10 < behind["learner"].nunique() <= table["learner"].nunique() / 5

    def check():
        helped = listed(page, "#help .person", "a", ".chips bdi")
        assert helped == pairs(behind, "learner", "concept")
        due = listed(page, "#review li", "b", ".chips bdi")
        assert due == pairs(table[table["review"]], "concept", "learner")
        assert len(due) > 60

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
    assert page.locator("#help a").all_text_contents() == ["struggles"]
    expect(page.locator("#alone")).to_contain_text("Too few classmates")
    expect(page.locator("#compared")).to_be_hidden()
    due = page.locator("#review a bdi").all_text_contents()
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
    expect(page.locator("#heat tbody th bdi")).to_have_count(own["learner"].nunique())
    named = {*page.locator("#class a bdi").all_text_contents()} - {*cohort.concepts}
    assert named == {*own["learner"]}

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
    expect(page.locator("#help")).to_be_visible()
    find(page, "nobody")
    expect(page.locator("#found")).to_have_text("No learner has such a name.")


def test_names_stay_text(visit, forgetful):
    both = [MARKUP, FORMULA]
    log = pd.concat(answers(learner, concept, [0] * 8) for learner in both for concept in both)
    log = log.assign(item=log["concept"], **{"class": log["learner"]})
    page = visit(renamed(forgetful, *both), log, title=MARKUP)
    for place in ("#help bdi", "#review b", "#hardest small", ".edge td:first-child"):
        assert {*page.locator(place).all_text_contents()} == {*both}, place
    assert {*page.locator("#heat th bdi").all_text_contents()} == {"Learner", *both}
    page.select_option("#group", MARKUP)
    expect(page.locator("#help a")).to_have_count(1)
    page.click("#help a")
    expect(page.locator("#name")).to_have_text(MARKUP)
    assert page.title() == MARKUP
    assert page.locator("script, img").count() == 2


def test_the_keyboard_reaches_a_learner(visit, forgetful, cohort):
    page = visit(forgetful, cohort.log)
    page.focus("#next")
    for key in ("Tab", "ArrowDown", "End", "ArrowRight", "ArrowLeft"):
        page.keyboard.press(key)
    second = page.locator("#heat tbody th bdi").nth(1).text_content()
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
        assert {*page.locator(".heat th bdi:visible").all_inner_texts()} == {
            "Learner",
            learner,
            *LONG,
        }


@pytest.mark.parametrize("width", [1280, 360])
def test_an_accessibility_checker_finds_nothing(visit, forgetful, cohort, width):
    page = visit(forgetful, cohort.log)
    page.set_viewport_size({"width": width, "height": 800})
    assert accessibility_faults(page) == []
    page.locator("#help a").first.click()
    expect(page.locator("#learner")).to_be_visible()
    assert accessibility_faults(page) == []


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
    assert sorted(page.locator("#heat tbody th bdi").all_text_contents()) == names
    assert page.locator("#heat td").count() == 6 * len(names)
    expect(page.locator("#hardest tbody tr").first).to_have_text("Week 4: Q. 2Week 40 of 12")
    expect(page.locator("#changes tbody tr").first).to_contain_text(re.compile("Week 6.*new"))


def two_weeks(forgetful):
    """Two quizzes, on concepts that the model knows. The first is sat again in the second week."""
    log = weekly(3, 2).log
    again = weekly(4, 1).log
    log = pd.concat([log, again.assign(time=again["time"] + pd.Timedelta(days=7, hours=1))])
    known = dict(zip(log["concept"].unique(), forgetful.curriculum.concepts, strict=False))
    return log.assign(concept=log["concept"].map(known), **{"class": "7A"}), *known.values()


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def test_the_list_is_of_each_class_whether_it_is_chosen_or_alone_in_the_file(visit, forgetful):
    one, other = weekly(0, 3, planted=9).log, weekly(1, 3).log
    # This whole class is far weaker, which must put nobody on a list.
    other = other.assign(learner="Other " + other["learner"])
    other.loc[other.index % 4 == 0, "correct"] = 0
    log = pd.concat([one.assign(**{"class": "7A"}), other.assign(**{"class": "7B"})])
    page = visit(forgetful, log)
    assert {*texts(page, "#help a")} == {*help_list(one), *help_list(other)}
    page.select_option("#group", "7A")
    expect(page.locator("#help a")).to_have_text(help_list(one))
    expect(page.locator("#help")).to_contain_text(re.compile(r"5 of 28.*\d more are behind", re.S))
    expect(page.locator("#help .person").first.locator(".chips > *")).to_have_count(3)
    chosen = page.inner_text("#help"), page.inner_text("#changes")
    visit(forgetful, log, class_="7A")
    assert (page.inner_text("#help"), page.inner_text("#changes")) == chosen


def test_what_most_failed_is_to_be_taught_next_and_lists_nobody(visit, forgetful):
    log = weekly(0, 2, ability=0, knack=0).log
    is_hard = log["concept"] == "Decimals"
    log.loc[is_hard, "correct"] = (log["learner"] > "Pupil 16").astype(int)
    page = visit(forgetful, log)
    expect(page.locator("#help-list")).to_contain_text("Nobody is behind")
    first = page.locator("#review summary").first
    expect(first).to_contain_text("Decimals: marks 43%, chance")
    assert texts(page, "#review strong") == ["Most of the class got under half."]


def test_one_who_missed_a_quiz_is_named_and_not_among_the_best(visit, forgetful):
    log, best = weekly(0, 2).log, "Pupil 05"
    log.loc[log["learner"] == best, "correct"] = 1
    page = visit(forgetful, log[(log["learner"] != best) | (log["concept"] != "Decimals")])
    assert texts(page, "#missed .person") == [f"{best}Decimals (9 Mar)"]
    assert texts(page, "#heat tbody th bdi").index(best) <= 14
    page.select_option("#order", label="Weakest on Decimals")
    expect(page.locator("#heat tbody tr").first).to_contain_text(f"{best} missed workmissed")


def test_since_last_week_agrees_with_last_weeks_page_on_screen_and_paper(visit, forgetful):
    log, first, second = two_weeks(forgetful)

    def read(page):
        page.select_option("#order", "name")
        chances = [int(cell.split("%")[0]) for cell in texts(page, "#heat td:nth-child(2)")]
        mean = texts(page, "#heat thead th:nth-child(2) small")[1].removeprefix("chance ")
        by_name = pd.Series(chances, texts(page, "#heat tbody th bdi"))
        return {*texts(page, "#help a")}, by_name, mean

    is_again = (log["concept"] == first) & (log["time"] > "2026-03-03")
    log.loc[is_again, "correct"] = (log["learner"][is_again] > "Pupil 22").astype(int)
    page = visit(forgetful, log[log["time"] < "2026-03-03"])
    expect(page.locator("#changes")).to_contain_text("no earlier week")
    listed_then, then, mean_then = read(page)
    listed_now, now, mean_now = read(visit(forgetful, log))

    expect(page.locator("#changes")).to_contain_text("Compared with the page of 2 Mar.")
    for word, names in ("Joined", listed_now - listed_then), ("Left", listed_then - listed_now):
        assert {*texts(page, f"#changes h3:has-text('{word}') + p bdi")} == names != set()
    marks = log.loc[log["concept"] == second, "correct"].mean()
    assert texts(page, "#changes td")[:3] == [second, f"{marks:.0%} right28 learners", "new"]
    assert texts(page, "#changes td")[4:] == [first, "21% right28 learners", mean_then, mean_now]
    on_paper(page)
    moved = [f"{n} · {first}: {then[n]}% to {now[n]}%" for n in now.index[abs(now - then) >= 10]]
    assert sorted(texts(page, "#changes details a:visible")) == moved != []
    expect(page.locator("#changes summary:visible").first).to_contain_text("Fell by 10 points")


def test_a_learner_has_a_class_dated_marks_and_no_empty_chart(visit, forgetful):
    log, first, second = two_weeks(forgetful)
    own = log[log["learner"] == "Pupil 03"]
    right = own.groupby([own["time"].dt.day, "concept"])["correct"].sum()
    page = visit(forgetful, log)
    find(page, "Pupil 03")
    expect(page.locator("#own-class")).to_have_text("7A")
    assert texts(page, "#marks td") == [
        "9 Mar",
        f"{first}: {right[9, first]} of 8{second}: {right[9, second]} of 8",
        "2 Mar",
        f"{first}: {right[2, first]} of 8",
    ]
    assert texts(page, "figure:has(svg) h3") == [first]

    find(visit(forgetful, log[log["time"] < "2026-03-03"]), "Pupil 03")
    expect(page.locator("figure:visible")).to_have_count(1)
    expect(page.locator("figure svg, #calibration, #key:visible")).to_have_count(0)


@pytest.mark.parametrize("opener", ["#review details[open] a", "#heat td"])
def test_focus_and_place_outlast_a_learner_and_a_reload(visit, forgetful, cohort, opener):
    page = visit(forgetful, cohort.log)
    page.select_option("#order", "name")
    page.click("#next")
    page.locator("#review summary").nth(1).click()
    chosen = page.locator(opener).last
    chosen.focus()
    place = page.evaluate("scrollY"), chosen.text_content()
    assert place[0] > 0

    def back():
        page.click("#back")

    for steps in ([back], [page.go_back], [page.reload, back], [back, page.reload]):
        page.keyboard.press("Enter")
        expect(page.locator("#learner h2")).to_be_focused()
        for step in steps:
            step()
            page.wait_for_selector("#heat td", state="attached")
        expect(chosen).to_be_focused()
        expect(page.locator("#shown")).to_have_text("Learners 41 to 60 of 60.")
        assert (page.evaluate("scrollY"), chosen.text_content()) == place


def test_study_rows_shared_concepts_and_overlapping_classes(visit, forgetful):
    log = weekly(0, 2, planted=3).log
    log = log.assign(**{"class": (log["learner"] < "Pupil 11").map({True: "7A|Club", False: "7A"})})
    log["concept"] = log["concept"].replace("Decimals", "Decimals|Fractions")
    read = answers("Reader", "Angles", ["study"]).assign(**{"class": "7B"})
    page = visit(forgetful, pd.concat([log, read]))
    names = texts(page, "#help-list a")
    assert 3 <= len(names) == len({*names}) <= 5
    assert not re.search("NaN|undefined", page.inner_text("main"))
    page.select_option("#group", "Club")
    expect(page.locator("#help-count")).to_have_text("2 of 10 learners.")
    chosen = page.inner_text("#help")
    assert visit(forgetful, log, class_="Club").inner_text("#help") == chosen
    expect(page.locator("#group")).to_be_hidden()


def test_a_concept_named_by_a_number_is_not_read_as_a_figure(visit, forgetful):
    page = visit(forgetful, answers("a", "7", [0] * 5))
    for place in ("#help .chips", "#review summary"):
        expect(page.locator(place)).to_have_text(re.compile("^Concept 7: "))
    assert texts(page, "#heat thead bdi") == ["Learner", "Concept 7"]


def test_times_without_a_calendar_are_counted_in_days(visit, forgetful, cohort):
    log = answers("a", cohort.concepts[0], [1, 1]).assign(time=[4_000_000, 4_000_000 + 9 * 86_400])
    text = visit(forgetful, log).locator("body").inner_text()
    assert "As of day 10" in text
    assert not re.search(r"1970|Feb|Mar\b|undefined", text)


def test_the_command_on_one_answer(run, model, tmp_path):
    ebbtrace.save_model(model, "m.ebb")
    answers("a", "new", [1]).to_csv("log.csv", index=False)
    command = "report", "m.ebb", "log.csv", "--out", "class.html"
    assert run(*command, "--json")["learners"] == 1
    assert (tmp_path / "class.html").stat().st_mode & 0o777 == 0o600
    assert "Too few answers to check" in (tmp_path / "class.html").read_text(encoding="utf-8")
    assert "--force" in run(*command, status=2).err
    assert "does not know 1" in run(*command, "--force").err
