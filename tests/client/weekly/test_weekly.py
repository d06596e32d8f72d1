"""A teacher's folder, from her first day on."""

import re
from dataclasses import replace

import pytest
from playwright.sync_api import expect

import ebbtrace
import school_exports as made
from devices import accessibility_faults
from ebbtrace.storage.locks import exclusive
from ebbtrace_client.weekly import models, page_files
from school_exports import download

PUPILS = [f"Pupil {letter}" for letter in "ABCDEF"]


def pages(folder):
    return sorted(path.name for path in folder.glob("*.html"))


def test_the_first_two_weeks_take_one_command_and_show_the_raw_marks(run, visit, folder):
    first = download(folder, "Quiz 1", PUPILS[:3])
    assert "class.html (3 answered)" in run("weekly", folder).out
    table = folder / "topics.csv"
    table.write_bytes(table.read_bytes().replace(b",Quiz 1", b",Fractions"))
    second = download(folder, "Ratios", PUPILS[:3], week=1)
    (folder / "Scan.pdf").touch()
    said = run("weekly", folder).err
    assert "Scan.pdf" in said
    assert "class.html" not in said

    page = visit(file=folder / "class.html")
    page.select_option("#order", "name")
    expect(page.locator("#heat thead bdi")).to_have_text(["Learner", "Fractions", "Ratios"])
    marks = [f"{sum(each[2]) / 2:g}/3" for own in zip(first, second, strict=True) for each in own]
    expect(page.locator("#heat td small")).to_have_text(marks)
    expect(page.locator("#hardest")).to_contain_text("Ratios: Q. ")
    expect(page.locator("#left-out")).to_contain_text("Scan.pdf")
    assert not re.search("M7-|-grades|topics.csv", page.inner_text("main"))
    assert (folder / "class.html").stat().st_mode & 0o777 == 0o600


def test_each_class_has_a_page_with_its_absent_pupils_and_nobody_else(visit, folder, unfitted):
    download(folder, "Sums", PUPILS[:4])
    (folder / "Pupil C.pdf").touch()
    rows = zip(PUPILS, ["7A, Extra help", "7A", "7B", "", "7A", "7C"], strict=True)
    (folder / "participants.csv").write_text(made.as_csv([["Name", "Groups"], *rows]))
    ebbtrace.weekly(folder)
    held = {
        name.removesuffix(".html"): "".join(
            sorted({*re.findall(r"Pupil (\w)", (folder / name).read_text("utf-8"))})
        )
        for name in pages(folder)
    }
    assert held == {"7A": "ABE", "7B": "C", "7C": "F", "Extra help": "A", "Not in a class": "D"}
    assert "Extra help" not in (folder / "7A.html").read_text("utf-8")

    page = visit(file=folder / "7A.html")
    expect(page.locator("#silent bdi")).to_have_text(["Pupil E"])
    expect(page.locator("#class-list")).to_contain_text("“Not in a class” has 1 learner")
    expect(page.locator("#left-out")).to_contain_text(re.compile("all the files.*1 file", re.S))
    page.fill("#find", "pupil e")
    expect(page.locator("#found")).to_contain_text("No answers yet from Pupil E.")
    assert accessibility_faults(page) == []
    page = visit(file=folder / "7C.html", ready="#silent")
    expect(page.locator("#silent bdi")).to_have_text(["Pupil F"])
    assert accessibility_faults(page) == []


def test_only_its_own_pages_are_replaced_or_removed(folder, unfitted):
    download(folder, "Sums", PUPILS[:1])
    ebbtrace.weekly(folder)
    (folder / "Week 1.html").write_bytes((folder / "class.html").read_bytes())
    (folder / "7a.html").write_text("hers")
    (folder / "7A.csv").write_text("Name\nPupil A\n")
    for _ in range(2):
        ebbtrace.weekly(folder)
        assert pages(folder) == ["7A (2).html", "7a.html", "Week 1.html"]
    assert (folder / "7a.html").read_text() == "hers"


def test_any_class_gets_a_safe_file_name_of_its_own(folder):
    classes = ["7a", "7A", "7/A", "7:A", "../x", "con", "NUL.x", "", "..", "é" * 200, "a\x1b\n"]
    stems = ["7a", "7A (2)", "7-A", "7-A (2)", "x", "class con", "class NUL.x", "class"]
    stems += ["class (2)", "é" * 50, "a"]
    assert page_files.names_for(folder, classes) == [f"{stem}.html" for stem in stems]


def test_a_question_is_answered_once_and_the_answer_can_be_taken_back(run, folder, unfitted):
    (folder / "log.csv").write_text("learner,concept,correct,time\na,b,1,03/04/2026\n")
    assert "--date-order" in run("weekly", folder, status=2).err
    assert "Mars" in run("weekly", folder, "--timezone", "Mars", status=2).err
    run("weekly", folder, "--date-order", "dmy")
    done = run("weekly", folder, "--target", "0.5", "--json")
    assert done["remembered"] == "--date-order dmy --target 0.5"
    assert "3 Apr 2026" in (folder / "class.html").read_text("utf-8")
    assert "--date-order" in run("weekly", folder, "--forget", status=2).err

    (folder / ".ebbtrace" / "settings.json").write_text("{")
    assert "--forget" in run("weekly", folder, status=2).err
    done = run("weekly", folder, "--forget", "--date-order", "mdy", "--json")
    assert done["remembered"] == "--date-order mdy"


