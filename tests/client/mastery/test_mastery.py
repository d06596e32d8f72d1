from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import ebbtrace
from ebbtrace.lessons.chances import Chances
from ebbtrace.lessons.course import TEACHERS
from ebbtrace.lessons.shown import MASTERY_DAYS
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.dynamics import Activities, build_tables, per_concept, positive
from ebbtrace.model.transfer import is_edge, unit_transfer
from ebbtrace.model.verdict import Support, Verdict
from ebbtrace_client.mastery.standing import Standing
from problems import random_model

COLUMNS = ["learner", "concept", "mastery", "chance", "answers", "review_on"]
START = pd.Timestamp("2026-03-02 09:00")
DAY = pd.Timedelta(days=1)


def judged(model, forgetting=True, transfer=True):
    parts = {"forgetting": forgetting, "transfer": transfer}
    verdict = {name: Support(supported=ok, reasons=[f"On {name}."]) for name, ok in parts.items()}
    return replace(model, verdict=Verdict(**verdict))


def drill(learner, concept, scores):
    times = START + pd.to_timedelta(range(len(scores)), unit="min")
    return pd.DataFrame({"learner": learner, "concept": concept, "correct": scores, "time": times})


def varied_log(model, size=60):
    rng, names = np.random.default_rng(0), model.curriculum.concepts
    return pd.DataFrame(
        {
            "learner": rng.choice(["a", "b", "c"], size),
            "concept": ["|".join(rng.choice(names[:-1], rng.integers(1, 3))) for _ in range(size)],
            "item": rng.choice(model.curriculum.items, size),
            "correct": rng.choice([0, 0.5, 1], size),
            "intensity": rng.choice([0, 1, 2], size),
            "time": START + pd.to_timedelta(rng.exponential(9e3, size).cumsum().round(), unit="s"),
        }
    )


@pytest.mark.parametrize(
    "architecture",
    [
        Architecture(),
        Architecture(scheme="exact", clock="answers"),
        Architecture(preset="paper", scheme="rk4", bound=0),
    ],
)
@pytest.mark.parametrize("forgetting", [True, False])
def test_no_rest_raises_a_figure_and_none_fades_without_support(architecture, forgetting):
    model = judged(random_model(architecture, dtype=torch.float32, spread=0.3), forgetting)
    log = pd.concat([varied_log(model), drill("a", "unknown", [1]).assign(item="q0", intensity=1)])
    end = log["time"].max()
    tables = [ebbtrace.mastery(model, log, at=end + days * DAY) for days in (0, 0.1, 3, 400)]
    figures = np.array([table[["chance", "mastery"]] for table in tables])
    fades = (figures[-1] < figures[0]).all(1)
    assert (np.diff(figures, axis=0) <= 0).all()
    may_fade = tables[0]["concept"].ne("unknown") & (forgetting and architecture.clock == "days")
    assert fades[may_fade & (tables[0]["right"] > 0)].all()
    assert (figures[:, ~may_fade] == figures[0, ~may_fade]).all()
    assert tables[0].eval("0 <= low <= chance <= high <= 1").all()
    unknown = tables[0].query("concept == 'unknown'")
    assert unknown["answers"].tolist() == [1, 0, 0]
    assert unknown["tentative"].all()
    assert unknown["review_on"].isna().all()


def test_a_model_from_another_course_supports_nothing(model):
    facts = ebbtrace.mastery(judged(model), drill("a", "unknown", [1] * 5)).attrs
    assert (facts["review_dates"]["supported"], facts["transfer"]["supported"]) == (False, False)


def test_each_learner_may_be_read_at_a_time_of_their_own(model, cohort):
    times = cohort.log.groupby("learner", observed=True)["time"].median()[:3] + DAY / 24
    together = ebbtrace.mastery(judged(model), cohort.log, at=times)
    singly = [
        ebbtrace.mastery(judged(model), cohort.log[cohort.log["learner"] == name], at=time)
        for name, time in times.items()
    ]
    pd.testing.assert_frame_equal(together, pd.concat(singly, ignore_index=True), atol=1e-5)
    with pytest.raises(ebbtrace.InputError, match="Name learners as the log does"):
        ebbtrace.mastery(model, cohort.log, at={"nobody": "2030-01-01"})


