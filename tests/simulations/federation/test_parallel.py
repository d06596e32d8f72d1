import os
from functools import partial

import joblib
import pytest
import torch

import ebbtrace
from ebbtrace.engine.choice import engine_name, using_engine
from ebbtrace_simulations.federation.parallel import side_by_side


@pytest.fixture
def two_cores():
    if joblib.cpu_count() < 2:
        pytest.skip("There is only one core")
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


def test_many_jobs_run_in_other_processes_as_they_would_in_this_one(two_cores, model, cohort):
    def job(rows):
        return os.getpid(), engine_name(), ebbtrace.predict(model, cohort.log[:rows])["p"].tolist()

    jobs = [partial(job, rows) for rows in range(1, 22)]
    with using_engine("reference"):
        few, many = side_by_side(jobs[:20], 1, "Few"), side_by_side(jobs, 1, "Many")
    assert {process for process, *_ in few} == {os.getpid()}
    assert os.getpid() not in {process for process, *_ in many}
    assert [found[1:] for found in many[:20]] == [found[1:] for found in few]
    assert {engine for _, engine, _ in many} == {"reference"}
    assert torch.get_num_threads() == 2
