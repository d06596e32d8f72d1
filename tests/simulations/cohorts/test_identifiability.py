"""Recovery, verdicts and the timetable, on cohorts whose truth is known."""

import numpy as np
import pandas as pd
import pytest

import ebbtrace
from ebbtrace.federation.accounting import Budget
from ebbtrace.federation.terms import Terms
from ebbtrace.model.architecture import Architecture
from ebbtrace.training.fitting import curriculum_for
from ebbtrace_simulations.cohorts import planning
from ebbtrace_simulations.federation.clients import Clients
from ebbtrace_simulations.federation.in_process import federate


def supported(verdict):
    return verdict["forgetting"]["supported"], verdict["transfer"]["supported"]


def federated(cohort, budget):
    log = ebbtrace.read_log(cohort.log)
    names, clients = curriculum_for(log), Clients(log, log.school, log.learner % 50 >= 40)
    terms = Terms.of(names, Architecture(), 10, budget)
    return federate(clients, names, terms, batched=True)[-1]


@pytest.mark.parametrize(
    ("nature", "expected"),
    [({}, (True, True)), ({"forgetting": 0, "transfer": 0}, (False, False))],
)
@pytest.mark.parametrize("training", ["central", "federated", "private"])
def test_the_stored_verdict_follows_the_truth(training, nature, expected, tmp_path):
    learners = 4000 if training == "private" else 1000
    cohort = ebbtrace.generate_cohort(learners, 4, 50, kind="plain", **nature)
    if training == "central":
        model = ebbtrace.fit(cohort.log, bound=0)
    else:
        model = federated(cohort, Budget() if training == "private" else None)
    ebbtrace.save_model(model, tmp_path / "m.ebb")
    found = ebbtrace.inspect(tmp_path / "m.ebb")
    assert supported(found["verdict"]) == expected
    if not all(expected):
        assert found["edges"] == []
    else:
        result = cohort.recovery(found)
        assert result.f1 == 1
        assert result.rate_error < 0.3


def test_audit_names_the_artefact_of_an_observational_log(run):
    cohort = ("--kind", "plain", "--schedule", "observational", "--concepts", 20)
    run("generate", "--out", "log.csv", *cohort)
    found = run("audit", "log.csv", "--json")
    assert found["controls"]["artefact"]
    assert found["controls"]["bkt_slip_and_difficulty"] > 0.5
    assert found["schedule"]["share_of_gaps_over_an_hour"] == pytest.approx(0.03, abs=0.005)
    assert not found["schedule"]["varied_intensity"]


def test_audit_says_when_nobody_rests():
    found = ebbtrace.audit(ebbtrace.generate_cohort(60, 3, 30, kind="plain", rests=False).log)
    assert not found["forgetting"]["supported"]
    assert "No learner rests" in found["forgetting"]["reasons"][-1]


def test_audit_of_one_answer_supports_nothing():
    found = ebbtrace.audit(pd.DataFrame({"learner": ["a"], "concept": ["x"], "correct": [1]}))
    assert supported(found) == (False, False)


def test_the_timetable_has_rests_blocks_and_two_intensities(run, monkeypatch):
    monkeypatch.setattr(planning, "_SIZES", (4, 500))
    found = run("design", "--concepts", 3, "--out", "plan.csv", "--json")
    assert found["learners_needed"]["forgetting"] == 500
    plan = pd.read_csv("plan.csv")
    practice = plan[plan["intensity"] > 0]
    assert (practice.groupby(["group", "week", "day"]).size() == 1).all()
    assert set(practice.groupby(["group", "concept"])["intensity"].agg(tuple)) == {(1, 2)}
    assert np.diff(plan["week"].unique()).max() > 1
