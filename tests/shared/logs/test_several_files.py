"""Logs in several files, and answers that appear twice."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ebbtrace
import school_exports as made
from ebbtrace import InputError, check, read_log
from log_files import answers, frame, saved

NAMES = ["Pupil One", "Pupil Two", "Pupil Three"]
LONG = "learner,concept,correct"
COHORT = ebbtrace.generate_cohort(learners=6, concepts=3, answers=20, schools=1).log
COHORT = COHORT.sort_values("time", ignore_index=True)


@settings(max_examples=25)
@given(
    cuts=st.lists(st.integers(1, len(COHORT) - 1), min_size=2, max_size=2).map(sorted),
    without=st.sampled_from([[], ["item"]]),
    clock=st.sampled_from(["s", "min"]),
)
def test_overlapping_exports_give_the_log_itself(cuts, without, clock):
    table = COHORT.drop(columns=without).assign(time=COHORT["time"].dt.floor(clock))
    table = table.drop_duplicates(["learner", "time"])
    parts, whole = [table[: cuts[1]], table[cuts[0] :]], answers(read_log(table))
    for source in (parts, parts[::-1], pd.concat([table, table])):
        log = read_log(source)
        assert answers(log) == whole
        assert log.duplicates == sum(map(len, [source] if len(source) > 2 else parts)) - len(whole)


def test_a_real_log_appended_to_itself_is_unchanged(forget_se):
    table = pd.read_csv(forget_se)
    assert answers(read_log(pd.concat([table, table]))) == answers(read_log(forget_se))


@pytest.mark.parametrize(
    "columns",
    [
        {"time": ["2026-03-02 09:00:07"] * 3},
        {"time": ["2026-03-02"] * 3, "item": "q"},
        {"time": ["2026-03-02 09:00"] * 3, "item": "q"},
        {"item": ["q"] * 3},
    ],
    ids=["one submission", "days", "minutes", "no times"],
)
def test_equal_rows_that_may_be_separate_answers_stay(columns):
    assert len(read_log(frame(**columns))) == 3


def test_one_sitting_with_minutes_for_times_is_not_doubled():
    assert len(read_log(frame(item=list("abcabc"), time="2026-03-02 09:00"))) == 3


@pytest.mark.parametrize("system", [*made.ALL_TABLES, "xapi"])
def test_a_later_download_of_a_quiz_takes_the_place_of_the_earlier(tmp_path, system):
    attempts = list(made.attempts(NAMES))
    saved(tmp_path, made.exported(system, attempts[:2]), "quiz.csv")
    later = saved(tmp_path, made.exported(system, attempts), "quiz (1).csv")
    log = read_log(tmp_path)
    assert (answers(log), log.duplicates) == (answers(read_log(later)), 6)


@pytest.mark.parametrize(
    ("one", "other", "facts"),
    [
        ("Student,Date,Q1\nAnn,2026-03-09,1", "Student,Date,Q1\nAnn,2026-03-09,1", (1, 2)),
        ("Student,Q1\nAnn,1\nBo,0", "Student,Q1\nAnn,1", (2, 3)),
        (f"{LONG},order\na,F,1,1\na,F,1,2", f"{LONG},order\na,F,1,1\na,F,0,2", (1, 4)),
        (
            f"{LONG},item,time\na,F,1,q,2026-03-14 09:15:07",
            f"{LONG},item,time\na,G,1,q,14/03/2026 09:15",
            (1, 1),
        ),
        ("Email,Q1\nAnn@example.com,1", "Email,Q1\nann@example.com,1", (1, 2)),
        ("Name,Surname,Q1\nAna,One,1", "Name,Surname,Q1\nAna,Two,1", (2, 2)),
        ("ID,Name,Q1\n1,Ann,1", "ID,Name,Q1\n1,Cy,1", "as 'Ann' is in"),
        ("Email,Name,Q1\na@example.com,Ann,1", "Name,Q1\nAnn,1", "goes by name in"),
    ],
    ids=["one day", "a make-up", "ranks", "Excel", "case", "surnames", "registers", "mixed ids"],
)
def test_two_files_lose_no_answer_and_mix_up_nobody(tmp_path, one, other, facts):
    files = [saved(tmp_path, one, "Fractions.csv"), saved(tmp_path, other, "Decimals.csv")]
    if isinstance(facts, str):
        with pytest.raises(InputError, match=facts):
            read_log(files)
    else:
        assert (len(read_log(files).learners), len(read_log(files))) == facts


def test_each_quiz_has_its_own_questions_and_other_files_are_passed_over(tmp_path):
    for week in (1, 2):
        attempts = made.attempts(NAMES, f"2026-03-0{week}")
        saved(tmp_path, made.exported("moodle", attempts), f"week {week}.csv")
    saved(tmp_path, made.exported("moodle", []), "week 3.csv")
    for name in ("model.ebb", "marks.numbers", "~$week 1.xlsx", ".DS_Store"):
        saved(tmp_path, b"\0", name)
    found = check(tmp_path)
    assert (found["learners"], found["items"], found["answers"]) == (3, 6, 18)
    assert found["concepts"] == ["week 1", "week 2"]
    assert found["left_out"][-2:] == [
        "Left out 1 file with no marked answers: 'week 3.csv'.",
        "Left out 1 file with a form that is not read: 'marks.numbers'.",
    ]


def test_a_regrade_and_a_file_without_times_are_asked_about(tmp_path):
    ((name, time, _),) = made.attempts(NAMES[:1])
    for n, marks in enumerate(([0, 1, 2], [2, 1, 2])):
        saved(tmp_path, made.exported("moodle", [(name, time, marks)]), f"{n}.csv")
    with pytest.raises(InputError, match=r"0.csv, row 2 and .*1.csv, row 2 give different scores"):
        read_log(tmp_path)
    with pytest.raises(InputError, match=r"has a time column, and .* has none"):
        read_log([frame(time=[1]), frame(item=["q"])])


def test_files_without_times_follow_their_names_or_their_ids(tmp_path):
    for week, correct in ((10, [1, 1]), (2, [0, 0.5])):
        frame(correct=correct, order=[1, 2], item=[f"{week}a", f"{week}b"]).to_csv(
            tmp_path / f"week {week}.csv", index=False
        )
    assert read_log(tmp_path).correct.tolist() == [0, 0.5, 1, 1]
    parts = [frame(order=[7, 9], correct=[0.5, 1]), frame(order=[3, 7], correct=[0, 0.5])]
    parts = [part.assign(item=part["order"]) for part in parts]
    assert read_log(parts).correct.tolist() == [0, 0.5, 1]


def test_names_are_one_across_files():
    log = read_log(
        [
            frame(learner=["Ann Lee", "7"]),
            frame(learner=["ANN LEE", "7.0", "007"]).assign(concept="Sums", correct=0),
        ]
    )
    assert (log.learners, len(log.concepts)) == (("007", "7", "ANN LEE"), 1)


@pytest.mark.parametrize("typo", ["2016-03-09", "2206-03-09", "1970-01-01"])
def test_an_impossible_time_names_its_row(typo):
    times = [f"2026-03-{day:02}" for day in range(1, 9)]
    with pytest.raises(InputError, match="row 3"):
        read_log(frame(time=[*times[:3], typo, *times[3:]]))


def test_an_earlier_cohort_is_no_mistake():
    assert len(read_log(frame(time=[f"{y}-03-0{d}" for y in (2016, 2026) for d in (1, 2, 3)]))) == 6


def test_a_timezone_gives_the_schools_own_clock():
    written = ["2026-03-03 22:00:00 UTC", "2026-03-04 09:00", "2026-07-01 09:00"]
    log = read_log(frame(time=written, item=list("abc")), timezone="Australia/Sydney")
    assert (log.time[0] == log.time[1], (log.utc_offset / 3600).tolist()) == (True, [11, 11, 10])
    with pytest.raises(InputError, match="--timezone"):
        read_log(frame(time=[1]), timezone="Mars")


def test_commands_take_several_files(run, model, cohort):
    ebbtrace.save_model(model, "m.ebb")
    cohort.log[:900].to_csv("a.csv", index=False)
    cohort.log[800:].to_csv("b.csv", index=False)
    assert run("check", "a.csv", "b.csv", "--json")["duplicates"] == 100
    run("predict", "m.ebb", "a.csv", "b.csv", "--out", "p.csv")
    table = pd.read_csv("p.csv")
    assert set(table["file"]) == {"a.csv", "b.csv"}
    np.testing.assert_allclose(table["p"], ebbtrace.predict(model, cohort.log)["p"], atol=1e-6)