def test_right_answers_raise_the_chance_and_few_are_marked(model, cohort):
    first, second = cohort.concepts[:2]
    log = pd.concat(
        [
            drill("right", first, [1] * 10),
            drill("right", "unknown", [1] * 10),
            drill("wrong", first, [0] * 10),
            drill("wrong", second, [1] * 2),
        ]
    )
    table = ebbtrace.mastery(model, log).set_index(["learner", "concept"])
    assert table["chance"]["right", first] > table["chance"]["wrong", first]
    width = table["high"] - table["low"]
    assert width["right", first] < width["right", second]
    is_unknown = table.index.get_level_values("concept") == "unknown"
    assert table["tentative"].equals((width > 0.4) | is_unknown)


def test_only_practised_concepts_are_ranked(model, cohort):
    first, second = cohort.concepts[:2]
    log = pd.concat(
        [
            drill("a", first, [1] * 10),
            drill("a", second, [0] * 10),
            drill("b", first, [1] * 10),
        ]
    )
    ranks = ebbtrace.mastery(model, log).set_index(["learner", "concept"])["rank"].dropna()
    assert ranks.to_dict() == {("a", first): 2, ("a", second): 1, ("b", first): 1}


def test_at_sees_its_whole_day_and_nothing_later(model, cohort):
    model, log = judged(model), cohort.log
    day = log["time"].median().normalize()
    table = ebbtrace.mastery(model, log, at=f"{day:%Y-%m-%d}")
    earlier = log[log["time"] < day + DAY]
    assert table["answers"].sum() == len(earlier) > (log["time"] < day).sum()
    pd.testing.assert_frame_equal(table, ebbtrace.mastery(model, earlier, at=day.date()))
    last = ebbtrace.mastery(model, log, at=log["time"].max())
    pd.testing.assert_frame_equal(ebbtrace.mastery(model, log), last)
    decade = ebbtrace.mastery(model, log, at=date(2036, 1, 1))
    assert (decade["mastery"] < last["mastery"])[last["right"] > 0].all()
    assert decade["chance"].between(0, 1).all()


def test_review_on_is_the_day_when_the_chance_crosses_the_target(model, cohort):
    first, second, third = cohort.concepts[:3]
    log = pd.concat([drill("a", first, [1] * 12), drill("b", second, [0] * 12)])

    def standing(learner, concept, target=0.7, at=None):
        table = ebbtrace.mastery(judged(model), log, at=at, target=target)
        return table.set_index(["learner", "concept"]).loc[learner, concept]

    for later in (10, 100):
        target = standing("a", first, at=START + later * DAY)["chance"]
        due = standing("a", first, target)
        day = due["review_on"]
        assert day == START.normalize() + due["review_in_days"] * DAY > START
        before, after = (standing("a", first, at=d.date())["chance"] for d in (day - DAY, day))
        assert before >= target > after
    below = standing("b", second, target=0.9)
    assert below["chance"] < 0.9
    assert below["review_on"] == START.normalize()
    assert pd.isna(standing("b", third)["review_on"])
    assert pd.isna(standing("a", first, target=0.001)["review_on"])


def test_dates_need_times_and_a_verdict(model, cohort, caplog):
    for unsure, log, reason in (
        (judged(model, forgetting=False), cohort.log, "On forgetting."),
        (replace(model, verdict=None), cohort.log, "no verdict on forgetting"),
        (judged(model), cohort.log.drop(columns="time"), "The log has no times."),
    ):
        assert ebbtrace.mastery(unsure, log)["review_on"].isna().all()
        assert reason in caplog.records[-1].getMessage()


def test_benefit_counts_transfer_only_where_it_is_supported():
    model = random_model(Architecture(bound=0, clock="answers"), dtype=torch.float32, spread=0.3)
    model.parameters["direct_transfer"].fill_(-3.5)
    model.parameters["cross_transfer"].fill_(-4.5)
    names = model.curriculum.concepts
    log = drill("a", names[:3], [0] * 3).drop(columns="time")
    chance = torch.tensor(ebbtrace.mastery(model, log)["chance"].to_numpy())

    # The ODE's own step, from the levels at which it would forecast those chances.
    slope = positive(model.parameters, "slope")
    difficulty = per_concept(model.parameters, "difficulty")
    level = 0.5 + (torch.logit(chance) + difficulty) / slope

    def chance_after(intensity):
        each = torch.arange(len(names))
        practice = Activities(each, torch.eye(len(names)), torch.full(each.shape, intensity))
        tables = build_tables(model.parameters, model.architecture, model.mask, practice)
        return torch.sigmoid(slope * (tables.keep * level + tables.add - 0.5) - difficulty).numpy()

    gains, own = chance_after(1.0) - chance_after(0.0), np.eye(len(names), dtype=bool)
    for transfer, counted in ((False, own), (True, own | np.isin(names, names[:3]))):
        benefit = ebbtrace.mastery(judged(model, transfer=transfer), log)["benefit"]
        np.testing.assert_allclose(benefit, (gains * counted).sum(1), rtol=0.06)


