"""What a run learns under noise, with ten schools and default terms."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import ebbtrace
from ebbtrace.federation.accounting import Budget
from ebbtrace.federation.rounds import difficulties as items
from ebbtrace.federation.rounds.census import COUNTED, Census
from ebbtrace.federation.terms import PLANNED, Terms
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.model.model import Model, Privacy
from ebbtrace.model.transfer import reconciled
from ebbtrace.model.verdict import Support, Verdict
from ebbtrace.training.fitting import curriculum_for
from ebbtrace_client.school.outgoing.release import School
from ebbtrace_server.training.coordinator import Coordinator, Sum
from ebbtrace_server.training.run_record import Run
from ebbtrace_server.training.start import carried_over, may_follow
from ebbtrace_simulations.cohorts.partitions import held_out, kept_back
from ebbtrace_simulations.federation.clients import Clients
from ebbtrace_simulations.federation.in_process import federate
from problems import random_model, school_of
from stored_samples import FORMAT_1


def private_run(log, curriculum, seed=0, last=None):
    terms = Terms.of(curriculum, Architecture(), 10, Budget())
    clients = Clients(log, log.learner % 10, kept_back(log, seed))
    return federate(clients, curriculum, terms, seed, last=last, batched=True)[-1]


def test_on_a_real_log_items_pay_and_a_second_term_beats_the_first(lkt):
    log = ebbtrace.read_log(lkt)
    names, is_test = curriculum_for(log), held_out(log, 0)
    train, test = log.select(~is_test), log.select(is_test)
    first = private_run(train, names)
    bare = private_run(train, names.with_items(()))
    second = private_run(train, names, seed=1, last=first)
    auc = [ebbtrace.evaluate(model, test)["auc"] for model in (bare, first, second)]
    assert auc[0] + 0.01 < auc[1] < auc[2]
    assert first.redacted().curriculum.items == names.items


def learned(information, noise, spread=1.0, seed=0):
    rng = np.random.default_rng(seed)
    true = rng.normal(0, spread, len(information))
    sums = np.concatenate([-information * true, information * items.INFORMATION_UNIT])
    sums += rng.normal(0, noise, len(sums))
    start = items.Items.at(torch.zeros(len(true)))
    found, budget = items.learn(start, items.ItemBudget(), sums, noise, 0.05, learners=300)
    return found.difficulty.numpy(), true, budget.wanted


def test_an_item_with_signal_is_found_and_one_without_stays_typical():
    found, true, _ = learned(np.repeat([200.0, 0.0], 300), noise=5)
    assert np.abs(found - true)[:300].max() < 0.4
    assert np.abs(found[300:]).mean() < 0.15


def test_items_get_the_budget_only_where_it_buys_something():
    drowned, faint, plain = (learned(np.full(5000, w), noise=6)[2] for w in (0.0, 3.0, 500.0))
    assert faint > 0.5 > 0.1 > plain
    assert drowned < faint


@pytest.mark.parametrize("rounds", [1, 2, 7, 40])
@pytest.mark.parametrize("wanted", [-1, 0.4, 1])
def test_a_run_without_retries_spends_exactly_what_was_planned(rounds, wanted):
    names = Curriculum(concepts=("x",), items=("q",))
    terms = Terms.of(names, Architecture(), 3, Budget(), rounds)
    coordinator = Coordinator(names, terms, "0", 0)
    assert coordinator.plan.kind == "train"
    for done in range(terms.all_rounds):
        budget = items.ItemBudget(wanted=wanted)
        coordinator.progress = coordinator.progress._replace(rounds_done=done, item_budget=budget)
        assert coordinator.plan.share > 1e-4
        coordinator.count_release()
        assert coordinator.progress.kept_back_spent <= coordinator.plan.spent
    assert coordinator.plan.spent == pytest.approx(PLANNED)


def test_the_kept_back_have_no_part_in_the_model_that_they_judge_and_then_join(cohort, model):
    log, names, found = ebbtrace.read_log(cohort.log), model.curriculum, []
    terms, is_kept = Terms.of(names, Architecture(), 3, Budget(), rounds=5), kept_back(log, 0)
    for kept in (log.select(is_kept), replace(log, correct=1 - log.correct).select(is_kept)):
        school = School(log.select(~is_kept), kept, names, terms, np.random.default_rng(0).bytes)
        coordinator = Coordinator(names, terms, "0", 0)
        for _ in range(terms.all_rounds):
            plan = coordinator.plan
            total = school.update(plan.kind, coordinator.parameters, plan.share)
            coordinator.count_release()
            coordinator.apply(Sum(total, 3, plan.share))
        found.append((coordinator.judged_model.vector, coordinator.model.vector))
    assert [torch.equal(*pair) for pair in zip(*found, strict=True)] == [True, False]


@pytest.mark.parametrize(
    ("rested", "unrested", "noise", "reason"),
    [
        (500, 0, 1, None),
        (3, 0, 1, "the noise hides"),
        (0, 500, 1, "Few learners, if any"),
        (0, 3, 0, "no time between answers"),
    ],
)
def test_times_that_are_lost_in_the_noise_are_not_called_absent(rested, unrested, noise, reason):
    census = Census().including(COUNTED * np.array([rested, unrested]), np.zeros(0), noise, 1)
    assert census.is_untimed == (unrested > 0)
    assert reason in census.doubt().reasons[0] if reason else census.doubt() is None


def test_no_verdict_for_transfer_stands_without_an_edge():
    yes = Support(supported=True, reasons=[])
    model = Model.untrained(Curriculum(concepts=("x", "y")), Architecture(), 0)
    model = replace(model, verdict=Verdict(forgetting=yes, transfer=yes))
    assert not reconciled(model).verdict.transfer.supported
    model.parameters["cross_transfer"].fill_(-2)
    assert reconciled(model).verdict.transfer.supported


def test_a_grown_curriculum_keeps_what_the_last_model_knew():
    last = random_model(Architecture(), dtype=torch.float32)
    old = last.curriculum
    grown = Curriculum(concepts=("a", *old.concepts[:0:-1]), items=("new", *old.items[1:]))
    start = carried_over(last, Model.untrained(grown, Architecture(), 0)).parameters
    known = last.parameters
    assert start["difficulty_by_concept"].tolist() == [
        0,
        *known["difficulty_by_concept"][1:].flip(0),
    ]
    assert start["item_difficulty"].tolist() == [0, *known["item_difficulty"][1:]]
    assert torch.equal(start["hidden_weights"], known["hidden_weights"])


def test_a_released_model_is_followed_with_its_new_parts_switched_on():
    last = ebbtrace.load_model(FORMAT_1 / "models" / "private.ebb")
    last.parameters["passing_share"].add_(1)  # As a resumed run's prior would move it.
    untrained = Model.untrained(last.curriculum, Architecture(), 0)
    start = carried_over(last, untrained).parameters
    assert start["passing_share"] == untrained.parameters["passing_share"]
    assert start["difficulty"] == last.parameters["difficulty"]


def test_a_private_run_never_starts_from_a_less_private_model(model):
    private, plain = (Terms.of(model.curriculum, Architecture(), 3, b) for b in (Budget(), None))
    labelled = replace(model, privacy=Privacy(kind="private", epsilon=4, delta=1e-6))
    assert (may_follow(model, private), may_follow(model, plain)) == (False, True)
    assert may_follow(labelled, private)
    assert not may_follow(labelled, private.model_copy(update={"budget": Budget(epsilon=1)}))


def test_terms_add_up_on_the_label_and_the_random_start_does_not(model):
    terms, last = Terms.of(model.curriculum, Architecture(), 3, Budget()), None
    for term in range(1, 4):
        coordinator = Coordinator(model.curriculum, terms, "0", 0, last)
        while coordinator.progress.rounds_done < terms.all_rounds:
            share = coordinator.plan.share
            coordinator.count_release()
            coordinator.apply(Sum(np.zeros(coordinator.update_size), 3, share))
        last = coordinator.model
        whole = terms.privacy(term * PLANNED).epsilon if term > 1 else None
        assert last.privacy.epsilon == pytest.approx(terms.privacy(PLANNED).epsilon)
        assert last.privacy.epsilon_all_terms == pytest.approx(whole)
        assert last.parameters["evidence_to"].std() < 0.02


def test_a_run_resumed_before_every_round_ends_as_an_unbroken_one(cohort, model, tmp_path):
    log, names = ebbtrace.read_log(cohort.log), model.curriculum
    terms, models = Terms.of(names, Architecture(), 3, Budget(), rounds=12), []
    for is_broken in (False, True):
        school = school_of(log, names, terms, np.random.default_rng(0).bytes)
        coordinator = Coordinator(names, terms, "0", 0, last=model)
        for done in range(terms.all_rounds):
            if is_broken:
                fields = Run.fields_of(coordinator.progress, coordinator.layout)
                fields |= {"online": [], "delivered": [], "delivery_ended": False, "note": ""}
                record = Run(terms=terms, state="training", round_seconds=[1] * done, **fields)
                record.write(tmp_path / "run.json")
                coordinator = Coordinator(names, terms, "0", 0)
                coordinator.progress = Run.read(tmp_path / "run.json").progress()
            plan = coordinator.plan
            total = school.update(plan.kind, coordinator.parameters, plan.share)
            coordinator.count_release()
            coordinator.apply(Sum(total, 3, plan.share))
        models.append(coordinator.model)
    assert torch.equal(models[0].vector, models[1].vector)
    assert (models[0].verdict, models[0].privacy) == (models[1].verdict, models[1].privacy)
