"""A model from a curriculum alone: its first day, and the weeks after it."""

import stat
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
import torch

import ebbtrace
from ebbtrace.federation.accounting import Budget
from ebbtrace.federation.terms import Terms
from ebbtrace.lessons.carried import item_values
from ebbtrace.lessons.course import readout_of
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.file import from_bytes, to_bytes
from ebbtrace.model.model import Privacy
from ebbtrace_client.device.course import described
from ebbtrace_server.admin.folder import FederationFolder
from ebbtrace_server.training.coordinator import Coordinator

COURSE = pd.DataFrame(
    [
        ("Sums", "easy", "easy", "1 + 1", "2", "", "2 weeks"),
        ("Sums", "usual", "", "7 + 5", "12", "", ""),
        ("Sums", "hard", "hard", "78 + 45", "123", "", ""),
        ("Sums", "seldom", "very hard", "786 + 457", "1243", "", ""),
        ("Products", "never", "easy", "2 × 2", "4", "Sums", ""),
    ],
    columns=["concept", "item", "difficulty", "text", "answer", "prerequisites", "half_life"],
)
CREATE = "server create fed --address localhost:8443 --school A --school B --school C --curriculum"


def by_item(model):
    return dict(zip(model.curriculum.items, item_values(model)[1:].tolist(), strict=True))


@pytest.fixture(scope="module")
def first():
    return ebbtrace.new_model(COURSE)


@pytest.fixture(scope="module")
def week():
    """Twelve learners find the easy question hard. One alone meets two more, and a secret."""
    rows = [
        (f"l{learner}", "Sums", item, int(item != "easy" or not learner))
        for learner in range(12)
        for item in ("easy", "usual", "hard")
    ]
    rows += [("l0", "Sums|Ada's", "seldom", 1), ("l0", "Products", "usual", 1)]
    rows += [("l0", "Sums", "for Ada", 0)]
    return pd.DataFrame(rows, columns=["learner", "concept", "item", "correct"])


@pytest.fixture(scope="module")
def tuned(first, week):
    return ebbtrace.tune(first, week)


def test_the_command_labels_its_model_and_claims_no_rates(run, first):
    COURSE.to_csv("course.csv", index=False)
    made = run("new", "course.csv", "--out", "new.ebb", "--json")
    assert (made["privacy"]["kind"], made["items_with_answer"]) == ("no-data", 5)
    assert Path("new.ebb").read_bytes() == to_bytes(first)
    Path("other").touch()
    assert len({stat.S_IMODE(Path(name).stat().st_mode) for name in ("new.ebb", "other")}) == 1
    found = run("inspect", "new.ebb", "--json")
    assert [found[key] for key in ("transfer", "forgetting", "interference", "verdict")] == [
        None
    ] * 4
    assert found["assumed_half_lives"] == {"Sums": 14}
    assert "no rate has been measured" in run("inspect", "new.ebb").out


def test_a_half_life_moves_no_value(first):
    assert torch.equal(ebbtrace.new_model(COURSE.drop(columns="half_life")).vector, first.vector)