def test_a_shared_model_is_tuned_and_left_as_it_is(run, folder, model, monkeypatch):
    monkeypatch.delattr(models, "fit")
    download(folder, "Sums", PUPILS[:3])
    ebbtrace.save_model(replace(model, readout=None), folder / "district.ebb")
    before = (folder / "district.ebb").read_bytes()
    assert "district.ebb knows 0 of the 1 topics" in run("weekly", folder).err
    text = (folder / "class.html").read_text("utf-8")
    assert "The model is district.ebb, tuned" in text
    assert "Judged by the answers alone" not in text
    assert [path.read_bytes() for path in folder.rglob("*.ebb")] == [before]

    (folder / "other.ebb").write_bytes(before)
    assert "several models" in run("weekly", folder, status=2).err
    (folder / "shared.ebb").write_bytes(before)
    assert models.shared_model(folder).path.name == "shared.ebb"


def test_a_gradebook_without_times_is_enough(folder):
    (folder / "Sums.csv").write_text("Name,Q1,Q2\nPupil A,1,0\nPupil B,1,1\nPupil C,0,0\n")
    done = ebbtrace.weekly(folder)
    assert (done["new_quizzes"], done["pages"][0]["learners"]) == (["Sums"], 3)


def test_what_cannot_be_done_is_said_and_changes_nothing(run, folder):
    assert "is not a folder" in run("weekly", folder / "typo", status=2).err
    assert "is empty" in run("weekly", folder, status=2).err
    (folder / "7A.csv").write_text("Pupil A\nPupil B\n")
    assert "If it is a class list" in run("weekly", folder, status=2).err
    (folder / "7A.csv").write_text("Name\nPupil A\n")
    assert "Give the exports too" in run("weekly", folder, status=2).err
    download(folder, "Sums", PUPILS)
    assert "target" in run("weekly", folder, "--target", "70", status=2).err
    with pytest.raises(ebbtrace.InputError, match=r"topics\.csv"):
        ebbtrace.weekly(folder, concepts="mine.csv")
    with exclusive(folder / ".ebbtrace"):
        assert "Another ebbtrace" in run("weekly", folder, status=2).err
    assert {path.name for path in folder.glob("[!.]*")} == {"7A.csv", "M7-Sums-grades.csv"}


def test_report_too_says_what_was_left_out_and_names_no_file_to_one_class(folder, model):
    download(folder, "Sums", PUPILS, system="canvas")
    (folder / "Pupil Z.pdf").touch()
    for class_ in (None, "7A"):
        ebbtrace.report(model, folder, folder / "page.html", class_=class_, force=True)
        text = (folder / "page.html").read_text("utf-8")
        assert "Left out 1 file" in text
        assert ("Pupil Z" in text) == (class_ is None)
        assert "-grades" not in text


def test_paper_marks_without_dates_or_addresses_join_the_exports(run, folder, unfitted):
    download(folder, "Sums", PUPILS[:3])
    download(folder, "Ratios", PUPILS[:3], week=1)
    (folder / "Paper.csv").write_text('Name,Q1 /3\n"A, Pupil",2\nPupil B,3\n')
    done = run("weekly", folder)
    assert "(3 answered)" in done.out
    assert "Paper.csv gives no dates, so its new marks count as of 2026-03-09" in done.err
    assert "no --out-of" in run("weekly", folder, "--out-of", 3, status=2).err


def test_her_rows_hold_for_copies_and_are_pointed_out_if_they_fit_nothing(run, folder, unfitted):
    download(folder, "Quiz 2", PUPILS[:3])
    original = folder / "M7-Quiz 2-grades.csv"
    for name in ("M7-Quiz 2-grades - Copy.csv", "Spare.csv"):
        (folder / name).write_bytes(original.read_bytes())
    rows = "quiz,question,topic\nQuiz 2,,Sums\nQuiz 2,Q3,Ratios\nQuiz 2,Q. 18,Area\n"
    (folder / "topics.csv").write_text(rows)
    said = run("weekly", folder).err
    assert re.findall("The row for (.*) in", said) == ["'Quiz 2 Q. 18'"]
    assert (folder / "topics.csv").read_text() == rows


def test_a_class_list_that_is_downloaded_again_takes_the_earlier_ones_place(folder, unfitted):
    download(folder, "Sums", PUPILS[:2])
    (folder / "participants.csv").write_text("Name,Groups\nPupil A,7A\nPupil B,7A\n")
    (folder / "participants (1).csv").write_text("Name,Groups\nPupil A,7A\nPupil B,7B\n")
    assert [page["learners"] for page in ebbtrace.weekly(folder)["pages"]] == [1, 1]
