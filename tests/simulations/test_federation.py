from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import ebbtrace
from ebbtrace import flower
from ebbtrace.architecture import Architecture
from ebbtrace.fitting import curriculum_for
from ebbtrace.model import Model
from ebbtrace_client.school import School
from ebbtrace_server.coordinator import Coordinator
from ebbtrace_simulations.federation import federate


@pytest.fixture(scope="module")
def log(cohort):
    return ebbtrace.read_log(cohort.log)


@pytest.fixture(scope="module")
def start(log):
    model = Model.untrained(curriculum_for(log), Architecture(), seed=0)
    return replace(model, vector=model.vector.double())


def divide(log, school):
    return [log.select(school[log.learner] == index) for index in np.unique(school)]


@settings(max_examples=10)
@given(school=st.lists(st.integers(0, 6), min_size=60, max_size=60))
def test_summed_gradients_do_not_depend_on_the_division(log, start, school):
    coordinator = Coordinator(start, rounds=1)

    def update(part):
        node = School(part, start.curriculum, coordinator.plan)
        return node.update(coordinator.plan, coordinator.parameters).to_vector()

    total = sum(map(update, divide(log, np.array(school))))
    np.testing.assert_allclose(total, update(log), rtol=0, atol=1e-9)


def test_a_school_may_hold_only_the_last_concept(cohort, start):
    learner = cohort.log["learner"].cat.codes
    last_only = cohort.log[(learner < 30) & (cohort.log["concept"] == cohort.concepts[-1])]
    kept = cohort.log.index.isin(last_only.index) | (learner >= 30)
    apart = [ebbtrace.read_log(part) for part in (last_only, cohort.log[learner >= 30])]
    together = [ebbtrace.read_log(cohort.log[kept])]
    models = [federate(start, logs, rounds=3)[-1].vector for logs in (apart, together)]
    torch.testing.assert_close(*models, rtol=0, atol=1e-9)


def test_no_message_holds_a_learner_or_an_answer(cohort, start):
    def traffic(table):
        messages = []
        log = ebbtrace.read_log(table.assign(learner="MARKER" + table["learner"].astype(str)))
        federate(start, divide(log, np.arange(len(log.learners)) % 2), 2, tap=messages.append)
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

    few, many = traffic(cohort.log[:45]), traffic(cohort.log)
    assert len(many) == 2 * 2 * 2
    assert not any(b"MARKER" in message for message in few + many)
    # Whatever a log holds, messages differ only in the values of one vector of the model's size.
    assert shapes(few) == shapes(many)
    assert all(
        len(arrays) == 1 and arrays[0][0] - len(start.vector) < 5 for arrays, _ in shapes(many)
    )