def test_an_export_leaves_nothing_out_and_warns_of_nothing(first, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr("ebbtrace_client.device.export.write_bundle", lambda *_: {})
    facts = ebbtrace.export(first, tmp_path / "bundle")
    assert (facts["privacy"]["kind"], facts["items"], caplog.text) == ("no-data", 5, "")
    assert not any(facts[key] for key in facts if key.endswith(("left_out", "typical")))


@pytest.mark.parametrize("right", [2, 5, 9])
def test_forecasts_settle_near_a_learners_share_of_right_answers(first, right):
    marks = [(n + 1) * right // 10 - n * right // 10 for n in range(60)]
    log = pd.DataFrame({"learner": "a", "concept": "Sums", "item": "usual", "correct": marks})
    assert ebbtrace.predict(first, log)["p"][40:].mean() == pytest.approx(right / 10, abs=0.06)


def test_what_is_stated_harder_is_forecast_lower(first):
    log = COURSE[:4].assign(learner=COURSE["item"], correct=1)[
        ["learner", "concept", "item", "correct"]
    ]
    assert (ebbtrace.predict(first, log)["p"].diff()[1:] < -0.1).all()
    concepts = ebbtrace.new_model(pd.DataFrame({"concept": ["a", "b"], "difficulty": [2, 1]}))
    eases = readout_of(concepts).concepts
    assert eases["b"].ease - eases["a"].ease == pytest.approx(1.6)


def test_tuning_is_a_fit_in_which_answers_overrule_the_table(first, tuned, week):
    assert (tuned.privacy.kind, tuned.curriculum.stated) == ("un-noised", first.curriculum.stated)
    assert tuned.verdict is not None
    forecast = ebbtrace.predict(tuned, week).groupby("item", observed=True)["p"].mean()
    assert forecast["easy"] < 0.5 < forecast["hard"]


def test_one_learners_answers_do_not_spoil_the_model_for_others(first):
    def answers(*marks):
        return pd.DataFrame({"learner": "a", "concept": "Sums", "correct": marks * 10})

    tried, other = ebbtrace.tune(first, answers(0, 0)), answers(1, 1, 0)
    before, after = (ebbtrace.evaluate(model, other)["log_loss"] for model in (first, tried))
    assert after < before + 0.1


def test_with_a_class_tuning_is_the_very_fit(cohort, model):
    table = pd.DataFrame({"concept": model.curriculum.concepts})
    assert torch.equal(ebbtrace.tune(ebbtrace.new_model(table), cohort.log).vector, model.vector)


@pytest.mark.parametrize("weeks", [1, 2])
def test_a_listed_question_that_few_met_is_exported_as_it_was_stated(first, tuned, week, weeks):
    model = ebbtrace.tune(tuned, week) if weeks == 2 else tuned
    public = from_bytes(to_bytes(model.redacted()), "The public model")
    assert public.curriculum == first.curriculum
    before, now, whole = map(by_item, (first, public, model))
    for item in ("seldom", "never"):
        assert now[item] == pytest.approx(before[item])
    assert whole["seldom"] != pytest.approx(before["seldom"])
    assert now["easy"] == whole["easy"] != before["easy"]


def test_a_later_edition_keeps_what_was_learned(tuned, caplog):
    added = [("Ratios", "new", "hard", "2 : 4", "1 : 2", "Products", "")]
    table = pd.concat([pd.DataFrame(added, columns=COURSE.columns), COURSE.query("item != 'hard'")])
    table.loc[table["item"].isin(["never", "easy"]), "difficulty"] = "very easy"
    table = table.replace("Sums", "SUMS")
    later = from_bytes(to_bytes(ebbtrace.new_model(table, from_=tuned)), "The later model")
    assert "no longer lists 1 of the model's questions, such as 'hard'" in caplog.text
    assert (later.privacy, later.verdict) == (tuned.privacy, tuned.verdict)
    public, fresh = later.redacted(), ebbtrace.new_model(table)
    assert public.curriculum == fresh.curriculum
    expected = by_item(fresh) | {item: by_item(tuned)[item] for item in ("easy", "usual")}
    assert by_item(public) == {item: pytest.approx(own) for item, own in expected.items()}
    assert later.readout.concepts["SUMS"] == tuned.readout.concepts["Sums"]
    starts = [
        model.parameters["start_by_concept"][model.curriculum.concepts.index(name)]
        for model, name in ((later, "SUMS"), (tuned, "Sums"))
    ]
    assert starts[0] == starts[1] != 0

    private = replace(tuned, privacy=Privacy(kind="private", epsilon=4, delta=1e-6), run="2027")
    later = from_bytes(to_bytes(ebbtrace.new_model(table, from_=private)), "The later model")
    assert (later.privacy, later.run) == (private.privacy, "2027")
    with pytest.raises(ebbtrace.InputError, match="none of this curriculum's concepts"):
        ebbtrace.new_model(pd.DataFrame({"concept": ["Verbs"]}), from_=tuned)


def test_a_withdrawn_question_is_not_asked_again_because_the_log_has_it(week):
    model = ebbtrace.tune(ebbtrace.new_model(COURSE.query("item != 'hard'")), week).redacted()
    assert "hard" in model.curriculum.items
    assert "hard" not in dict(described(model.curriculum)["questions"])


def test_a_federation_starts_from_what_is_stated_and_invites_without_it(run, first, tuned):
    ebbtrace.save_model(tuned, "tuned.ebb")
    assert "trained on learners" in run(*CREATE.split(), "tuned.ebb", status=2).err
    ebbtrace.save_model(first, "new.ebb")
    run(*CREATE.split(), "new.ebb")
    folder = FederationFolder(Path("fed"))
    curriculum, invitation = folder.curriculum(), folder.invitation_file.read_text()
    assert curriculum == first.curriculum
    COURSE[::-1][["concept", "item", "prerequisites"]].to_csv("bare.csv", index=False)
    run(*CREATE.split(), "bare.csv", "--force")
    assert folder.invitation_file.read_text() == invitation

    for budget in (Budget(), None):
        start = Coordinator(curriculum, Terms.of(curriculum, Architecture(), 3, budget), "0", 0)
        assert start.plan.previous_noise_multiplier is None
        shared = start.model.redacted()
        assert shared.curriculum == curriculum
        assert torch.equal(*(model.parameters["item_difficulty"] for model in (shared, first)))

    folder.course_file.write_text("{")
    assert "Repeat `server create`" in run("server", "run", "fed", status=2).err