def test_transfer_is_the_same_when_built_a_column_at_a_time(monkeypatch):
    model = judged(random_model(Architecture(), dtype=torch.float32, spread=0.3))
    model.parameters["cross_transfer"].fill_(0)
    log = pd.concat([varied_log(model), drill("a", "unknown", [1]).assign(item="q0", intensity=1)])
    whole, count = ebbtrace.mastery(model, log), len(model.curriculum.concepts)
    monkeypatch.setattr("ebbtrace.lessons.course._CACHED", count + 1)
    pd.testing.assert_frame_equal(ebbtrace.mastery(model, log), whole)

    course, transfer = Chances.of(model, ("unknown",)).course, unit_transfer(model)
    strongest = (transfer * is_edge(transfer)).topk(TEACHERS)
    assert strongest.values.all()
    assert course.teachers[:count].equal(strongest.indices)
    torch.testing.assert_close(course.teaching[:count].float(), strongest.values)
    assert not course.teaching[count].any()


def test_a_concept_that_was_never_answered_is_read_like_any_other():
    model = judged(random_model(Architecture(), dtype=torch.float32, spread=0.3))
    model.parameters["cross_transfer"].fill_(0)
    names = model.curriculum.concepts
    log = pd.concat(drill(str(at), name, [1, 0, 1]) for at, name in enumerate(names))
    standing = Standing.read(model, log, START + DAY, 0.7, {}, {})
    learner, concept = np.indices((len(names), len(names))).reshape(2, -1)
    found, chances = standing.figures(learner, concept), standing.chances
    done = standing.histories.lengths[learner]
    outlook = chances.outlook(standing.histories, learner, done, concept)
    idle = torch.as_tensor(standing.days_since(learner, done, standing.moments))
    shown = chances.shown(outlook)
    expected = shown.chance(idle), shown.chance(idle + MASTERY_DAYS), *shown.interval(idle)
    figures = found.chance, found.mastery, found.low, found.high
    np.testing.assert_allclose(figures, torch.stack(expected), rtol=1e-12)


def test_the_command(run, model, tmp_path):
    ebbtrace.save_model(judged(model), "m.ebb")
    drill("=1+1", "@topic|concept 1", [0, 0, 0]).to_csv("log.csv", index=False)
    facts = run("mastery", "m.ebb", "log.csv", "--at", "2026-03-04", "--out", "now.csv", "--json")
    assert facts["review_dates"]["supported"]
    assert facts["at"].startswith("2026-03-04T23:59")
    table = pd.read_csv("now.csv")
    assert list(table)[:6] == COLUMNS
    written = table.dropna()[["learner", "concept", "answers", "review_on"]]
    assert written.to_numpy().tolist() == [["'=1+1", "concept 1", 3, "2026-03-04"]]
    assert table["concept"].iloc[-1] == "'@topic"
    assert (tmp_path / "now.csv").stat().st_mode & 0o777 == 0o600
    for options, message in (
        ((), "--force"),
        (("--force", "--at", "03/04/2026"), "like 2026-03-04"),
        (("--force", "--at", "2026-03-01"), "before the log's first answer"),
        (("--force", "--at", "2026-03-04", "--column", "time="), "needs a log with times"),
        (("--force", "--target", "70"), "such as 0.7"),
    ):
        refusal = run("mastery", "m.ebb", "log.csv", "--out", "now.csv", *options, status=2)
        assert message in refusal.err


def test_blocks_of_pairs_give_what_one_block_does(run, forgetful, cohort, monkeypatch):
    cohort.log[::3].to_csv("log.csv", index=False)
    ebbtrace.save_model(forgetful, "model.ebb")

    def outputs(name):
        for command, ending in ("mastery", "csv"), ("mastery", "csv.zip"), ("report", "html"):
            run(command, "model.ebb", "log.csv", "--out", f"{name}.{ending}")
        tables = pd.read_csv(f"{name}.csv"), pd.read_csv(f"{name}.csv.zip")
        return *tables, ebbtrace.mastery(forgetful, "log.csv"), Path(f"{name}.html").read_text()

    *whole, page = outputs("whole")
    for module in ("standing", "table"):
        monkeypatch.setattr(f"ebbtrace_client.mastery.{module}.PAIRS_AT_ONCE", 50)
    *in_blocks, same_page = outputs("blocks")
    for found, wanted in zip(in_blocks, whole, strict=True):
        pd.testing.assert_frame_equal(found, wanted, atol=1e-5)
    assert page == same_page
