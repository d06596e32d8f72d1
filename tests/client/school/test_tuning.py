from dataclasses import replace
from pathlib import Path

import numpy as np

import ebbtrace
from ebbtrace.model.model import Privacy
from ebbtrace.model.verdict import Margins, Support, Verdict
from ebbtrace_client.school import evidence


def test_tuning_learns_what_is_particular_to_a_school(model):
    log = ebbtrace.generate_cohort(learners=100, concepts=5, answers=40, schools=1, seed=9).log
    train, test = log[:3200], log[3200:]
    tuned = ebbtrace.tune(model, train)
    assert tuned.curriculum.concepts == (*model.curriculum.concepts, "concept 5")
    assert ebbtrace.evaluate(tuned, test)["log_loss"] < ebbtrace.evaluate(model, test)["log_loss"]


def test_rates_that_the_shared_model_never_learned_are_free_to_differ():
    log = ebbtrace.generate_cohort(60, answers=60, kind="plain").log
    tuned = ebbtrace.tune(ebbtrace.fit(log.drop(columns="time")), log)
    assert tuned.parameters["forgetting_by_concept"].std() > 0.2


def test_only_its_owner_can_read_a_tuned_model(cohort, model, run):
    ebbtrace.save_model(model, "shared.ebb", 0o644)
    cohort.log[:50].to_csv("log.csv")
    run("tune", "shared.ebb", "log.csv", "--out", "ours.ebb")
    assert Path("ours.ebb").stat().st_mode & 0o777 == 0o600


def test_a_few_answers_leave_the_shared_model_nearly_as_it_is(cohort, model):
    tuned = ebbtrace.tune(replace(model, run="2027"), cohort.log[:5])
    assert tuned.run == "2027"
    before, after = (ebbtrace.predict(m, cohort.log)["p"] for m in (model, tuned))
    assert (before - after).abs().mean() < 0.02


def test_tuning_leaves_the_items_that_a_school_never_asked(model, cohort):
    asked = sorted(model.curriculum.items)[::2]
    tuned = ebbtrace.tune(model, cohort.log[cohort.log["item"].isin(asked)].assign(correct=0))
    moved = tuned.parameters["item_difficulty"] != model.parameters["item_difficulty"]
    assert [i for i, m in zip(model.curriculum.items, moved, strict=True) if m] == asked


def drowned(model):
    """That model as noise can leave it, with no forgetting, no transfer and no support."""
    verdict = Margins.of(np.zeros((0, 6))).verdict(timed=True, concepts=2)
    model = replace(model, vector=model.vector.clone(), verdict=verdict, readout=None)
    model.parameters["forgetting"].fill_(-12)
    model.parameters["cross_transfer"].fill_(-12)
    return replace(model, privacy=Privacy(kind="private", epsilon=4, delta=1e-6))


def test_a_school_whose_own_log_supports_forgetting_and_transfer_keeps_them_on_joining(model):
    school = ebbtrace.generate_cohort(200, 4, 80, schools=1, seed=1, kind="plain")
    tuned = ebbtrace.tune(drowned(model), school.log)
    for part in ("forgetting", "transfer"):
        assert tuned.support(part).supported
        assert tuned.support(part).reasons[0] == "The evidence is this log's own."
    found = school.recovery(ebbtrace.inspect(tuned))
    # `fit` is 0.30 off on this log. Held to the shared rates, tuning would be 0.59 off.
    assert found.rate_error < 0.4
    assert found.f1 > 0.7
    assert ebbtrace.mastery(tuned, school.log)["review_on"].notna().any()


def test_the_verdict_says_whose_evidence_it_is(forgetful, cohort):
    few = cohort.log[:60]
    kept = ebbtrace.tune(ebbtrace.tune(forgetful, few), few).support("forgetting")
    assert kept.supported
    assert kept.reasons == ["The evidence is the shared model's.", "It beats its controls."]
    neither = ebbtrace.tune(drowned(forgetful), few).support("forgetting")
    assert not neither.supported
    assert "this log's own was tried" in neither.reasons[0]


def test_a_lucky_verdict_of_its_own_cannot_fade_a_class_that_met_each_topic_once(
    model, monkeypatch
):
    lucky, none = (Support(supported=each, reasons=[]) for each in (True, False))
    monkeypatch.setattr(evidence, "judge", lambda *_: Verdict(forgetting=lucky, transfer=none))
    log = ebbtrace.generate_cohort(concepts=4, schedule="weekly").log
    tuned = ebbtrace.tune(drowned(model), log)
    assert tuned.support("forgetting").supported
    table = ebbtrace.mastery(tuned, log)
    assert (table["chance"] - table["mastery"]).max() < 1e-6
