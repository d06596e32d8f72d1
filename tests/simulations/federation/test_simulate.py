import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import ebbtrace
from ebbtrace.engine import reference
from ebbtrace_simulations.cohorts.partitions import assign_schools, held_out


def test_joining_reaches_the_pooled_model_and_beats_staying_alone(run):
    ebbtrace.generate_cohort(learners=800, concepts=8, answers=80, schools=6).log.to_csv("log.csv")
    printed = run("simulate", "log.csv").out
    assert all(row in printed for row in ("Each school alone", "Federated and tuned", "Pooled"))
    folder = Path("ebbtrace-simulation")
    result = json.loads((folder / "results.json").read_text())
    assert (result["schools"], result["partition"], len(result["by_round"])) == (6, "school", 50)
    assert result["federated"]["auc"] == pytest.approx(result["central"]["auc"], abs=0.003)
    assert result["federated"]["log_loss"] < result["alone"]["log_loss"]
    private = result["private"]
    assert 3 < private["epsilon"] == result["private_tuned"]["epsilon"]
    assert private["epsilon"] == private["epsilon_with_verdict"] < private["epsilon_budget"] == 4
    assert result["private_tuned"]["log_loss"] < result["alone"]["log_loss"]
    assert "The private model's verdict supports" in printed
    assert result["private"]["log_loss"] > result["federated"]["log_loss"]
    assert printed.startswith("A class of 28 has done 1/5")
    (weeks,) = result["next_weeks"]
    assert list(weeks["scores"]) == ["alone", "private", "private_tuned", "central"]
    assert weeks["classes"] == 2
    alone, tuned = (weeks["scores"][way] for way in ("alone", "private_tuned"))
    assert tuned["log_loss_gain"]["mean"] == pytest.approx(alone["log_loss"] - tuned["log_loss"])
    assert (folder / "rounds.png").read_bytes().startswith(b"\x89PNG")
    assert len(ebbtrace.inspect(folder / "model.ebb")["forgetting"]) == 8


def test_forget_se_runs_on_the_fused_kernel(run, forget_se, monkeypatch):
    monkeypatch.delattr(reference, "logits")
    columns = ("--column", "concept=sequence_id", "--column", "time=log_id")
    result = run("simulate", forget_se, *columns, "--schools", 3, "--classes", 0, "--json")
    assert result["answers"] == 10_873
    assert result["federated"]["auc"] > result["private"]["auc"] > 0.72


def test_a_generated_district_shows_what_was_recovered_beside_the_truth(run):
    printed = run("simulate", "--learners", 90, "--schools", 3, "--rounds", 2).out
    found = json.loads(Path("ebbtrace-simulation/results.json").read_text())["findings"]
    assert "No class's next weeks were forecast" in printed
    assert list(found) == ["true", "private", "central"]
    assert (len(found["true"]["edges"]), found["private"]["edges"]) == (9, [])
    assert f"{found['true']['forgetting']['concept 10']:.4f}" in printed
    assert printed.count("yes") == 9 + len(found["central"]["edges"])


def test_changing_test_answers_changes_no_fitted_value(cohort):
    is_test = np.arange(len(cohort.log)) % 30 >= 20
    log = cohort.log.assign(split=np.where(is_test, "test", "train"))
    flipped = log.assign(correct=np.where(is_test, 1 - log["correct"], log["correct"]))
    first, second = (ebbtrace.simulate(table, schools=1, rounds=3) for table in (log, flipped))
    assert torch.equal(first.model.vector, second.model.vector)
    assert first.scores["federated"]["answers"] == is_test.sum()
    assert first.next_weeks == []
    assert first.scores["federated"] != second.scores["federated"]


def test_a_fifth_of_the_learners_is_held_out_whole(cohort):
    log = ebbtrace.read_log(cohort.log)
    share = pd.Series(held_out(log, seed=0)).groupby(log.learner).mean()
    assert share.value_counts().to_dict() == {0: 48, 1: 12}


def test_the_curriculum_partition_groups_similar_work():
    rows = [(f"{learner:02}", "xyz"[learner % 3], 1) for learner in range(12)]
    log = ebbtrace.read_log(pd.DataFrame(rows, columns=["learner", "concept", "correct"]))
    school = assign_schools(log, "curriculum", 3, seed=0).reshape(4, 3)
    assert (school == school[0]).all()
    assert len(set(school[0])) == 3
    assert np.bincount(assign_schools(log, "random", 4, seed=0)).tolist() == [3] * 4


def test_a_cohort_depends_only_on_its_seed():
    first, again, other = (ebbtrace.generate_cohort(20, seed=seed).log for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)


def test_one_learner_clients_and_flowers_strategies(cohort):
    many = ebbtrace.simulate(
        learners=300, partition="learner", rounds=5, sample=0.5, dropout=0.1, classes=0
    )
    assert (many.setting["schools"], many.setting["batched"]) == (240, True)
    assert many.scores["federated"]["log_loss"] < many.scores["alone"]["log_loss"]
    strategies = ["fedavg", "fedprox", "fedadam"]
    few = ebbtrace.simulate(cohort.log, schools=2, rounds=4, strategies=strategies).scores
    assert len({few[name]["log_loss"] for name in strategies}) == 3
    assert all(few[name]["auc"] > 0.6 for name in strategies)
    assert few["private"] is None
    assert repr(many).split()[:4] == ["Training", "AUC", "Log", "loss"]
    assert f"{many.scores['federated']['auc']:.4f}" in many._repr_html_()
