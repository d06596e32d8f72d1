import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import ebbtrace
from ebbtrace import flower
from ebbtrace.federation.accounting import Budget
from ebbtrace.federation.terms import Terms
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.parameters import Layout
from ebbtrace.training.fitting import curriculum_for
from ebbtrace_client.school.outgoing.release import School
from ebbtrace_server.training.coordinator import Coordinator, Sum
from ebbtrace_simulations.federation.clients import Clients
from ebbtrace_simulations.federation.in_process import federate
from problems import school_of


@pytest.fixture(scope="module")
def log(cohort):
    return ebbtrace.read_log(cohort.log)


@pytest.fixture(scope="module")
def curriculum(log):
    return curriculum_for(log)


def terms_for(curriculum, schools, rounds, budget=None):
    return Terms.of(curriculum, Architecture(), schools, budget, rounds)


def divide(log, school):
    return [log.select(school[log.learner] == index) for index in np.unique(school)]


@settings(max_examples=10)
@given(school=st.lists(st.integers(0, 6), min_size=60, max_size=60))
def test_summed_gradients_do_not_depend_on_the_division(log, curriculum, school):
    terms = terms_for(curriculum, schools=7, rounds=1)
    parameters = Coordinator(curriculum, terms, "0", seed=0).parameters.astype(np.float64)

    def update(part):
        return school_of(part, curriculum, terms).update("train", parameters, 1)

    total = sum(map(update, divide(log, np.array(school))))
    np.testing.assert_allclose(total, update(log), rtol=0, atol=1e-9)


def test_a_schools_items_do_not_turn_rare_in_a_round_that_it_misses(log, curriculum):
    terms = terms_for(curriculum, schools=1, rounds=4)
    school, moved = school_of(log, curriculum, terms), []
    for counted in (True, False):
        coordinator = Coordinator(curriculum, terms, "0", seed=0)
        for number in range(4):
            total = school.update("train", coordinator.parameters, 1)
            if number == 3 and not counted:
                total[-len(curriculum.items) :] = 0
            coordinator.apply(Sum(total, schools=1, share=1))
        moved.append(coordinator.model)
    assert torch.equal(moved[0].vector, moved[1].vector)
    assert moved[0].common_items == moved[1].common_items != frozenset()


@pytest.fixture
def float64():
    """The optimiser magnifies float32 rounding along its ridges, which would hide a real fault."""
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


def test_a_school_may_hold_only_the_last_concept(cohort, curriculum, float64):
    learner = cohort.log["learner"].cat.codes
    last_only = cohort.log[(learner < 30) & (cohort.log["concept"] == cohort.concepts[-1])]
    kept = cohort.log.index.isin(last_only.index) | (learner >= 30)
    log = ebbtrace.read_log(cohort.log[kept])
    apart = (log.learner >= last_only["learner"].nunique()).astype(int)
    models = [
        federate(Clients(log, client), curriculum, terms_for(curriculum, client.max() + 1, 3))[
            -1
        ].vector
        for client in (apart, 0 * apart)
    ]
    torch.testing.assert_close(*models, rtol=0, atol=1e-9)


@pytest.mark.parametrize("budget", [None, Budget()])
@pytest.mark.parametrize("timed", [True, False])
def test_forgetting_is_reported_only_if_the_schools_have_times(cohort, curriculum, budget, timed):
    log = ebbtrace.read_log(cohort.log, columns={} if timed else {"time": ""})
    terms = terms_for(curriculum, 3, rounds=4, budget=budget)
    found = ebbtrace.inspect(federate(Clients(log, log.learner % 3), curriculum, terms)[-1])
    assert (found["forgetting"] is not None) == timed
    assert found["items"] == len(curriculum.items)
    assert found["privacy"]["kind"] == "un-noised"


def test_no_message_holds_a_learner_or_an_answer(cohort, curriculum):
    def traffic(table):
        messages = []
        log = ebbtrace.read_log(table.assign(learner="MARKER" + table["learner"].astype(str)))
        logs = Clients(log, log.learner % 2)
        federate(logs, curriculum, terms_for(curriculum, 2, rounds=2), tap=messages.append)
        return messages

    def shapes(messages):
        contents = [flower.deserialise(message).content for message in messages]
        assert not any(content.metric_records for content in contents)
        return [
            (
                [
                    array.shape
                    for record in content.array_records.values()
                    for array in record.values()
                ],
                [dict(record) for record in content.config_records.values()],
            )
            for content in contents
        ]

    size = Layout(*curriculum.sizes, Architecture()).size
    few, many = traffic(cohort.log[:45]), traffic(cohort.log)
    assert len(many) == 2 * 2 * 2
    assert not any(b"MARKER" in message for message in few + many)
    # Whatever a log holds, messages differ only in the values of one vector of the model's size.
    assert shapes(few) == shapes(many)
    assert all(
        len(arrays) == 1 and arrays[0][0] - size in (0, 2 + len(curriculum.items))
        for arrays, _ in shapes(many)
    )


def test_every_way_of_training_knows_which_items_rest_on_few_learners(
    cohort, log, curriculum, model
):
    learners = cohort.log.groupby("item", observed=True)["learner"].nunique()
    common = set(learners.index[learners >= 10])
    assert len(common) > 0
    rare = cohort.log[:18].assign(item=["rare", min(common)] * 9)
    shared = federate(Clients(log, log.learner % 3), curriculum, terms_for(curriculum, 3, 1))[-1]
    assert set(shared.redacted().curriculum.items) == model.common_items == common
    assert shared.publicity.listed == model.publicity.common == set(curriculum.concepts)
    tuned = ebbtrace.tune(model, rare)
    assert set(tuned.redacted().curriculum.items) == common - {min(common)}
    others = cohort.log[cohort.log["item"].isin(tuned.common_items)]
    assert ebbtrace.predict(tuned.redacted(), others).equals(ebbtrace.predict(tuned, others))


def no_noise(count):
    """Bytes that stand for the median of the Gaussian."""
    return np.full(count // 8, 2**63, np.uint64).tobytes()


@pytest.mark.parametrize("budget", [None, Budget()])
def test_one_batched_solve_equals_the_run_message_by_message(log, curriculum, budget, float64):
    clients = Clients(log, log.learner, sample=0.3, dropout=0.2)
    attendance = np.array([clients.present(0, number) for number in range(3)])
    assert all(clients.quorum <= count <= 18 for count in attendance.sum(1))
    assert attendance.sum() < 3 * 18 < 3 * attendance.any(0).sum()
    terms = Terms.of(curriculum, Architecture(), 60, budget, 3, clients.quorum)
    singly, batched = (
        federate(clients, curriculum, terms, batched=batched, entropy=no_noise)[-1].vector
        for batched in (False, True)
    )
    torch.testing.assert_close(batched, singly, rtol=0, atol=1e-9)


def test_a_batch_adds_the_noise_of_all_its_clients(log, curriculum):
    terms, nobody = terms_for(curriculum, 60, 3, Budget()), log.select(log.learner < 0)
    school = School(nobody, nobody, curriculum, terms, np.random.default_rng(0).bytes)
    school.stands_for = 49
    parameters = np.zeros(school.sizes("train")[0], np.float32)
    noise = [school.update("train", parameters, 0.1) for _ in range(20)]
    assert np.std(noise) == pytest.approx(7 * terms.noise_of_each(0.1), rel=0.03)
