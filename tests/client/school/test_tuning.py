from pathlib import Path

import ebbtrace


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
    tuned = ebbtrace.tune(model, cohort.log[:5])
    before, after = (ebbtrace.predict(m, cohort.log)["p"] for m in (model, tuned))
    assert (before - after).abs().mean() < 0.02


def test_tuning_leaves_the_items_that_a_school_never_asked(model, cohort):
    asked = sorted(model.curriculum.items)[::2]
    tuned = ebbtrace.tune(model, cohort.log[cohort.log["item"].isin(asked)].assign(correct=0))
    moved = tuned.parameters["item_difficulty"] != model.parameters["item_difficulty"]
    assert [i for i, m in zip(model.curriculum.items, moved, strict=True) if m] == asked
